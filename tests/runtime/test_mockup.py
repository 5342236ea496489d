import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livetee import LiveteeError
from livetee.datasets.mockup_samples import generate_mockup_cases
from livetee.evaluation.image_metrics import compute_psnr
from livetee.evaluation.mockup import paste_design
from livetee.media.image_io import read_rgb
from livetee.runtime.mockup import OVERHANG

BOX, WHITE = (200, 120, 240, 240), np.full((64, 64, 3), 250, np.uint8)
GREEN = np.full((64, 64, 3), (30, 220, 30), np.uint8)


def make_shirt_photo(color):
    """With a fold's shadow down x = 280, and a finger across y = 300."""
    x = np.arange(640)
    shade = 0.95 - 0.4 * np.exp(-(((x - 280) / 14) ** 2))
    noise = np.random.default_rng(0).normal(0, 1, (480, 640, 3))
    photo = (np.multiply.outer(shade, color) + noise).clip(0, 255).astype(np.uint8)
    return cv2.line(photo, (380, 300), (640, 300), (190, 130, 100), 30, cv2.LINE_AA)


@pytest.mark.parametrize("color", [(235, 235, 235), (30, 45, 90)])
def test_a_design_is_shaded_by_folds_and_occluded_by_a_finger(tee, color):
    photo = make_shirt_photo(color)
    result = tee.mockup(photo, np.full((64, 64, 3), (60, 220, 90), np.uint8), BOX).astype(int)
    lit, shaded = result[180, 350], result[180, 280]
    assert lit[1] > 150 and lit[1] > 1.8 * lit[0] and shaded[1] < 0.85 * lit[1]
    assert np.abs(result[295:305, 395:440] - photo[295:305, 395:440]).max() < 12


def test_psnr_exceeds_a_flat_paste_on_rendered_scenes(tee, first_onboarding):
    gains = [
        compute_psnr(tee.mockup(case.photo, case.design, case.box), case.truth, case.printed)
        - compute_psnr(paste_design(case.photo, case.design, case.box), case.truth, case.printed)
        for case in generate_mockup_cases(
            sorted(first_onboarding[0].get_scene_directory("quick").iterdir()), 1
        )
    ]
    assert len(gains) == 10 and np.mean(gains) > 3


@settings(max_examples=15)
@given(st.integers(0, 300), st.integers(0, 100), st.integers(16, 340), st.integers(16, 170))
def test_pixels_outside_the_box_are_unchanged(tee, x, y, width, height):
    photo = make_shirt_photo((90, 90, 90))
    changed = (tee.mockup(photo, WHITE, (x, y, width, height)) != photo).any(axis=2)
    assert changed.any()
    changed[max(y - OVERHANG, 0) : y + height + OVERHANG, max(x - OVERHANG, 0) : x + width + OVERHANG] = False
    assert not changed.any()


def test_masked_and_transparent_regions_are_unchanged(tee):
    photo, disc = (
        make_shirt_photo((90, 90, 90)),
        cv2.circle(np.zeros((480, 640), np.uint8), (200, 200), 100, 255, -1),
    )
    for mask in (disc, disc > 0, disc // 255, disc / 255):
        changed = (tee.mockup(photo, WHITE, mask=mask) != photo).any(axis=2)
        assert changed[disc > 0].mean() > 0.9 and not changed[disc == 0].any()
    logo = np.dstack([WHITE, cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 12, 255, -1)])
    assert 0.08 < (tee.mockup(photo, logo, BOX) != photo).any(axis=2).sum() / 240**2 < 0.2


def find_green(rgb):
    return rgb[..., 1].astype(int) - rgb[..., ::2].max(axis=2) > 50


def get_green_box(rgb):
    return np.array(cv2.boundingRect(find_green(rgb).view(np.uint8)))


@pytest.mark.parametrize(("row_count", "box"), [(16, (20, 20, 220, 220)), (64, (20, 20, 220, 190))])
def test_a_design_keeps_its_proportions_in_a_box(tee, row_count, box):
    is_design = find_green(tee.mockup(make_shirt_photo((90, 90, 90)), GREEN[:row_count], box))
    assert is_design[120].sum() / is_design[:, 130].sum() == pytest.approx(64 / row_count, rel=0.06)


@pytest.mark.parametrize("fabric", ["dots", "stripes", "saturated"])
def test_patterned_cloth_leaves_no_holes_and_a_necklace_stays_in_front(tee, shirt_photos, fabric):
    original = read_rgb(shirt_photos / "dotted.jpg")
    photo, torso = original.copy(), np.s_[170:420, 115:275]
    if fabric == "stripes":
        photo[torso][np.arange(250) % 24 < 10] //= 3
    elif fabric == "saturated":
        photo[torso] = photo[torso][..., 2:] * np.array([1.1, 0.05, 0.15])
    cv2.line(photo, (195, 130), (195, 225), (215, 175, 60), 3, cv2.LINE_AA)
    cv2.circle(photo, (195, 232), 9, (215, 175, 60), -1, cv2.LINE_AA)
    result = tee.mockup(photo, GREEN, (130, 200, 130, 130))
    assert find_green(result)[250:324, 136:254].all()
    assert np.ptp(result[250:324, 136:254, 1].mean(axis=1)) < 40  # stripes are not taken for shadows
    assert np.abs(result[229:236, 192:199].astype(int) - photo[229:236, 192:199]).max() < 8


