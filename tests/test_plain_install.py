"""The wheel, installed with no pins outside the checkout, and run with warnings as errors."""

import re
import shutil
import subprocess
import venv
import zipfile
from dataclasses import fields
from fractions import Fraction

import av
import httpx
import numpy as np
import pytest
from media_files import decode_clip, write_clip
from processes import SCRIPTS

from livetee.media.image_io import read_rgb, write_photo
from livetee.prints.base_print import draw_base_print
from livetee.runtime.template_tracker import TemplateModels

GREEN = (70, 200, 70)
STRICT_ENVIRONMENT = {"PYTHONPATH": "", "PYTHONWARNINGS": "error"}


@pytest.fixture(scope="module")
def snapshot_repository(checkout, tmp_path_factory):
    """A git repository with a snapshot of the working tree."""
    directory = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-per-directory=.gitignore"]
    for name in subprocess.check_output(listing, cwd=checkout, text=True).split("\0"):
        if (checkout / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(checkout / name, directory / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Snapshot"]):
        subprocess.run(["git", *arguments], cwd=directory, check=True, capture_output=True)
    return directory


@pytest.fixture(scope="module")
def scripts_directory(snapshot_repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("plain")
    subprocess.run(
        [SCRIPTS / "uv", "build", "--quiet", "--out-dir", directory], cwd=snapshot_repository, check=True
    )
    venv.create(directory / "venv", with_pip=True)
    subprocess.run([directory / "venv/bin/pip", "install", "--quiet", *directory.glob("*.whl")], check=True)
    return directory / "venv" / "bin"


@pytest.fixture
def run_plain(run, scripts_directory, tmp_path):
    write_photo(tmp_path / "green.png", np.full((99, 99, 3), GREEN, np.uint8))
    return lambda command: run(
        *command.split(), cwd=tmp_path, program=scripts_directory / "livetee", **STRICT_ENVIRONMENT
    )


def test_commands_work_without_the_pipeline(run_plain, checkout, tmp_path):
    assert run_plain("init shop").returncode == 0
    assert (tmp_path / "shop" / "dvc.yaml").read_text() == (checkout / "dvc.yaml").read_text()
    assert re.fullmatch(r"livetee \d+\.\d+\.\d+\n", run_plain("--version").stdout)
    assert "pipeline extra" in run_plain("onboard green.png").stderr
    write_photo(tmp_path / "shirt.png", np.full((200, 200, 3), 200, np.uint8))
    assert run_plain("mockup shirt.png --design green.png --box 40,40,120,120 -o mockup.png").stderr == ""
    assert read_rgb(tmp_path / "mockup.png")[100, 100, 0] < 100
    assert "plug it in" in run_plain("live 97 --design green.png").stderr


def test_the_wheel_ships_the_template_weights(scripts_directory, checkout):
    (wheel,) = scripts_directory.parents[1].glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        for name in (f"livetee/template_weights/{field.name}.onnx" for field in fields(TemplateModels)):
            assert archive.read(name) == (checkout / "src" / name).read_bytes()


def test_a_print_file_is_replaced_and_tracked(run_plain, tmp_path, make_test_frame):
    write_photo(tmp_path / "print.png", draw_base_print(512))
    write_photo(tmp_path / "photo.png", make_test_frame()[0])
    result = run_plain("apply photo.png --print print.png --design green.png -o out.png")
    assert "replaced 1 print" in result.stdout and result.stderr == ""
    write_clip(tmp_path / "clip.mp4", [make_test_frame()[0]] * 2)
    result = run_plain("track clip.mp4 --print-box 190,110,260,260 --print-time 0.1 -o layers")
    assert "2 frames, 2 with the print" in result.stdout and result.stderr == ""
    assert decode_clip(tmp_path / "layers/stmap.000002.exr")[0].format.name == "gbrpf32le"


def test_a_photo_matches_the_pinned_install(run, run_plain, tmp_path, make_test_frame):
    write_photo(tmp_path / "photo.heic", make_test_frame(side=700, size=(900, 800))[0])
    result = run_plain("apply photo.heic --design bolt -o plain.png")
    assert "replaced 1 print" in result.stdout and result.stderr == ""
    run("apply", "photo.heic", "--design", "bolt", "-o", "pinned.png", cwd=tmp_path)
    assert (
        np.abs(read_rgb(tmp_path / "plain.png").astype(int) - read_rgb(tmp_path / "pinned.png")).mean() < 0.3
    )


@pytest.mark.parametrize(
    ("degrees", "ratio"), [(-90, Fraction(1)), (0, Fraction(4, 3)), (90, Fraction(4, 3))]
)
def test_rotated_and_anamorphic_clips_are_processed(run_plain, tmp_path, make_test_frame, degrees, ratio):
    def set_rotation(container, video, tracks):
        video.set_display_rotation(degrees)

    frames = [make_test_frame()[0]] * 3
    write_clip(
        tmp_path / "in.mov", frames, audio=[("aac", "stereo")], edit=set_rotation, sample_aspect_ratio=ratio
    )
    result = run_plain("apply in.mov --design green.png -o out.mp4")
    assert "3 of 3 frames" in result.stdout and result.stderr == ""
    rgb = decode_clip(tmp_path / "out.mp4")[-1].to_ndarray(format="rgb24")
    assert rgb.shape[:2] == ((640, 480) if degrees else (480, 640))
    assert np.abs(rgb[len(rgb) // 2, rgb.shape[1] // 2] - 0.9 * np.array(GREEN)).max() < 20
    with av.open(tmp_path / "out.mp4") as container:
        assert container.streams.video[0].sample_aspect_ratio == (1 / ratio if degrees else ratio)


def test_the_app_serves_photos_clips_and_uploaded_designs(
    scripts_directory, checkout, tmp_path, make_test_frame
):
    clip = write_clip(tmp_path / "in.mp4", [make_test_frame()[0]] * 2).read_bytes()
    svg = ("bolt.svg", (checkout / "src/livetee/gallery/bolt.svg").read_bytes())
    command = [scripts_directory / "livetee", "serve", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, text=True, env=STRICT_ENVIRONMENT, **pipes) as app:
        try:
            with httpx.Client(
                base_url=app.stdout.readline().split()[1], trust_env=False, timeout=60
            ) as client:
                sample = client.get("/static/sample.jpg").content
                photo = client.post("/api/apply", files={"photo": sample, "design": svg})
                video = client.post("/api/apply/video", files={"video": clip}, data={"design": "bolt"})
        finally:
            app.terminate()
        assert app.communicate()[1] == ""
    assert [response.headers["x-livetee-prints"] for response in (photo, video)] == ["1", "2"]


def test_import_and_read_do_not_change_pillow_limits_or_warning_filters(run, scripts_directory, tmp_path):
    write_photo(tmp_path / "a.png", np.zeros((8, 8, 3), np.uint8))
    script = """
import warnings, numpy, cv2, onnxruntime
from PIL import Image
Image.MAX_IMAGE_PIXELS, filters = 12345, list(warnings.filters)
import livetee
livetee.load().picture("a.png")
print(Image.MAX_IMAGE_PIXELS, warnings.filters == filters)
"""
    assert (
        run("-c", script, program=scripts_directory / "python", cwd=tmp_path, **STRICT_ENVIRONMENT).stdout
        == "12345 True\n"
    )


def test_a_local_git_url_installs(run, snapshot_repository, scripts_directory, tmp_path):
    arguments = ("install", "--no-deps", "--target", tmp_path / "site", f"git+{snapshot_repository.as_uri()}")
    assert run(*arguments, program=scripts_directory / "pip", cwd=tmp_path).returncode == 0
    script = "import livetee; livetee.load().design('tide'); print(livetee.__file__)"
    result = run(
        "-c", script, program=scripts_directory / "python", cwd=tmp_path, PYTHONPATH=str(tmp_path / "site")
    )
    assert result.stdout.startswith(str(tmp_path / "site"))
