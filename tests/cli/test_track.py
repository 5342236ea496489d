"""`livetee track`. The composites are rebuilt from its files, with the formulas of docs/prints.md."""

import csv
import shutil
import tracemalloc
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from media_files import decode_clip, write_clip

import livetee
from livetee.geometry.placement import Placement
from livetee.media.color import to_linear, to_srgb
from livetee.media.image_io import read_rgb, write_photo
from livetee.track_files import write_track_sequences

TRACK = "track photo.png --print print.png -o out"


def read_exr(directory, layer, number=1):
    return decode_clip(directory / f"{layer}.{number:06d}.exr")[0].to_ndarray(format="gbrpf32le")


def list_expected_names(frame_count):
    patterns = ("stmap.{}.exr", "matte.{}.exr", "shade.{}.exr", "black.{}.exr", "plate.{}.png")
    numbers = [f"{number + 1:06d}" for number in range(frame_count)]
    return {"livetee-track.csv", *(pattern.format(number) for pattern in patterns for number in numbers)}


def rebuild_composite(directory, design, number=1, is_linear=False):
    """uint8-range sRGB, from the files of one frame and the RGBA `design`."""
    st_map, matte, shade, black = (
        read_exr(directory, name, number) for name in ("stmap", "matte", "shade", "black")
    )
    plate = read_rgb(directory / f"plate.{number:06d}.png") / np.float32(255)
    x, y = st_map[..., 0] * design.shape[1] - 0.5, (1 - st_map[..., 1]) * len(design) - 0.5
    warped = cv2.remap(design / np.float32(255), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    ink, opacity = warped[..., :3], warped[..., 3:] * matte
    if is_linear:
        lit = np.minimum(to_linear(ink) * shade + black, 1)
        return 255 * to_srgb(to_linear(plate) * (1 - opacity) + lit * opacity)
    lit = np.minimum(np.hypot(ink * to_srgb(shade), to_srgb(black)), 1)
    return 255 * (plate * (1 - opacity) + lit * opacity)


@pytest.fixture
def design(shirt_directory):
    """Different gradients in u and v, with a transparent corner. It is saved as design.png."""
    u, v = np.meshgrid(np.linspace(0, 255, 200), np.linspace(0, 255, 160))
    pixels = np.dstack([u, v, 127 + 127 * np.sin(u / 20), np.clip(6 * (u + v) - 600, 0, 255)]).astype(
        np.uint8
    )
    write_photo(shirt_directory / "design.png", pixels)
    return pixels


@pytest.mark.parametrize(
    ("positions", "options"),
    [
        ([(100, 70)], ""),
        ([(100, 70)], "--scale 1.3 --offset 0.1,0 --rotate 10"),
        ([(30, 20), (330, 110)], ""),
    ],
)
def test_the_files_rebuild_the_composite_of_apply(
    run_command, shirt_directory, make_shirt_frame, design, positions, options
):
    write_photo(shirt_directory / "photo.png", photo := make_shirt_frame(*positions, size=(560, 300)))
    assert "aspect ratio of 1.25:1" in run_command(f"{TRACK} {options}")
    stdout = run_command(f"apply photo.png --print print.png --design design.png -o out.png {options}")
    assert f"replaced {len(positions)} print" in stdout
    expected = read_rgb(shirt_directory / "out.png")
    is_changed = (expected != photo).any(axis=2)
    assert np.abs(expected - photo.astype(int))[is_changed].mean() > 30
    error = np.abs(rebuild_composite(shirt_directory / "out", design) - expected)
    assert error[is_changed].mean() < 1.5 and np.quantile(error[is_changed], 0.95) < 3
    assert error[~is_changed].mean() < 0.1
    linear_error = np.abs(rebuild_composite(shirt_directory / "out", design, is_linear=True) - expected)
    assert linear_error[is_changed].mean() < 4


def test_the_st_map_has_32_bits_and_v_up(run_command, shirt_directory):
    run_command("track photo.png --print-box 100,70,200,160 -o out")
    (frame,) = decode_clip(shirt_directory / "out/stmap.000001.exr")
    assert (frame.format.name, frame.width, frame.height) == ("gbrpf32le", 400, 300)
    st_map = read_exr(shirt_directory / "out", "stmap")
    assert st_map[110, 150] == pytest.approx((0.25, 0.75, 0), abs=0.008)
    assert st_map[190, 250] == pytest.approx((0.75, 0.25, 0), abs=0.008)


def test_every_frame_of_a_clip_gets_files(run_command, shirt_directory, make_shirt_frame, design):
    frames = [make_shirt_frame((100, 70)), make_shirt_frame((106, 70)), make_shirt_frame()]
    write_clip(shirt_directory / "clip.mp4", frames)
    assert "3 frames, 2 with the print" in run_command("track clip.mp4 --print print.png -o out")
    run_command("apply clip.mp4 --print print.png --design design.png -o out.mp4")
    directory = shirt_directory / "out"
    assert {path.name for path in directory.iterdir()} == list_expected_names(3)
    for number, frame in enumerate(decode_clip(shirt_directory / "out.mp4"), 1):
        error = rebuild_composite(directory, design, number) - frame.to_ndarray(format="rgb24")
        assert np.abs(error[70:230, 100:300]).mean() < 4
    assert (
        not read_exr(directory, "matte", 3).any() and (read_exr(directory, "stmap", 3) == (-1, -1, 0)).all()
    )
    rows = csv.DictReader((directory / "livetee-track.csv").read_text().splitlines())
    assert [(float(row["seconds"]), row["print_count"]) for row in rows] == [(0, "1"), (0.1, "1"), (0.2, "0")]


def test_odd_sizes_and_the_pixel_aspect_ratio_are_preserved(run_command, shirt_directory, make_shirt_frame):
    frames = [make_shirt_frame(size=(101, 75))]
    write_clip(shirt_directory / "clip.mov", frames, pix_fmt="yuv444p", sample_aspect_ratio=Fraction(2))
    assert "none with the print" in run_command("track clip.mov -o out")
    with av.open(shirt_directory / "out/stmap.000001.exr") as container:
        stream = container.streams.video[0]
        assert (stream.cctx.width, stream.cctx.height, stream.sample_aspect_ratio) == (101, 75, 2)


def test_the_base_print_is_tracked_by_default(run_command, shirt_directory, make_test_frame):
    frame, uv, mask = make_test_frame()
    write_photo(shirt_directory / "photo.png", frame)
    run_command("track photo.png -o out")
    st_map = read_exr(shirt_directory / "out", "stmap")
    assert np.abs(st_map[..., :2] - (uv * (1, -1) + (0, 1)))[mask].mean() < 0.003
    assert np.abs(read_exr(shirt_directory / "out", "matte")[..., 0] - mask).mean() < 0.02


def test_a_rerun_replaces_only_its_own_files(run_command, get_error_line, shirt_directory, make_shirt_frame):
    directory = shirt_directory / "out"
    write_clip(shirt_directory / "clip.mp4", [make_shirt_frame()] * 3)
    run_command("track clip.mp4 -o out")
    for name in ("shot.nk", "render.000002.exr"):
        (directory / name).write_text("user data")
    (shirt_directory / "broken.mp4").write_text("text")
    assert "not a video" in get_error_line("track broken.mp4 -o out")
    assert "the box must be" in get_error_line("track clip.mp4 --box 900,900,50,50 -o out")
    assert "would be lost" in get_error_line("track out/plate.000002.png -o out")
    shutil.copyfile(shirt_directory / "print.png", directory / "plate.000003.png")
    assert "would be lost" in get_error_line("track photo.png --print out/plate.000003.png -o out")
    run_command(TRACK)
    assert {path.name for path in directory.iterdir()} == list_expected_names(1) | {
        "shot.nk",
        "render.000002.exr",
    }


@pytest.mark.parametrize("name", ["plate.000001.png", "matte.1001.exr", "livetee-track.csv"])
def test_a_conflicting_file_of_the_user_is_kept(get_error_line, shirt_directory, name):
    (shirt_directory / "out").mkdir()
    (shirt_directory / "out" / name).write_text("user data")
    assert name in get_error_line(TRACK)


def test_memory_does_not_grow_with_the_frame_count(tmp_path, print_pixels, make_shirt_frame):
    tee, peak_bytes = livetee.load(print=print_pixels), []
    for frame_count in (12, 36):
        clip = write_clip(tmp_path / "clip.mp4", [make_shirt_frame((100, 70))] * frame_count)
        tracemalloc.start()
        stats = write_track_sequences(tee, clip, tmp_path / "out", None, Placement())
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert stats.frames_with_print == frame_count
    assert peak_bytes[1] < peak_bytes[0] + 5 * make_shirt_frame().nbytes
