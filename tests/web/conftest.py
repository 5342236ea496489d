import io
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright
from web.app_page import SCREENS, AppPage

SHIRT_COLOR = (225, 220, 210)
OFFLINE_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@dataclass
class Server:
    url: str
    token: str
    temporary_path: Path  # the server's TMPDIR
    process: subprocess.Popen


@contextmanager
def _start_server(directory, *options, cwd=None, **environment):
    temporary_path, log = directory / "tmp", directory / "server.log"
    temporary_path.mkdir(exist_ok=True)
    with (
        log.open("w") as log_file,
        subprocess.Popen(
            [Path(sys.executable).with_name("livetee"), "serve", *options],
            cwd=cwd or directory,
            env=os.environ | {"PORT": "0", "TMPDIR": str(temporary_path)} | environment,
            stdout=subprocess.PIPE,
            stderr=log_file,
            text=True,
        ) as process,
    ):
        try:
            url, _, token = process.stdout.readline().split()[1].partition("?token=")
            yield Server(url.rstrip("/"), token, temporary_path, process)
        finally:
            process.send_signal(signal.SIGINT)
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="session")
def start_server():
    """A context manager that runs `livetee serve` on a free local port."""
    return _start_server


@pytest.fixture(scope="session")
def app_server(tmp_path_factory):
    with _start_server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="session")
def encode_image():
    def encode_pixels(pixels, image_format="PNG"):
        content = io.BytesIO()
        Image.fromarray(pixels).save(content, image_format, quality=95)
        return content.getvalue()

    return encode_pixels


@pytest.fixture(scope="session")
def green_png(encode_image):
    return encode_image(np.full((64, 64, 3), (70, 200, 70), np.uint8))


@pytest.fixture(scope="session")
def clip_directory(tmp_path_factory, make_test_frame):
    """A directory with clip.mp4, clip.avi and clip.y4m, in which the print moves 1 px per frame."""
    directory = tmp_path_factory.mktemp("clips")
    for name, codec in (("clip.mp4", "libx264"), ("clip.avi", "mpeg4"), ("clip.y4m", "wrapped_avframe")):
        with av.open(directory / name, "w") as writer:
            video = writer.add_stream(codec, 30, width=640, height=480, pix_fmt="yuv420p")
            if name == "clip.mp4":
                audio, samples = writer.add_stream("aac", 48000), np.sin(np.arange(12288, dtype="f4") / 9)
                tone = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
                tone.sample_rate, tone.pts = 48000, 0
                writer.mux([*audio.encode(tone), *audio.encode(None)])
            for step in range(8):
                writer.mux(
                    video.encode(av.VideoFrame.from_ndarray(make_test_frame(center=(316 + step, 240))[0]))
                )
            writer.mux(video.encode(None))
    return directory


@pytest.fixture(scope="session")
def print_photo(make_test_frame, encode_image):
    """A PNG in which the base print covers x from 190 to 450 and y from 110 to 370."""
    return encode_image(make_test_frame()[0])


@pytest.fixture(scope="session")
def own_print():
    """A 240 x 240 print that the server does not know."""
    image = Image.new("RGB", (240, 240), SHIRT_COLOR)
    draw = ImageDraw.Draw(image)
    draw.text((120, 45), "RIVER", "navy", anchor="mm", font_size=68, stroke_width=2)
    draw.ellipse((25, 90, 115, 180), "crimson")
    draw.polygon([(125, 180), (175, 85), (220, 180)], "black")
    draw.text((120, 208), "Club 1974", "purple", anchor="mm", font_size=42, stroke_width=1)
    return np.array(image)


@pytest.fixture(scope="session")
def own_photo(own_print):
    """A 640 x 480 frame with `own_print` at its center."""
    frame = np.full((480, 640, 3), SHIRT_COLOR, np.uint8)
    frame[120:360, 200:440] = own_print
    return frame


@pytest.fixture(scope="module")
def browser(clip_directory):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert chromium, "these tests need Chromium on the PATH"
    camera = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={clip_directory / 'clip.y4m'}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE_FLAGS, *camera])


@pytest.fixture
def open_app(browser):
    """Opens a page. Fails on an uncaught exception, a CSP violation or a request to another origin."""
    contexts, errors = [], []

    def create_page(server, screen="desktop", path="/", init_script=""):
        contexts.append(context := browser.new_context(**SCREENS[screen]))
        context.add_init_script(init_script)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        context.on(
            "request",
            lambda request: (
                re.match(f"(blob:)?{server.url}/|data:", request.url) or errors.append(request.url)
            ),
        )
        page = context.new_page()
        page.goto(server.url + path)
        return AppPage(page, screen == "phone")

    yield create_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture(params=SCREENS)
def app(request, open_app, app_server):
    """The loaded page, at each screen size."""
    app_page = open_app(app_server, request.param)
    app_page.wait_for_load()
    return app_page
