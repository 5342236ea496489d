"""The design-independent layers of a region of plain cloth: its uv, its light and its visible pixels."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import SPAN, Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, MIN_VISIBLE_CELLS, Surface
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import downsample_image, make_scaling, resize_image, warp_image
from livetee.runtime.cloth_matting import ClothMatte, erode_mask, segment_cloth
from livetee.runtime.cloth_shading import estimate_plain_brightness, limit_grain
from livetee.runtime.compositing import Canvas, blend_images, to_uint8
from livetee.runtime.finisher import ALIGNMENT, make_finisher_input
from livetee.runtime.garment_detection import GarmentDetection
from livetee.runtime.onnx_session import Network
from livetee.runtime.surface_estimation import (
    LIGHT,
    NO_CLOTH_MESSAGE,
    OFFSET,
    VISIBILITY,
    ClothSurface,
    predict_maps,
)
from livetee.runtime.uv_estimation import CROP_SIZE

MAX_VIEW_SIZE = 480  # of the crop in which cloth is segmented
FINISHER_SIDE = 400  # the finisher runs at about this many pixels a side at most
MAX_MOTTLING, MAX_GRAIN = 0.009, 0.007  # amplitudes that show through the ink, relative to its brightness
DEFORMATION_FRACTION = 0.65  # of the draper's offset; plain cloth leaves the pose uncertain
REFERENCE_INK = 160  # the gray level of the design for which the finisher's gain is computed


def _segment_view(view: np.ndarray, visibility: np.ndarray, garment_logits: np.ndarray | None) -> np.ndarray:
    """The draper sees thin occluders but doubts unfamiliar cloth; the garment network does the opposite."""
    is_inside = cv2.inRange(make_uv_grid(len(view)), np.zeros(2), np.ones(2)) > 0
    if garment_logits is not None and (garment_logits[is_inside] > 1).mean() > 0.3:
        prior = np.minimum(0.9 * garment_logits.clip(-6, 8), 4 + visibility.clip(-3, 3))
        is_sample = erode_mask(garment_logits > 1, len(view) / 50)
    else:
        prior, is_sample = 2 + visibility.clip(-5, 5), is_inside & (visibility > 0)
    if not is_sample.any():
        raise LiveteeError(NO_CLOTH_MESSAGE)
    return segment_cloth(view, prior, is_sample)


def _extract_view(rgb: np.ndarray, crop: Crop, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The crop, and a boolean mask of its pixels that are inside the photo."""
    is_inside = np.full(rgb.shape[:2], 255, np.uint8)
    is_inside = warp_image(is_inside, crop.to_frame(size), (size, size), cv2.BORDER_CONSTANT) == 255
    return crop.extract_pixels(rgb, size), erode_mask(is_inside, 2)


def _estimate_surface(
    rgb: np.ndarray, crop: Crop, garment: GarmentDetection | None, draper: Network
) -> tuple[ClothSurface, np.ndarray]:
    """A surface that is visible everywhere, and the cloth's float32 mask over the crop."""
    size = int(np.clip(crop.extent.max() * SPAN, CROP_SIZE, MAX_VIEW_SIZE))
    view, is_in_photo = _extract_view(rgb, crop, size)
    maps = predict_maps(draper, downsample_image(view, (CROP_SIZE, CROP_SIZE)))
    visibility = resize_image(maps[..., VISIBILITY.start].copy(), (size, size))
    is_cloth = _segment_view(
        view, visibility, garment.resample_logits(crop.to_frame(size), (size, size)) if garment else None
    )
    if not (is_interior := erode_mask(is_cloth & is_in_photo, 1)).any():
        raise LiveteeError(NO_CLOTH_MESSAGE)
    # The draper was trained on uniform cloth, so it estimates the light in gray and without any pattern.
    brightness = limit_grain(
        estimate_plain_brightness(view, is_interior), is_interior, size / 30, MAX_MOTTLING
    )
    gray = cv2.cvtColor(to_uint8(downsample_image(brightness, (CROP_SIZE, CROP_SIZE)), 1), cv2.COLOR_GRAY2RGB)
    surface = ClothSurface.estimate_from_pixels(draper, gray, crop, (rgb.shape[1], len(rgb))).surface
    offset = maps[..., OFFSET] * DEFORMATION_FRACTION
    # Sheen shows as a loss of saturation, which the gray crop lacks.
    sheen, certainty = surface.light[..., 3], np.clip(maps[..., VISIBILITY.start] / 4 - 0.5, 0, 0.7)
    sheen += certainty * (maps[..., LIGHT.stop - 1].clip(0) - sheen)
    surface = replace(surface, offset=offset, visibility=np.ones_like(surface.visibility))
    return ClothSurface(surface), is_cloth.astype(np.float32)


