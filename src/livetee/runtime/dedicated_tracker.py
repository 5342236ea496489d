"""Tracks one print with networks that were trained on it alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from livetee.geometry.crop import Crop
from livetee.geometry.surface import Surface
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgb
from livetee.runtime.detection import View, detect_prints, list_fine_views
from livetee.runtime.detection_regions import select_region_views
from livetee.runtime.lucas_kanade import (
    DETECTION_PYRAMID,
    KEYFRAME_PYRAMID,
    PHOTO_PYRAMID,
    VIDEO_PYRAMID,
    refine_surface,
)
from livetee.runtime.monochrome import colorize_print, is_monochrome
from livetee.runtime.onnx_session import Network
from livetee.runtime.tracker import PrintTracker
from livetee.runtime.uv_estimation import estimate_surface, estimate_with_augmentation

MIN_CONFIDENCE = 0.5
COLORIZATION_PASSES = 2
MAX_PASSES = 3  # of the uv network, for one candidate
CROP_CONVERGENCE_THRESHOLD = 0.15  # in uv: the largest distance between a crop and the best-fitting one


class DedicatedTracker(PrintTracker):
    """`directory` contains print.png, locator.onnx and tracker.onnx."""

    def __init__(self, directory: Path) -> None:
        self.texture = Texture(read_rgb(directory / "print.png"))
        self.locator = Network(directory / "locator.onnx")
        self.uv_network = Network(directory / "tracker.onnx")

    def iterate_alignment(
        self, rgb: np.ndarray, crop: Crop, steps: tuple = DETECTION_PYRAMID, previous: Surface | None = None
    ) -> Surface | None:
        """The surface near `crop` at any confidence. The uv network runs until the crop converges."""
        for _ in range(MAX_PASSES):
            surface = estimate_surface(self.uv_network, rgb, crop)
            if surface.next_crop is None:
                return None
            if crop.compute_corner_distance(surface.next_crop) < CROP_CONVERGENCE_THRESHOLD:
                break
            crop = surface.next_crop
        surface = refine_surface(surface, rgb, self.texture, steps, previous)
        return surface if len(surface.visible_points) else None

    def _track_crop(
        self, rgb: np.ndarray, crop: Crop, steps: tuple = DETECTION_PYRAMID, previous: Surface | None = None
    ) -> Surface | None:
        """Like `iterate_alignment`, but colorizes monochrome frames and returns None below MIN_CONFIDENCE."""
        surface = self.iterate_alignment(rgb, crop, steps, previous)
        if surface and surface.confidence > MIN_CONFIDENCE / 2 and self.lacks_color(surface):
            for _ in range(1 if previous else COLORIZATION_PASSES):
                colorized = colorize_print(rgb, surface, self.texture)
                if not (
                    surface := self.iterate_alignment(
                        colorized, surface.next_crop or surface.crop, steps, previous
                    )
                ):
                    return None
            surface = replace(surface, colorized=colorized[surface.window].copy())
        return surface if surface and surface.confidence >= MIN_CONFIDENCE else None

    def detect_crops(self, rgb: np.ndarray, views: Sequence[View]) -> list[Crop]:
        return detect_prints(self.locator, rgb, self.texture, views)

    def select_fine_views(self, rgb: np.ndarray, known_surfaces: Sequence[Surface]) -> list[View]:
        """The locator does not respond in a monochrome photo, so keypoints are matched in all its tiles."""
        views = list_fine_views(rgb)
        if not views or is_monochrome(rgb[::4, ::4]):
            return views
        return select_region_views(self.locator, rgb, views, known_surfaces)

    def fit_crop(self, rgb: np.ndarray, crop: Crop, is_video: bool = False) -> Surface | None:
        return self._track_crop(rgb, crop, VIDEO_PYRAMID * 2 if is_video else DETECTION_PYRAMID)

    def follow_surface(self, rgb: np.ndarray, previous: Surface, is_keyframe: bool = False) -> Surface | None:
        steps = KEYFRAME_PYRAMID if is_keyframe else VIDEO_PYRAMID
        return self._track_crop(rgb, previous.next_crop or previous.crop, steps, previous)

    def refine_for_still_image(self, rgb: np.ndarray, surface: Surface) -> Surface:
        """Refine `surface` with five jittered crops and a 640 px alignment pyramid."""
        if is_colorized := surface.colorized is not None:
            rgb = colorize_print(rgb, surface, self.texture)
        averaged = estimate_with_augmentation(self.uv_network, rgb, surface.next_crop or surface.crop)
        refined = refine_surface(averaged, rgb, self.texture, PHOTO_PYRAMID)
        if not refined.next_crop:
            return surface
        colorized = rgb[refined.window].copy() if is_colorized else None
        return replace(refined, confidence=surface.confidence, colorized=colorized)
