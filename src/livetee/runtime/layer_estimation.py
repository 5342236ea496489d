"""Estimates a surface's layers with the template networks: the matte, the light and the erased frame."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from livetee.geometry.crop import MARGIN, Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, Surface, clip_values
from livetee.geometry.transforms import make_translation, resize_image
from livetee.runtime.cloth_segmentation import restrict_visibility
from livetee.runtime.compositing import FIXED_POINT_SCALE, blend_images, to_uint8
from livetee.runtime.crop_maps import CropMaps, estimate_crop_maps
from livetee.runtime.erasing import add_grain
from livetee.runtime.surface_layers import SurfaceLayers
from livetee.runtime.template import MAX_ERASE_MARGIN, MIN_ERASE_MARGIN
from livetee.runtime.template_tracker import TemplateTracker

INNER_BOUNDS = np.array([[-MAX_ERASE_MARGIN], [1 + MAX_ERASE_MARGIN]])  # the uv that the print's crop serves


@dataclass(frozen=True)
class _Surroundings:
    """The cloth around a print, from a wider crop in which the template is padded."""

    surface: Surface
    to_print: np.ndarray  # 3x3, from that surface's uv to the print's

    @classmethod
    def estimate_from_print(
        cls, rgb: np.ndarray, inner: Surface, tracker: TemplateTracker, bounds: np.ndarray, is_still: bool
    ) -> "_Surroundings":
        zoom = np.ptp(bounds, axis=0).max()
        to_print = make_translation(*bounds.mean(axis=0) - zoom / 2) @ np.diag([zoom, zoom, 1])
        crop = Crop(inner.crop.matrix @ to_print)
        # Far from the print, the cloth starts out flat.
        distance = np.abs(cv2.transform(make_uv_grid(MAP_SIZE), to_print[:2]) - 0.5).max(axis=2)
        (offset,) = inner.resample_maps([inner.offset], crop.to_frame(MAP_SIZE), (MAP_SIZE, MAP_SIZE))
        offset = offset * clip_values(2 - distance / 0.6)[..., None] / np.float32(zoom)
        refiner = tracker.models.photo_refiner if is_still else tracker.models.video_refiner
        surface, _ = tracker.run_refiner(refiner, rgb, crop, offset, inner.template_index, 1, to_print)
        return cls(replace(surface, offset=cv2.GaussianBlur(surface.offset, (0, 0), 2)), to_print)

    @property
    def print_uv(self) -> np.ndarray:
        return cv2.transform(self.surface.map_uv, self.to_print[:2])

    def resample_layers(
        self, rgb: np.ndarray, maps: CropMaps, to_frame: np.ndarray, size: tuple[int, int]
    ) -> list[np.ndarray]:
        """The print's uv, the visibility and the light in a window."""
        is_outside = np.abs(self.print_uv - 0.5).max(axis=2) > 0.5 + MIN_ERASE_MARGIN / 2
        visibility, outside = (
            resize_image(values.astype(np.float32), maps.bare.shape)
            for values in (self.surface.visibility, is_outside)
        )
        pixels = self.surface.crop.extract_pixels(rgb, len(maps.bare))
        visibility = restrict_visibility(visibility, pixels, outside, maps.cloth_color)
        return [
            cv2.transform(self.surface.resample_uv(to_frame, size), self.to_print[:2]),
            *(
                self.surface.resample_maps([values], to_frame, size)[0]
                for values in (visibility, self.surface.light)
            ),
        ]


def _blend_layers(inner: list[np.ndarray], outer: list[np.ndarray], flat_uv: np.ndarray) -> list[np.ndarray]:
    """Fades uv, visibility and light from the print's crop, which `flat_uv` spans, to the wider one."""
    weight = clip_values((0.5 + MARGIN - 0.02 - np.abs(flat_uv - 0.5).max(axis=2)) / 0.16)
    is_shared = (weight > 0) & (inner[1] > 0) & (outer[1] > 0)
    if is_shared.any():  # the print gives the better estimate of white
        outer[2] *= inner[2][is_shared].mean(axis=0) / (outer[2][is_shared].mean(axis=0) + 1e-4)
    return [cv2.blendLinear(near, far, weight, 1 - weight) for near, far in zip(inner, outer, strict=True)]


def _select_cells(surface: Surface, uv: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The frame positions of the visible cells whose `uv` is within `bounds`."""
    return surface.locate_cells(((uv > bounds[0]) & (uv < bounds[1])).all(axis=2) & (surface.visibility > -2))


def estimate_layers(
    rgb: np.ndarray, surface: Surface, tracker: TemplateTracker, bounds: np.ndarray, is_still: bool
) -> SurfaceLayers:
    """For the cloth whose uv is between the two rows of `bounds`, which include the print."""
    overhang = np.abs(bounds - 0.5).max() - 0.5
    maps = estimate_crop_maps(rgb, surface, tracker, overhang > 0, is_still)
    points, outer = _select_cells(surface, surface.map_uv, INNER_BOUNDS), None
    if overhang > MAX_ERASE_MARGIN:
        outer = _Surroundings.estimate_from_print(rgb, surface, tracker, bounds, is_still)
        points = np.vstack([points, _select_cells(outer.surface, outer.print_uv, bounds)])
    window = surface.compute_window(points.astype(np.float32))
    photo, to_frame = rgb[window], make_translation(window[1].start, window[0].start)
    size = photo.shape[1], len(photo)

    cloth, light = (
        to_uint8(cv2.merge([maps.cloth, 255 * maps.erased]), 1),
        to_uint8(maps.light, FIXED_POINT_SCALE),
    )
    cloth, light, visibility = surface.resample_maps([cloth, light, maps.visibility], to_frame, size)
    cloth, erased = cv2.cvtColor(cloth, cv2.COLOR_RGBA2RGB), cv2.extractChannel(cloth, 3)
    if is_still:
        is_bare = surface.resample_maps([maps.bare], to_frame, size)[0] > 0.5
        cloth = add_grain(cloth, photo, is_bare, max(0.7, surface.crop.side / 150))
    uv = surface.resample_uv(to_frame, size)
    if outer:
        flat_uv = replace(surface, offset=0 * surface.offset, fine_offset=None).resample_uv(to_frame, size)
        inner = [uv, visibility, light / np.float32(FIXED_POINT_SCALE)]
        uv, visibility, light = _blend_layers(
            inner, outer.resample_layers(rgb, maps, to_frame, size), flat_uv
        )
        light = to_uint8(light, FIXED_POINT_SCALE)
    visible, plain = to_uint8(visibility + 1.5, 255 / 3), blend_images(photo, cloth, erased)
    return SurfaceLayers(window, uv, visible, light, plain, erased, surface.crop.extent, surface.blur)
