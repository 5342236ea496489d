import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from processes import free_port

from livetee.media.image_io import read_rgb, write_photo
from livetee.runtime.validation import parse_box
from livetee.utils.hashing import compute_digest

LIVETEE = Path(sys.executable).with_name("livetee")


@pytest.fixture
def input_directory(tmp_path, make_test_frame):
    write_photo(tmp_path / "photo.png", make_test_frame()[0])
    write_photo(tmp_path / "green.png", np.full((99, 99, 3), (70, 200, 70), np.uint8))
    (tmp_path / "cut.png").write_bytes((tmp_path / "photo.png").read_bytes()[:3000])
    (tmp_path / "text.png").write_text("hello")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("onboard ../missing.png", "No such file"),
        ("onboard ../cut.png", "truncated"),
        ("onboard ../green.png ../text.png", "not an image"),
        ("onboard ../green.png --name ../x", "cannot be a name"),
        ("onboard ../green.png --name a;b", "cannot be a name"),
        ("onboard ../green.png --print nope", "no print named"),
        ("onboard ../green.png --preset nope", "no preset"),
        ("onboard ../green.png --preset ../x", "no preset"),
        ("onboard ../green.png --recipe nope", "--recipe"),
        ("onboard ../green.png --name mine", "would be lost"),
        ("print add ../green.png --name flat", "has texture on 0.0% of its area"),
        ("print add ../green.png --name flat --from-scratch", "too plain"),
        ("print add ../photo.png ../green.png", "one print at a time"),
        ("print add ../photo.png --footage ../photo.png ../cut.png", "truncated"),
        ("print add ../photo.png --footage ../photo.png --from-scratch", "omit it or --from-scratch"),
        ("print add ../cut.png --name cut", "truncated"),
        ("print export -o print.doc", ".png or .pdf"),
        ("apply ../missing.png --design ../green.png -o out.png", "no file"),
        ("apply ../cut.png --design ../green.png -o out.png", "truncated"),
        ("apply ../photo.png --design nope -o out.png", "neither an image"),
        ("apply ../photo.png --design ../green.png -o ../photo.png", "would be lost"),
        ("apply ../photo.png --design ../green.png -o out.mp4", "cannot write a photo"),
        ("apply ../photo.png --design ../green.png -o out.png --box 1,2", "four numbers"),
        ("apply ../photo.png --design ../green.png -o out.png --box 900,0,50,50", "must be on the"),
    ],
)
def test_bad_input_prints_one_error_line_and_changes_nothing(run, input_directory, empty, command, cause):
    shutil.copy(input_directory / "photo.png", empty.get_image_path("designs", "mine"))
    before = compute_digest(input_directory)
    result = run(*command.split(), cwd=empty.root)
    (line,) = result.stderr.splitlines()
    assert result.returncode and cause in line
    assert compute_digest(input_directory) == before


