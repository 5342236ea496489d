"""--print FILE, --print-box and the placement options."""

import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest
import pyvirtualcam
from media_files import decode_clip, write_clip
from PIL import ExifTags, Image

from livetee.cli.live import live
from livetee.media.image_io import read_rgb, write_photo
from livetee.print_from_input import load_print_from_input

APPLY = "apply photo.png --design green.png -o out.png"
PRINT_BOX = (100, 70, 200, 160)


def find_green_box(rgb):
    """(x, y, width, height) of the green design, or zeros."""
    is_green = rgb[..., 1].astype(int) - rgb[..., ::2].max(axis=2) > 70
    return cv2.boundingRect(cv2.morphologyEx(is_green.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5))))


@pytest.mark.parametrize(
    ("options", "expected_box"),
    [
        ("--print print.png", PRINT_BOX),
        ("--print-box 100,70,200,160", PRINT_BOX),
        ("--print print.png --scale 0.5 --offset -0.25,0.125 --rotate 90", (110, 120, 80, 100)),
    ],
)
def test_the_design_is_drawn_at_its_placement(run_command, shirt_directory, options, expected_box):
    assert "replaced 1 print" in run_command(f"{APPLY} {options}")
    assert find_green_box(read_rgb(shirt_directory / "out.png")) == pytest.approx(expected_box, abs=8)


def test_a_print_name_takes_precedence_over_a_file(run_command, shirt_directory):
    for name in ("base", "logo"):
        shutil.copyfile(shirt_directory / "print.png", shirt_directory / name)
    assert "no print found" in run_command(f"{APPLY} --print base")
    assert "replaced 1 print" in run_command(f"{APPLY} --print logo")


def test_the_print_box_of_a_rotated_photo_is_upright(run_command, shirt_directory, make_shirt_frame):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(make_shirt_frame((180, 20)))).save(shirt_directory / "photo.png", exif=exif)
    run_command(f"{APPLY} --print-box 180,20,200,160")
    assert find_green_box(read_rgb(shirt_directory / "out.png")) == pytest.approx((180, 20, 200, 160), abs=8)


def test_a_print_box_is_tracked_before_and_after_its_frame(run_command, shirt_directory, make_shirt_frame):
    lefts = range(70, 130, 10)
    frames = [make_shirt_frame(), *(make_shirt_frame((left, 70)) for left in lefts)]
    write_clip(shirt_directory / "clip.mp4", frames)
    stdout = run_command(
        "apply clip.mp4 --design green.png --print-box 100,70,200,160 --print-time 0.4 -o out.mp4"
    )
    assert "6 of 7 frames" in stdout
    first, *others = (frame.to_ndarray(format="rgb24") for frame in decode_clip(shirt_directory / "out.mp4"))
    assert find_green_box(first) == (0, 0, 0, 0)
    for left, rgb in zip(lefts, others, strict=True):
        assert find_green_box(rgb) == pytest.approx((left, 70, 200, 160), abs=10)


def test_a_print_box_is_tracked_where_detection_fails(tmp_path, make_shirt_frame, monkeypatch):
    frames = [make_shirt_frame((left, 70)) for left in range(88, 112, 4)]
    tee = load_print_from_input(write_clip(tmp_path / "clip.mp4", frames), PRINT_BOX, 0.3)
    monkeypatch.setattr(tee.tracker, "detect_crops", lambda rgb, views: [])
    stream = tee.stream("bolt")
    centers = [stream.track_frame(rgb)[0].next_crop.center_point[0] for rgb in frames]
    assert centers == pytest.approx(range(188, 212, 4), abs=3)


def test_the_print_box_of_a_rotated_anamorphic_clip_is_in_displayed_pixels(
    tmp_path, make_shirt_frame, print_pixels
):
    displayed = make_shirt_frame((100, 70))
    coded = np.rot90(cv2.resize(displayed, (800, 300))).copy()
    clip = write_clip(
        tmp_path / "clip.mov",
        [coded] * 2,
        edit=lambda container, video, tracks: video.set_display_rotation(-90),
        sample_aspect_ratio=Fraction(2),
    )
    pixels = load_print_from_input(clip, PRINT_BOX).tracker.texture.pixels
    assert np.abs(pixels - displayed[70:230, 100:300].astype(int)).mean() < 6


