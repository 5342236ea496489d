"""Changes a shirt's color and keeps its shading."""

import re
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.transforms import downsample_image, make_scaling, make_translation, resize_image
from livetee.runtime.cloth_matting import ClothMatte, erode_mask
from livetee.runtime.cloth_shading import estimate_plain_brightness, limit_grain
from livetee.runtime.compositing import to_uint8
from livetee.runtime.garment_detection import GarmentDetection
from livetee.runtime.garment_outline import segment_garment

Color = tuple[int, int, int]
SEGMENTATION_SIDE = 720
# Of the log shading. Sheen raises it on dark cloth, and the camera's tone curve lowers it on light cloth.
CONTRAST_RANGE, MAX_CONTRAST_GAIN, MAX_GRAIN = (0.08, 0.12), 2, 0.006
NOISY_LEVEL = 70  # darker cloth is smoothed, since a light color would reveal its noise and JPEG blocks
MEDIAN_INDEX, INDICES_PER_UNIT = 160, 110  # of the log shading as uint8
MIN_LEVEL, MAX_LEVEL = 16, 240  # of black and white cloth, which leaves room for shadows and highlights
SHEEN_LEVELS = 55  # by which a unit of log shading changes black cloth


def parse_color(text: str) -> Color:
    """From RRGGBB or RGB in hexadecimal, with an optional #."""
    match = (
        re.fullmatch(r"#?([0-9a-fA-F]{6}|[0-9a-fA-F]{3})", text.strip()) if isinstance(text, str) else None
    )
    if not match:
        raise LiveteeError(f"a shirt color takes 6 or 3 hexadecimal digits, such as 1e3a5f, not {text!r:.60}")
    red, green, blue = bytes.fromhex(match[1] if len(match[1]) == 6 else "".join(2 * n for n in match[1]))
    return red, green, blue


def _make_color_table(color: Color) -> np.ndarray:
    """(256, 1, 3) uint8: the cloth's color at each index of the shading."""
    log_shading, levels = (np.arange(256)[:, None] - MEDIAN_INDEX) / INDICES_PER_UNIT, np.array(color, float)
    levels += max(MIN_LEVEL - levels.max(), 0)
    levels *= MAX_LEVEL / max(levels.max(), MAX_LEVEL)
    log_shading = log_shading * (1.2 - 0.5 * levels.max() / 255)
    headroom = np.log(258 / levels.max())
    gain = np.exp(log_shading / (1 + np.maximum(log_shading, 0) / headroom))
    sheen = SHEEN_LEVELS * (1 - levels.max() / 255) ** 2 * np.where(log_shading < 0, 0.5, 1) * log_shading
    return (levels * gain + sheen).round().clip(0, 255).astype(np.uint8)[:, None]


def _compute_shading(photo: np.ndarray, is_cloth: np.ndarray, scale: float) -> np.ndarray:
    """(h, w) uint8 indices of the color table. `scale` is the photo's size over SEGMENTATION_SIDE."""
    brightness = limit_grain(estimate_plain_brightness(photo, is_cloth), is_cloth, 2 * scale, MAX_GRAIN)
    if (level := cv2.mean(brightness, is_cloth.view(np.uint8))[0]) < NOISY_LEVEL:
        brightness = cv2.bilateralFilter(brightness, 9, 1 + 3 * (1 - level / NOISY_LEVEL), 3)
    log_shading: np.ndarray = cv2.log(np.maximum(brightness, 0) + 20)
    if level < NOISY_LEVEL:  # its sheen exaggerates the differences between large areas
        log_shading = log_shading - 0.5 * cv2.blur(log_shading, (max(photo.shape) // 10 + 1,) * 2)
    lower, median, upper = np.percentile(log_shading[is_cloth][::5], [16, 50, 84])
    contrast = (upper - lower) / 2 + 1e-6
    gain = INDICES_PER_UNIT * min(np.clip(contrast, *CONTRAST_RANGE) / contrast, MAX_CONTRAST_GAIN)
    return to_uint8((log_shading - np.float32(median)) * np.float32(gain) + MEDIAN_INDEX, 1)


@dataclass(frozen=True)
class ShirtLayers:
    """What recoloring needs from a photo, for any number of colors. The arrays cover `window`."""

    window: tuple[slice, slice]
    shading: np.ndarray  # (h, w, 3) uint8 indices of the color table
    matte: ClothMatte

    @classmethod
    def from_detection(cls, rgb: np.ndarray, garment: GarmentDetection) -> Self:
        bounds = garment.compute_bounds() + np.array([[-0.2], [0.2]]) * garment.chest_width
        (left, top), (right, bottom) = bounds.clip(0, rgb.shape[1::-1]).astype(int)
        window = np.s_[top:bottom, left:right]
        photo, size = np.ascontiguousarray(rgb[window]), (right - left, bottom - top)
        scale = max(max(size) / SEGMENTATION_SIDE, 1)
        small_size = max(round(size[0] / scale), 1), max(round(size[1] / scale), 1)
        to_photo = make_translation(left, top) @ make_scaling(*np.divide(size, small_size))
        mask = segment_garment(
            downsample_image(photo, small_size), garment.resample_logits(to_photo, small_size)
        )
        is_cloth = resize_image(mask.view(np.uint8) * np.uint8(255), size) > 127
        radius = round(1.2 + scale)
        if not (is_interior := erode_mask(is_cloth, radius)).any():
            raise LiveteeError("too little of the shirt is visible to change its color; use a closer photo")
        matte = ClothMatte.from_mask(photo, is_cloth, radius)
        is_interior = matte.key.exclude_keyed_pixels(is_interior) if matte.key else is_interior
        return cls(window, cv2.merge([_compute_shading(photo, is_interior, scale)] * 3), matte)

    def apply_color(self, rgb: np.ndarray, color: Color) -> np.ndarray:
        """A copy of the photo `rgb` in which the shirt's median color is the sRGB `color`."""
        recolored = rgb.copy()
        cloth = cv2.LUT(self.shading, _make_color_table(color))
        recolored[self.window] = self.matte.composite_cloth(cloth)
        return recolored