def test_no_network_for_the_weights_prints_one_error_line(run, input_directory, empty):
    before = compute_digest(empty.root)
    offline = {"HF_HUB_CACHE": str(input_directory / "hub"), "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    result = run("onboard", "../green.png", cwd=empty.root, **offline)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "cannot download the pretrained weights" in line
    assert compute_digest(empty.root) == before


def test_weights_are_downloaded_under_a_timeout_of_years(run, tmp_path):
    script = "from livetee.models.pretrained import *; print(fetch_backbone_weights('mobilenetv3_small_100'))"
    variables = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_ETAG_TIMEOUT": str(10**9)}
    assert str(tmp_path) in run("-c", script, program="python", cwd=tmp_path, **variables).stdout


def test_apply_reports_when_there_is_no_print(run, input_directory):
    result = run("apply", "green.png", "--design", "photo.png", "-o", "out.png", cwd=input_directory)
    assert result.returncode == 0 and "no print found" in result.stdout
    assert np.array_equal(read_rgb(input_directory / "out.png"), read_rgb(input_directory / "green.png"))


@pytest.fixture
def video_path(input_directory, make_test_frame):
    with av.open(input_directory / "in.mp4", "w") as writer:
        video = writer.add_stream("libx264", 25, width=640, height=480)
        for step in range(6):
            writer.mux(video.encode(av.VideoFrame.from_ndarray(make_test_frame(degrees=5 * step)[0])))
        writer.mux(video.encode(None))
    return input_directory / "in.mp4"


def test_a_directory_is_processed_despite_a_bad_file(run, input_directory, video_path):
    (input_directory / "trip").mkdir()
    for name, copy in (
        ("cut.png", "a.png"),
        ("photo.png", "Été 1.PNG"),
        ("text.png", "._b.png"),
        (video_path, "c.mov"),
    ):
        shutil.copy(input_directory / name, input_directory / "trip" / copy)
    result = run("apply", "trip", "--design", "green.png", "-o", "done", cwd=input_directory)
    skipped, failed = result.stderr.splitlines()
    assert result.returncode == 1 and "._b.png" in skipped and "a.png" in failed
    assert sorted(path.name for path in (input_directory / "done").iterdir()) == ["c.mov", "Été 1.PNG"]
    assert read_rgb(input_directory / "done" / "Été 1.PNG")[240, 320].argmax() == 1
    assert (
        "would be lost"
        in run("apply", "trip", "--design", "green.png", "-o", "trip", cwd=input_directory).stderr
    )


@pytest.mark.parametrize(("source", "output"), [("photo.png", "out.png"), ("in.mp4", "out.mp4")])
def test_a_full_disk_leaves_the_old_output(input_directory, video_path, source, output):
    (input_directory / output).write_text("old")
    before = compute_digest(input_directory)
    result = subprocess.run(
        [LIVETEE, "apply", source, "--design", "green.png", "-o", output],
        cwd=input_directory,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "too large" in line and compute_digest(input_directory) == before


def test_ctrl_c_leaves_nothing_behind(input_directory, video_path):
    before = sorted(input_directory.iterdir())
    command = [LIVETEE, "apply", "in.mp4", "--design", "green.png", "-o", "out.mp4"]
    with subprocess.Popen(
        command,
        cwd=input_directory,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not any(input_directory.glob(".writing-*")) and process.poll() is None:
            time.sleep(0.002)
        time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130 and sorted(input_directory.iterdir()) == before


def test_apply_redesigns_a_video(run, input_directory, video_path):
    assert (
        "6 of 6 frames"
        in run("apply", "in.mp4", "--design", "green.png", "-o", "out.mp4", cwd=input_directory).stdout
    )
    with av.open(input_directory / "out.mp4") as container:
        centers = [frame.to_ndarray(format="rgb24")[200:280, 280:360] for frame in container.decode(video=0)]
    assert len(centers) == 6 and np.abs(np.array(centers) - [63, 180, 63]).mean() < 12


@given(st.tuples(*[st.integers(-9999, 9999)] * 4), st.sampled_from([",", ", "]))
def test_a_box_is_parsed(box, comma):
    assert parse_box(comma.join(map(str, box))) == box


def test_the_print_is_exported_at_true_size(run, tmp_path):
    for name in ("print.png", "print.pdf"):
        run("print", "export", "-o", name, "--width", "10.16", cwd=tmp_path)
    with Image.open(tmp_path / "print.png") as image:
        assert image.size == (1200, 1200) and round(image.info["dpi"][0]) == 300
    assert re.search(rb"MediaBox \[ 0 0 288(\.0)? 288", (tmp_path / "print.pdf").read_bytes())


def test_the_print_is_fitted_to_a_page_and_found_there(run, tmp_path, tee):
    run("print", "export", "-o", "page.png", "--paper", "Letter", cwd=tmp_path)
    (surface,) = tee.track(read_rgb(tmp_path / "page.png"))
    assert surface.mask.shape == (3300, 2550)
    assert np.allclose(surface.crop.extent, 19 / 2.54 * 300, rtol=0.03)


def test_apply_loads_none_of_the_pipelines_libraries(run, input_directory):
    command = ("apply", "photo.png", "--design", "green.png", "-o", "out.png")
    imported = set(
        re.findall(
            r"\| +(\w+)$", run(*command, cwd=input_directory, PYTHONPROFILEIMPORTTIME="1").stderr, re.M
        )
    )
    assert "onnxruntime" in imported and not imported & {"torch", "prefect", "mlflow", "bpy", "dvc"}


def test_ui_serves_the_workspaces_models_and_flow_runs(onboarded_workspace):
    ports = ["--mlflow-port", str(free_port()), "--prefect-port", str(free_port())]
    command = [LIVETEE, "ui", "--no-browser", *ports]
    with subprocess.Popen(command, cwd=onboarded_workspace.root, stdout=subprocess.PIPE, text=True) as ui:
        try:
            addresses = dict(ui.stdout.readline().strip().split(": ") for _ in range(2))
            open_url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            assert (
                b"design.waves"
                in open_url(f"{addresses['MLflow']}/api/2.0/mlflow/registered-models/search").read()
            )
            runs = urllib.request.Request(f"{addresses['Prefect']}/api/flow_runs/filter", method="POST")
            assert b'"name":"waves"' in open_url(runs).read()
        finally:
            ui.terminate()
    for port in ports[1::2]:
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", int(port)))