@pytest.mark.parametrize(
    ("row_count", "slope", "is_vertical"), [(45, 0, False), (28, 0.2, False), (40, 0, True)]
)
def test_wide_stripes_do_not_show_through_the_ink_but_a_crease_does(
    tee, shirt_photos, row_count, slope, is_vertical
):
    photo, torso = read_rgb(shirt_photos / "dotted.jpg").copy(), np.s_[150:420, 110:280]
    along, across = np.indices((270, 170))[:: 1 if is_vertical else -1]
    colors = np.array([(200, 40, 50), (235, 230, 220), (30, 50, 110), (230, 190, 60), (40, 130, 90)])
    crease = 1 - 0.3 * np.exp(-(((along - (150 if is_vertical else 120)) / 4) ** 2))
    photo[torso] = colors[(across + slope * along).astype(int) // row_count % 5] * crease[..., None]
    ink = tee.mockup(photo, np.full_like(WHITE, 200), (130, 200, 130, 130))[214:316, 144:246].astype(int)
    ink = ink.swapaxes(0, 1) if is_vertical else ink
    assert np.ptp(ink[:, :64]) < 25
    assert (ink[:, 84:89].min(axis=1) < 0.9 * ink[:, :64].mean(axis=1)).all()


def test_a_design_is_placed_on_the_chest_and_leans_with_the_shirt(tee, shirt_photos):
    photo = read_rgb(shirt_photos / "dark.jpg")
    x, y, width, height = get_green_box(tee.mockup(photo, GREEN))
    assert (x + width / 2, y + height / 2, width, height) == pytest.approx((202, 200, 125, 125), abs=20)
    badge = get_green_box(tee.mockup(photo, GREEN, placement="left-chest"))
    assert badge[0] > x + width / 2 and badge[1] < y + 10 and badge[2] == pytest.approx(width / 3, abs=5)
    assert get_green_box(tee.mockup(photo, GREEN[:16]))[1] < y + height / 4

    def measure_tilt(degrees):
        rotation = cv2.getRotationMatrix2D((200, 240), degrees, 1)
        rotated = cv2.warpAffine(photo, rotation, photo.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        rows, columns = np.nonzero(find_green(tee.mockup(rotated, GREEN[:8])))
        return -np.degrees(np.arctan(np.polyfit(columns, rows, 1)[0]))

    assert measure_tilt(12) - measure_tilt(-12) == pytest.approx(24, abs=6)


def test_a_dark_shirt_becomes_light_with_its_shading_and_no_fringe(tee, shirt_photos):
    photo, no_ink = read_rgb(shirt_photos / "dark.jpg"), np.zeros((1, 1, 4), np.uint8)
    result = tee.mockup(photo, no_ink, shirt_color="#f0dca0")
    torso = np.s_[140:360, 130:270]
    assert np.median(result[torso], axis=(0, 1)) == pytest.approx((240, 220, 160), abs=8)
    assert np.corrcoef(result[torso][..., 1].ravel(), photo[torso][..., 1].ravel())[0, 1] > 0.8
    assert np.median(tee.mockup(photo, WHITE, shirt_color="fff")[170:230, 170:230]) > 225
    was_dark = photo.max(axis=2) < 110
    assert (result.max(axis=2)[was_dark] < 110).mean() < 0.01
    is_far = cv2.dilate(was_dark.view(np.uint8), np.ones((15, 15), np.uint8)) == 0
    assert (result != photo).any(axis=2)[is_far].mean() < 0.002


@pytest.mark.parametrize(
    ("region", "expected_message"),
    [
        ({"box": (700, 0, 99, 99)}, "outside the 640x480"),
        ({"box": (-90, 0, 99, 99)}, "outside"),
        ({"box": (0, 0, 5, 99)}, "16 px"),
        ({"box": (float("nan"), 0, 99, 99)}, "16 px"),
        ({"mask": np.zeros((480, 640))}, "empty"),
        ({"mask": np.ones((48, 64))}, "is 64x48, but the photo is 640x480"),
        ({"mask": np.tri(480, 640), "box": (400, 0, 99, 99)}, "empty within the box"),
        ({}, "no shirt was found"),
        ({"placement": "back"}, "choose from full-front, left-chest"),
        ({"box": BOX, "shirt_color": "red"}, "hexadecimal digits"),
        ({"box": BOX, "shirt_color": "f00"}, "no shirt was found to recolor"),
    ],
)
def test_an_invalid_region_is_rejected(tee, region, expected_message):
    with pytest.raises(LiveteeError, match=expected_message):
        tee.mockup(make_shirt_photo((90, 90, 90)), WHITE, **region)
