import functools
import http.server
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import av
import numpy as np
import pytest
import pyvirtualcam

from livetee.cli.live import live
from livetee.media.capture import LatestFrameReader
from livetee.media.display import open_preview
from livetee.media.image_io import write_photo

FRAME_COUNT = 50


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory, make_test_frame):
    input_directory = tmp_path_factory.mktemp("live")
    for channel, name in enumerate(("red", "green", "blue")):
        write_photo(
            input_directory / f"{name}.png", np.full((32, 32, 3), 30 + 200 * np.eye(3)[channel], np.uint8)
        )
    with av.open(input_directory / "clip.mp4", "w", options={"movflags": "faststart"}) as clip:
        video = clip.add_stream("libx264", 25, {"preset": "ultrafast"}, width=640, height=480)
        for step in range(FRAME_COUNT):
            clip.mux(video.encode(av.VideoFrame.from_ndarray(make_test_frame(degrees=step)[0])))
        clip.mux(video.encode(None))
    return input_directory


def test_late_frames_are_dropped_not_queued():
    first_frame_consumed, source_exhausted = threading.Event(), threading.Event()

    def generate_frames():
        yield 0, None
        first_frame_consumed.wait()
        yield from ((index, None) for index in range(1, 100))
        source_exhausted.set()

    received = []
    for index, _ in LatestFrameReader(generate_frames()):
        received.append(index)
        first_frame_consumed.set()
        source_exhausted.wait()
    assert received == [0, 99]


def test_a_stream_is_sent_to_the_virtual_camera(input_directory, monkeypatch, capsys):
    sent = []

    class FakeDriver:  # the kernel module cannot be loaded in a test
        def __init__(self, **settings):
            self.send, self.close, self.device = sent.append, bool, str

    monkeypatch.setattr(pyvirtualcam.camera, "BACKENDS", {"test": FakeDriver})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=input_directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            live(
                [str(input_directory / "green.png")],
                f"http://127.0.0.1:{server.server_port}/clip.mp4",
                use_virtual_camera=True,
            )
        finally:
            server.shutdown()
    shown, dropped = map(int, re.search(r"showed (\d+) .* dropped (\d+)", capsys.readouterr().out).groups())
    assert shown == len(sent) > 1 and shown + dropped == FRAME_COUNT
    assert all(frame.reshape(480, 640, 3)[240, 320].argmax() == 1 for frame in sent)


def test_designs_are_switched_from_the_terminal(input_directory):
    command = [Path(sys.executable).with_name("livetee"), "live", "clip.mp4"]
    result = subprocess.run(
        [*command, "--design", "red.png", "--design", "green.png"],
        cwd=input_directory,
        env={**os.environ, "SDL_VIDEODRIVER": "dummy"},
        input="\nnope.png\nblue.png\n1\nprevious\n",
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0 and "nope.png" in result.stderr
    assert result.stdout.splitlines()[1:-1] == ["2: green.png", "3: blue.png", "1: red.png", "3: blue.png"]


def test_the_preview_shows_the_frame_and_maps_keys_to_commands(monkeypatch):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    frame, commands = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8), []
    with open_preview(64, 48, commands.append) as show_frame:
        for key in (pygame.K_RIGHT, pygame.K_x, pygame.K_3, pygame.K_ESCAPE):
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
        show_frame(frame)
        assert np.array_equal(pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1), frame)
    assert commands == ["next", "3", "quit"]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [("97", "plug it in"), ("gone.mp4", "No such file"), ("clip.mp4", "--virtual-camera")],
)
def test_a_missing_camera_file_or_display_prints_a_one_line_error(run, input_directory, arguments, remedy):
    result = run("live", arguments, "--design", "red.png", cwd=input_directory, SDL_VIDEODRIVER="offscreen")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and remedy in line


@pytest.mark.skipif(not Path("/dev").is_dir() or any(Path("/dev").glob("video*")), reason="may have a driver")
def test_the_error_for_a_missing_driver_names_the_remedy(run, input_directory):
    result = run("live", "clip.mp4", "--design", "red.png", "--virtual-camera", cwd=input_directory)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "no free virtual camera: install" in line
