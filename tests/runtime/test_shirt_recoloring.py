"""Each photo is synthetic, so the cloth's true share of every pixel is known."""

import cv2
import numpy as np
import pytest

from livetee.geometry.garment_landmarks import Landmark
from livetee.media.color import LINEAR, to_bytes, to_srgb
from livetee.runtime.garment_detection import MASK_SIZE, GarmentDetection
from livetee.runtime.shirt_recoloring import ShirtLayers

SIDE, TOP, LEFT, RIGHT, BOTTOM = 400, 100, 90, 310, 340
NAVY, SKIN, BLOND = (25, 45, 85), (165, 95, 70), (220, 185, 130)


def make_photo(cloth_color, background_color):
    photo = np.full((SIDE, SIDE, 3), background_color, np.float32)
    shade = 1 + 0.04 * np.sin(np.arange(LEFT, RIGHT) / 9)
    noise = np.random.default_rng(0).normal(0, 1, (BOTTOM - TOP, RIGHT - LEFT, 1))
    photo[TOP:BOTTOM, LEFT:RIGHT] = np.multiply.outer(shade, cloth_color) + noise
    return photo


def recolor_photo(photo, color, missed=np.s_[:0]):
    """The simulated network predicts the blurred rectangle of cloth, without the slice `missed`."""
    logits = np.full((SIDE, SIDE), -6, np.float32)
    logits[TOP:BOTTOM, LEFT:RIGHT], logits[missed] = 6, -4
    logits = cv2.resize(logits, (MASK_SIZE, MASK_SIZE), interpolation=cv2.INTER_AREA)
    landmarks = np.full((len(Landmark), 2), SIDE / 2)
    landmarks[[Landmark.LEFT_ARMPIT, Landmark.RIGHT_ARMPIT]] = [0, 0], [SIDE, SIDE]  # the window is the photo
    scale = SIDE / MASK_SIZE
    to_photo = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
    garment = GarmentDetection(
        landmarks, np.ones(len(Landmark)), cv2.GaussianBlur(logits, (0, 0), 2), to_photo
    )
    rgb = cv2.GaussianBlur(photo, (0, 0), 0.6).round().clip(0, 255).astype(np.uint8)
    return ShirtLayers.from_detection(rgb, garment).apply_color(rgb, color).astype(int)


def find_navy(rgb):
    return rgb[..., 2] >= 1.5 * rgb[..., 0]


@pytest.mark.parametrize("color", [NAVY, (240, 230, 200)])
def test_only_the_cloth_between_strands_of_hair_changes_color(color):
    rng, strands = np.random.default_rng(1), np.zeros((4 * SIDE, 4 * SIDE), np.uint8)
    for x, tilt, length in rng.uniform((520, -50, 450), (800, 50, 800), (90, 3)).astype(int).tolist():
        cv2.line(strands, (x, 0), (x + tilt, length), 255, 2)
    strands[:380, 500:820] = 255
    coverage = cv2.resize(strands, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., None] / 255

    def add_hair(cloth_color):
        light = LINEAR[make_photo(cloth_color, (225, 225, 225)).clip(0, 255).astype(np.uint8)]
        light += (coverage * (LINEAR[list(BLOND)] - light)).astype(np.float32)
        return to_bytes(to_srgb(light)).astype(np.float32)

    error = np.abs(
        recolor_photo(add_hair((210, 15, 35)), color) - cv2.GaussianBlur(add_hair(color), (0, 0), 0.6)
    )
    assert error[105:190, 135:195].mean() < 14


def test_cloth_between_fingers_changes_color():
    photo = make_photo((30, 150, 240), (250, 250, 250))
    photo[240:300, 255:SIDE] = SKIN
    photo[266:274, 268:290] = 15, 80, 130
    result = recolor_photo(photo, (200, 40, 40), np.s_[235:305, 255:])
    gap = result[268:272, 271:287]
    assert (gap[..., 0] > 2 * gap[..., 2]).all()
    assert np.abs(result[245:262, 262:305] - SKIN).max() < 4


def test_a_deep_shadow_under_an_arm_changes_color():
    photo = make_photo((225, 210, 190), (255, 255, 255))
    rows, columns = np.indices((SIDE, SIDE))
    shadow = np.clip(3 - 2 * np.hypot((columns - 200) / 25, (rows - 240) / 9), 0, 1)[..., None]
    photo *= 1 - shadow * np.array([0.36, 0.44, 0.48])  # the skin reflects its hue into the shadow
    photo[170:240, 30:370] = SKIN
    result = recolor_photo(photo, NAVY, np.s_[170:250])
    assert find_navy(result[242:260, 150:250]).all()
    assert np.abs(result[174:236, 40:360] - SKIN).max() < 4


def test_a_faded_collar_changes_color():
    photo = make_photo((105, 108, 115), (190, 190, 192))
    photo[:TOP, 150:250] = SKIN
    photo[TOP : TOP + 8, 150:250] = 175, 175, 178
    result = recolor_photo(photo, NAVY, np.s_[: TOP + 10, 145:255])
    assert find_navy(result[TOP + 2 : TOP + 12, 160:240]).all()
    assert not find_navy(result[: TOP - 2]).any()


def test_an_overexposed_white_shirt_on_white_has_a_smooth_outline():
    photo = make_photo((225, 223, 227), (255, 255, 255))
    rows, columns = np.indices((BOTTOM - TOP, 20))
    rim_light = np.clip((7 + 5 * np.sin(rows / 4) - columns) / 2, 0, 1)[..., None]
    photo[TOP:BOTTOM, LEFT : LEFT + 20] += rim_light * (250 - photo[TOP:BOTTOM, LEFT : LEFT + 20])
    outline = (recolor_photo(photo, NAVY)[TOP + 20 : BOTTOM - 20, :, 0] < 140).argmax(axis=1)
    assert np.abs(outline - LEFT).max() <= 3 and outline.std() < 1
