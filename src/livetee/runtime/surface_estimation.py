"""Estimates a surface on plain cloth with the draper network."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import Crop
from livetee.geometry.surface import MAP_SIZE, MIN_VISIBLE_CELLS, Surface
from livetee.runtime.lucas_kanade import MIN_BLUR
from livetee.runtime.onnx_session import Network, to_chw
from livetee.runtime.uv_estimation import CROP_SIZE
from livetee.runtime.validation import Box

# The draper's output channels. LOG_ASPECT is the log of the cloth's aspect ratio over the box's.
OFFSET, VISIBILITY, LIGHT, LOG_ASPECT = slice(0, 2), slice(2, 3), slice(3, 7), slice(7, 8)
CHANNELS = 8
REFERENCE_LEVEL = 96  # the uint8 value of the median cloth color in the last three input channels
NO_CLOTH_MESSAGE = "no cloth is visible in the box; choose a region on a plain shirt"


def make_draper_input(pixels: np.ndarray) -> np.ndarray:
    """(6, h, w) uint8: the crop, then the crop over its median color, which reveals a dark shirt's folds."""
    gain = REFERENCE_LEVEL / (np.median(pixels[40:-40:2, 40:-40:2], axis=(0, 1)) + 6)
    return to_chw(pixels, cv2.transform(pixels, np.column_stack([np.diag(gain), 6 * gain])))


def predict_maps(draper: Network, rgb: np.ndarray) -> np.ndarray:
    """The mean of the draper's maps for the crop `rgb` and for its mirror image."""
    pixels = make_draper_input(rgb)
    (maps,), mirrored = draper(pixels), draper(pixels[..., ::-1].copy())[0][:, ::-1]
    mirrored[..., OFFSET.start] *= -1
    return (maps + mirrored) / 2


@dataclass(frozen=True)
class ClothSurface:
    surface: Surface

    @classmethod
    def estimate_from_photo(cls, draper: Network, rgb: np.ndarray, box: Box) -> Self:
        """Raises LiveteeError if the draper sees no cloth in `box`."""
        crop = Crop.from_box(*box)
        estimate = cls.estimate_from_pixels(
            draper, crop.extract_pixels(rgb, CROP_SIZE), crop, (rgb.shape[1], len(rgb))
        )
        if np.count_nonzero(estimate.surface.visible_cells) < MIN_VISIBLE_CELLS:
            raise LiveteeError(NO_CLOTH_MESSAGE)
        return estimate

    @classmethod
    def estimate_from_pixels(
        cls, draper: Network, pixels: np.ndarray, crop: Crop, size: tuple[int, int]
    ) -> Self:
        """`pixels` is the CROP_SIZE view of `crop` in a photo of `size` (width, height)."""
        maps = predict_maps(draper, pixels)
        light = np.maximum(maps[..., LIGHT], 0)
        offset, visibility = maps[..., OFFSET].copy(), maps[..., VISIBILITY.start].copy()
        surface = Surface(crop, size, offset, visibility, light)
        has_cloth = np.count_nonzero(surface.visible_cells) >= MIN_VISIBLE_CELLS
        is_visible = surface.visible_cells if has_cloth else surface.edge_distance < 0
        colors, visible_light = cv2.resize(pixels, (MAP_SIZE, MAP_SIZE))[is_visible] / 255, light[is_visible]
        color = np.median(
            np.sqrt(np.maximum(colors**2 - visible_light[:, 3:] ** 2, 0)) / (visible_light[:, :3] + 1e-3),
            axis=0,
        )
        # Reflectance cannot exceed 1, so any excess is attributed to the light.
        light[..., :3] *= np.maximum(color, 1).astype(np.float32)
        cloth = np.append(np.minimum(color, 1), [1.0])
        return cls(Surface(crop, size, offset, visibility, light, pixels, cloth=cloth, blur=MIN_BLUR))

    @property
    def plain_image(self) -> np.ndarray:
        """An 8 x 8 uint8 RGB image of the cloth's color, which takes the role of the print."""
        return np.full((8, 8, 3), np.round(255 * self.surface.cloth_color), np.uint8)