@dataclass(frozen=True)
class PlainCloth:
    surface: Surface
    window: tuple[slice, slice]  # of the photo; `canvas` and `matte` cover it
    canvas: Canvas
    matte: ClothMatte

    @classmethod
    def estimate_from_photo(
        cls,
        rgb: np.ndarray,
        crop: Crop,
        garment: GarmentDetection | None,
        draper: Network,
        finisher: Network | None,
    ) -> Self:
        cloth_surface, mask = _estimate_surface(rgb, crop, garment, draper)
        surface = cloth_surface.surface
        occluded = replace(surface, visibility=8 * downsample_image(mask, (MAP_SIZE, MAP_SIZE)) - 4)
        if np.count_nonzero(occluded.visible_cells) < MIN_VISIBLE_CELLS:
            raise LiveteeError(NO_CLOTH_MESSAGE)
        photo = np.ascontiguousarray(rgb[surface.window])
        size, radius = (photo.shape[1], len(photo)), round(0.6 + crop.extent.max() * SPAN / len(mask))
        canvas = Canvas.from_surface(surface, surface.from_window, size)
        is_cloth = surface.resample_maps([mask], surface.from_window, size)[0] > 0.5
        if finisher:
            gain = _compute_gain(finisher, cloth_surface, canvas, photo, erode_mask(is_cloth, radius))
            canvas = replace(canvas, shade=canvas.shade * cv2.merge([gain] * 3))
        return cls(occluded, surface.window, canvas, ClothMatte.from_mask(photo, is_cloth, radius))

    def raise_light(self, min_level: float) -> Self:
        """Scales the light up, if needed, so that the median of white ink is `min_level` (0 to 1)."""
        gain = min_level / max(float(np.median(self.canvas.shade[::8, ::8])), 0.1)
        return (
            replace(self, canvas=replace(self.canvas, shade=self.canvas.shade * gain)) if gain > 1 else self
        )

    def draw_design(self, frame: np.ndarray, design: Texture) -> None:
        """Draws on `frame` in place. Pixels without ink do not change."""
        rgba = self.canvas.relight_texture(design).sample_clipped(
            self.canvas.uv, np.eye(3), self.canvas.extent
        )
        ink = cv2.cvtColor(cv2.cvtColor(rgba, cv2.COLOR_mRGBA2RGBA), cv2.COLOR_RGBA2RGB)
        inked = self.matte.composite_cloth(self.canvas.apply_lighting(ink))
        alpha = cv2.copyTo(cv2.extractChannel(rgba, 3), self.matte.alpha)
        frame[self.window] = blend_images(frame[self.window], inked, alpha)


def _compute_gain(
    finisher: Network, cloth_surface: ClothSurface, canvas: Canvas, photo: np.ndarray, is_cloth: np.ndarray
) -> np.ndarray:
    """(h, w) factors for the draper's light: the finisher's creases, and the photo's finest grain."""
    if not is_cloth.any():
        return np.ones(is_cloth.shape, np.float32)
    size, side = (photo.shape[1], len(photo)), np.sqrt(is_cloth.size)
    scale = min(FINISHER_SIDE / side, 1)
    width, height = (ALIGNMENT * max(1, round(length * scale / ALIGNMENT)) for length in size)
    brightness = limit_grain(estimate_plain_brightness(photo, is_cloth), is_cloth, side / 22, MAX_MOTTLING)
    small_brightness = downsample_image(brightness, (width, height))
    small_canvas = Canvas.from_surface(
        cloth_surface.surface,
        canvas.to_frame @ make_scaling(size[0] / width, size[1] / height),
        (width, height),
    )
    pixels = make_finisher_input(
        cv2.cvtColor(to_uint8(small_brightness, 1), cv2.COLOR_GRAY2RGB),
        small_canvas.render_texture(Texture(cloth_surface.plain_image)),
        small_canvas.apply_lighting(np.full((height, width, 3), REFERENCE_INK, np.uint8)),
        np.ones((height, width), np.float32),
    )
    gain = resize_image(finisher(pixels)[1].clip(0.3, 1.3), size)
    grain = (brightness + 30) / (cv2.GaussianBlur(brightness, (0, 0), 1 / scale) + 30)
    return gain * limit_grain(grain * 200, is_cloth, 2 / scale, MAX_GRAIN) / 200
