import cv2
import numpy as np
import pytest

import livetee
from livetee.media.image_io import write_photo
from livetee.runtime.lucas_kanade import refine_surface
from livetee.runtime.uv_estimation import estimate_surface
from livetee.synth.procedural_textures import generate_artwork

RED = np.full((64, 64, 3), (220, 30, 30), np.uint8)


def compute_uv_error(surface, uv, mask):
    return np.median(np.linalg.norm(surface.uv - uv, axis=-1)[mask])


def grow_mask(mask, radius):
    kernel = np.ones((2 * abs(radius) + 1,) * 2, np.uint8)
    return (cv2.dilate if radius > 0 else cv2.erode)(mask.astype(np.uint8), kernel) > 0


def is_red(pixels):
    return np.percentile(np.abs(pixels - 0.9 * RED[0, 0]), 99) < 30


@pytest.mark.parametrize(
    "pose",
    [
        {},
        {"degrees": 100},
        {"degrees": 215, "center": (430, 200)},
        {"mirrored": True},
        {"side": 80, "size": (1280, 720), "center": (1000, 500), "degrees": 20},
        {"side": 110, "size": (3000, 2000), "center": (700, 1500)},
        {"side": 700},
        {"center": (0, 240)},
        {"side": 1100, "size": (2400, 1800), "center": (1200, 900)},
    ],
)
def test_the_print_is_found_and_replaced_in_any_pose(tee, make_test_frame, pose):
    frame, uv, mask = make_test_frame(**pose)
    (surface,) = tee.track(frame)
    assert surface.mask.shape == mask.shape
    assert compute_uv_error(surface, uv, mask) < 0.002
    assert ((surface.mask > 0.5) ^ mask).sum() < 0.04 * mask.sum()

    before = frame.copy()
    result = tee.apply(frame, RED)
    assert np.array_equal(frame, before)
    assert is_red(result[grow_mask(mask, -4)])
    assert np.array_equal(result[~grow_mask(mask, 16)], frame[~grow_mask(mask, 16)])


def test_refining_halves_the_trackers_error(tee, make_test_frame):
    frame, uv, mask = make_test_frame(degrees=30)
    unrefined = estimate_surface(tee.tracker.uv_network, frame, tee.track(frame)[0].crop)
    assert compute_uv_error(
        refine_surface(unrefined, frame, tee.tracker.texture), uv, mask
    ) < 0.5 * compute_uv_error(unrefined, uv, mask)


def test_two_prints_are_both_found(tee, make_test_frame):
    frame = np.hstack([make_test_frame(degrees=10)[0], make_test_frame(side=180, degrees=-70)[0]])
    centers = sorted(np.argwhere(surface.mask > 0.5).mean(axis=0)[1] for surface in tee.track(frame))
    assert np.allclose(centers, [320, 960], atol=5)


def test_an_occluder_is_preserved(tee, make_test_frame):
    frame, _, _ = make_test_frame()
    cv2.line(frame, (300, 470), (330, 230), (190, 140, 115), 44)
    result = tee.apply(frame, RED)
    assert np.abs(result[260:340, 315:325].astype(int) - frame[260:340, 315:325]).max() <= 3
    assert is_red(result[130:190, 220:420])


@pytest.mark.parametrize("seed", range(6))
def test_other_artwork_is_returned_unchanged(tee, seed):
    frame = cv2.copyMakeBorder(
        generate_artwork(np.random.default_rng(seed)), 80, 80, 160, 160, cv2.BORDER_CONSTANT
    )
    assert np.array_equal(tee.apply(frame, RED), frame)


def test_a_plain_panel_with_the_prints_outline_has_low_confidence(tee, make_test_frame):
    frame, _, mask = make_test_frame()
    crop = tee.track(frame)[0].crop
    unrefined = estimate_surface(tee.tracker.uv_network, frame, crop)
    frame[:] = 20
    frame[mask] = np.random.default_rng(0).normal(170, 6, (mask.sum(), 3))
    assert refine_surface(unrefined, frame, tee.tracker.texture).confidence < 0.3


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3), (480, 640, 3)])
def test_a_blank_frame_of_any_size_has_no_print(tee, shape):
    assert tee.track(np.zeros(shape, np.uint8)) == []