def test_live_uses_the_print_file_and_the_placement(shirt_directory, make_shirt_frame, monkeypatch):
    sent = []

    class FakeDriver:  # the kernel module cannot be loaded in a test
        def __init__(self, **settings):
            self.send, self.close, self.device = sent.append, bool, str

    monkeypatch.setattr(pyvirtualcam.camera, "BACKENDS", {"test": FakeDriver})
    monkeypatch.chdir(shirt_directory)
    write_clip(shirt_directory / "clip.mp4", [make_shirt_frame((100, 70))] * 4)
    live(["green.png"], "clip.mp4", "print.png", use_virtual_camera=True, scale=0.5, offset="0.25,0")
    assert find_green_box(sent[-1].reshape(300, 400, 3)) == pytest.approx((200, 110, 100, 80), abs=8)


@pytest.mark.parametrize(
    ("options", "expected_box"), [("", PRINT_BOX), ("--box 10,10,75,60", (10, 10, 75, 60))]
)
def test_a_mockup_erases_the_print(run_command, shirt_directory, make_shirt_frame, options, expected_box):
    run_command(f"mockup photo.png --design green.png --print print.png -o out.png {options}")
    rgb = read_rgb(shirt_directory / "out.png")
    assert find_green_box(rgb) == pytest.approx(expected_box, abs=14)
    if options:
        assert np.abs(rgb - make_shirt_frame().astype(int))[80:].mean() < 3


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        (f"{APPLY} --print missing.png", "'missing.png' does not exist"),
        ("live --design bolt --print missing.png", "'missing.png' does not exist"),
        ("serve --port 0 --print missing.png", "'missing.png' does not exist"),
        ("track photo.png --print ./ -o out", "'./' is not a file"),
        (f"{APPLY} --print poster", "no print named 'poster'"),
        (f"{APPLY} --print green.png", "green.png has texture on 0"),
        ("apply photo.png --design bolt --print print.png -o ./print.png", "would be lost"),
        ("mockup photo.png --design bolt --print print.png -o print.png", "would be lost"),
        ("mockup green.png --design bolt --print print.png -o out.png", "not found in green.png"),
        (f"{APPLY} --print base --print-box 100,70,200,160", "pass only one"),
        (f"{APPLY} --print-time 1", "pass --print-box"),
        (f"{APPLY} --print-box 300,70,200,160", "inside the 400x300 frame"),
        (f"{APPLY} --print-box 100,70,nan,160", "inside the 400x300 frame"),
        (f"{APPLY} --print-box 0,0,60,60", "--print-box 0,0,60,60 has texture on 0"),
        (f"{APPLY} --print-box 100,70,200,160 --print-time 1", "is a photo"),
        (f"{APPLY} --print-box 100,70,200,160 --print-time -1", "0 or more"),
        ("track clip.mp4 --print-box 100,70,200,160 --print-time 0.31 -o out", "ends at 0.3 s"),
        ("apply . --design bolt --print-box 100,70,200,160 -o out", "is a directory"),
        ("track . -o out", "is a directory"),
        ("track missing.mp4 -o out", "no file missing.mp4"),
        ("track photo.png -o green.png", "must be a directory"),
        (f"{APPLY} --scale 0", "scale is 0"),
        (f"{APPLY} --offset 1", "offset takes two numbers"),
        ("live --design bolt --rotate inf", "rotation is inf"),
    ],
)
def test_an_invalid_option_prints_one_line(
    get_error_line, shirt_directory, make_shirt_frame, command, expected_text
):
    write_clip(shirt_directory / "clip.mp4", [make_shirt_frame((100, 70))] * 3)
    assert expected_text in get_error_line(command)


def test_drift_rejects_a_print_file(run, empty, print_pixels):
    write_photo(empty.root / "print.png", print_pixels)
    result = run("drift", "--print", "print.png", cwd=empty.root)
    assert result.returncode == 1 and "no training data" in result.stderr
