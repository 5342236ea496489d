"""The print trade's usual positions on a shirt, relative to its landmarks."""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import Crop
from livetee.geometry.garment_landmarks import Landmark
from livetee.geometry.transforms import make_rotation, make_translation, warp_image
from livetee.runtime.cloth_colors import find_unusual_colors
from livetee.runtime.garment_detection import GarmentDetection

IGNORED_TILT = np.radians(4)  # about the landmarks' error; a design that leans by mistake looks careless
HEM_MARGIN, MAX_NECKLINE_SHIFT = 0.06, 0.25  # in chest widths
STRIP_LENGTH, STRIP_STEP = 0.7, 0.01  # of the samples down the center line, from the neck


class PrintPosition(StrEnum):
    FULL_FRONT = "full-front"
    LEFT_CHEST = "left-chest"  # the wearer's left, which is the viewer's right


@dataclass(frozen=True)
class PrintArea:
    """Lengths are in chest widths."""

    width: float
    height: float
    center_offset: float  # to the viewer's right of the center line
    collar_gap: float  # from a crew neck to the area's top
    anchor: float  # the fraction of the spare height that is above a wide design


PRINT_AREAS = {
    PrintPosition.FULL_FRONT: PrintArea(0.62, 0.7, 0, 0.16, 0.25),
    PrintPosition.LEFT_CHEST: PrintArea(0.21, 0.21, 0.23, 0.12, 0.5),
}
# A neckline that is less than this far above the chest landmark is a low one, and gets a smaller gap.
CREW_NECK_HEIGHT, MIN_COLLAR_GAP = 0.36, 0.07


def parse_position(name: str) -> PrintPosition:
    if name not in list(PrintPosition):
        raise LiveteeError(f"there is no placement {name!r}; choose from {', '.join(PrintPosition)}")
    return PrintPosition(name)


def _estimate_tilt(points: np.ndarray) -> float:
    """Radians clockwise, from the lines across the shoulders and armpits and the line down the torso."""
    right = points[[Landmark.RIGHT_SHOULDER, Landmark.RIGHT_ARMPIT]].sum(axis=0)
    right -= points[[Landmark.LEFT_SHOULDER, Landmark.LEFT_ARMPIT]].sum(axis=0)
    down = points[[Landmark.LEFT_HEM, Landmark.RIGHT_HEM]].sum(axis=0)
    down -= points[[Landmark.LEFT_SHOULDER, Landmark.RIGHT_SHOULDER]].sum(axis=0)
    tilt = np.arctan2(right[1] - down[0], right[0] + down[1])
    return float(tilt * np.clip(abs(tilt) / IGNORED_TILT - 1, 0, 1))


def _find_neckline(rgb: np.ndarray, to_photo: np.ndarray, neck_y: float) -> float:
    """Moves `neck_y` down past any skin, which the network may take for cloth. It is in chest widths."""
    to_strip = make_translation(-2 * STRIP_STEP, neck_y) @ np.diag([STRIP_STEP, STRIP_STEP, 1])
    strip = warp_image(rgb, to_photo @ to_strip, (5, round(STRIP_LENGTH / STRIP_STEP)), cv2.BORDER_REPLICATE)
    is_torso = np.zeros(strip.shape[:2], bool)
    is_torso[len(strip) // 2 + 1 :] = True
    is_cloth = find_unusual_colors(strip, is_torso).mean(axis=1) < 0.5
    distance = float(is_cloth.argmax()) * STRIP_STEP
    return neck_y + distance if distance <= MAX_NECKLINE_SHIFT else neck_y


def locate_print_area(rgb: np.ndarray, garment: GarmentDetection, position: PrintPosition) -> Crop:
    """The area's rectangle in the photo. It leans with the shirt, and ends above the hem."""
    area, points = PRINT_AREAS[position], garment.landmarks.copy()
    hem_indices = [Landmark.LEFT_HEM, Landmark.RIGHT_HEM]
    has_hem = garment.landmark_confidences[hem_indices].min() > 0.25
    if not has_hem:  # it is outside the photo, or hidden
        points[hem_indices] = points[[Landmark.LEFT_SHOULDER, Landmark.RIGHT_SHOULDER]]
    scale, origin = garment.chest_width, points[Landmark.CHEST]
    rotation = make_rotation(_estimate_tilt(points), scale, scale)
    local = (points - origin) @ rotation[:2, :2] / scale**2
    to_photo = make_translation(*origin) @ rotation
    neck_y = _find_neckline(rgb, to_photo, local[Landmark.NECK, 1])
    top = max(neck_y + MIN_COLLAR_GAP, min(neck_y, -CREW_NECK_HEIGHT) + area.collar_gap)
    available_height = local[hem_indices, 1].mean() - HEM_MARGIN - top if has_hem else area.height
    height = float(np.clip(available_height, 0.7 * area.height, area.height))
    left = area.center_offset - area.width / 2
    return Crop(to_photo @ [[area.width, 0, left], [0, height, top], [0, 0, 1]])