def test_a_wide_design_is_fitted_and_the_shirt_shows_around_it(tee, make_test_frame):
    frame, uv, mask = make_test_frame()
    result, interior = tee.apply(frame, RED[:32]), grow_mask(mask, -4)
    assert is_red(result[interior & (abs(uv[..., 1] - 0.5) < 0.23)])
    assert np.abs(result[interior & (abs(uv[..., 1] - 0.5) > 0.27)].astype(int) - frame[0, 0]).mean() < 6


def test_the_design_is_as_blurred_as_the_photo(tee, make_test_frame):
    frame, _, _ = make_test_frame(wave=0)
    halves = np.zeros((256, 256, 3), np.uint8)
    halves[:, 128:] = 255
    sharp = tee.apply(frame, halves)
    soft = tee.apply(cv2.GaussianBlur(frame, (0, 0), 2.5), halves)
    expected, actual, unblurred = (
        np.diff(image[200:280, 300:340].mean(axis=(0, 2))).max()
        for image in (cv2.GaussianBlur(sharp, (0, 0), 2.5), soft, sharp)
    )
    assert abs(actual / expected - 1) < 0.3 and unblurred > 2.5 * expected


def test_a_transparent_design_leaves_a_plain_shirt(tee, make_test_frame):
    frame, _, mask = make_test_frame()
    difference = tee.apply(frame, np.zeros((64, 64, 4), np.uint8))[mask].astype(int) - frame[0, 0]
    assert np.abs(difference).mean() < 5 and difference.std(axis=0).max() < 5


def test_a_half_hidden_print_is_found(tee, make_test_frame):
    frame, uv, mask = make_test_frame(degrees=40)
    frame[:, 320:], mask[:, 320:] = (60, 50, 45), False
    (surface,) = tee.track(frame)
    assert compute_uv_error(surface, uv, mask) < 0.002 and surface.mask[:, 330:].max() < 0.5


def test_a_box_selects_one_print_in_any_orientation(tee, make_test_frame):
    frame = np.hstack([make_test_frame()[0], make_test_frame(degrees=180)[0]])
    (surface,) = tee.track(frame, box=(820, 100, 280, 280))
    assert surface.mask[240, 960] > 0.9 and surface.mask[240, 320] == 0


def test_a_replaced_design_file_is_read_again(tee, make_test_frame, tmp_path):
    frame, _, _ = make_test_frame()
    for color in (0, 2):
        cv2.imwrite(str(tmp_path / "design.png"), np.full((32, 32, 3), 255 * np.eye(3)[2 - color], np.uint8))
        assert tee.apply(frame, tmp_path / "design.png")[240, 320].argmax() == color


@pytest.mark.parametrize(
    "frame", [np.zeros((9, 9)), np.zeros((9, 9, 4), np.uint8), np.zeros((9, 9, 3)), None]
)
def test_an_invalid_frame_is_rejected(tee, frame):
    with pytest.raises(livetee.LiveteeError, match="frame must"):
        tee.apply(frame, RED)


def test_a_transparent_design_leaves_no_outline_on_unevenly_lit_cloth(tee, make_test_frame):
    frame, uv, _ = make_test_frame()
    tint = 1 + np.sin(np.linspace(0, 14, 640))[:, None] * [0.12, 0, -0.12]
    result = tee.apply((frame * tint).clip(0, 255).astype(np.uint8), np.zeros((8, 8, 4), np.uint8))
    edge = np.abs(np.abs(uv - 0.5).max(axis=-1) - 0.5) < 0.015
    assert np.percentile(np.abs(result - 0.9 * tint * (90, 120, 150))[edge], 98) < 7


def test_a_design_matches_the_saturation_of_the_prints_inks(tee, make_test_frame):
    frame, red = make_test_frame()[0], np.full((8, 8, 3), (220, 40, 40), np.uint8)

    def desaturate_colors(rgb):
        return (0.7 * rgb + 0.3 * rgb.mean(axis=-1, keepdims=True)).astype(np.uint8)

    middle = np.s_[180:300, 260:380]
    assert (
        np.abs(
            tee.apply(desaturate_colors(frame), red)[middle].mean(axis=(0, 1))
            - desaturate_colors(0.9 * red)[0, 0]
        ).max()
        < 10
    )


def test_a_workspace_design_overrides_a_built_in_one(tee, empty):
    assert tee.picture("tide").shape[:2] == (2048, 2048)
    write_photo(empty.get_image_path("designs", "tide"), RED)
    assert np.array_equal(livetee.load(workspace=empty.root).picture("tide")[..., :3], RED)
