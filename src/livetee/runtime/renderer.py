"""Draws designs on the surfaces that a tracker found."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from livetee.geometry.placement import Placement
from livetee.geometry.surface import Surface, clip_values, compute_coverage, compute_edge_distance
from livetee.geometry.texture import Texture
from livetee.media.designs import Window
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY
from livetee.runtime.compositing import to_uint8
from livetee.runtime.design import Design
from livetee.runtime.finisher import KEYFRAME_PIXELS, PHOTO_PIXELS, VIDEO_PIXELS
from livetee.runtime.layer_estimation import estimate_layers
from livetee.runtime.monochrome import convert_to_tones, is_monochrome
from livetee.runtime.onnx_session import Network
from livetee.runtime.surface_layers import SurfaceLayers
from livetee.runtime.template_tracker import TemplateTracker
from livetee.runtime.tracker import PrintTracker


class Renderer:
    def __init__(self, tracker: PrintTracker, finisher: Network | None = None) -> None:
        """`finisher` is the general one, if the print has dedicated networks."""
        self.tracker, self._finisher = tracker, finisher

    @cached_property
    def _template_tracker(self) -> TemplateTracker:
        if isinstance(self.tracker, TemplateTracker):
            return self.tracker
        return TemplateTracker(self.tracker.texture.pixels, BUNDLED_TEMPLATE_DIRECTORY)

    def _run_finisher(
        self, frame: np.ndarray, surface: Surface, design: Design, is_still: bool
    ) -> np.ndarray:
        max_pixels = PHOTO_PIXELS if is_still else KEYFRAME_PIXELS if surface.is_keyframe else VIDEO_PIXELS
        return design.draw_on_frame(frame, surface, self.tracker.texture, max_pixels)

    def _erase_with_finisher(
        self, rgb: np.ndarray, surface: Surface, layers: SurfaceLayers, is_still: bool
    ) -> SurfaceLayers:
        """On its own print, a finisher finds the edges of occluders better than the template networks."""
        frame, mask = rgb.copy(), np.zeros(rgb.shape[:2], np.uint8)
        eraser = Design(Texture(np.zeros((1, 1, 4), np.uint8)), self._finisher)
        mask[surface.window] = self._run_finisher(frame, surface, eraser, is_still)
        erased, inside = (
            mask[layers.window],
            clip_values(compute_edge_distance(layers.uv, layers.extent) / 3 - 1),
        )
        visible = cv2.max(erased, to_uint8(layers.matte * (1 - inside), 255))
        return replace(layers, visible=visible, plain=frame[layers.window], erased=erased)

    def compute_layers(
        self, rgb: np.ndarray, surface: Surface, placement: Placement, is_still: bool
    ) -> SurfaceLayers:
        """Over the print, and over the cloth that a design at `placement` covers."""
        tracker = self._template_tracker
        bounds = placement.compute_bounds(tracker.texture.aspect)
        if surface.appearance is not None:
            return estimate_layers(rgb, surface, tracker, bounds, is_still)
        layers = estimate_layers(
            rgb, tracker.estimate_appearance(rgb, surface, is_still), tracker, bounds, is_still
        )
        return self._erase_with_finisher(rgb, surface, layers, is_still)

    def draw_design(
        self, frame: np.ndarray, surface: Surface, design: Design, is_still: bool
    ) -> tuple[Window, np.ndarray]:
        """Draws on `frame` in place. Returns a window, and the uint8 mask of the changed pixels in it."""
        if design.placement == Placement() and (self._finisher or design.finisher or design.unet):
            return surface.window, self._run_finisher(frame, surface, design, is_still)
        layers = self.compute_layers(frame, surface, design.placement, is_still)
        to_design = design.placement.compute_matrix(self.tracker.texture.aspect)
        result, mask = layers.composite_design(design.texture, to_design)
        if (
            self.tracker.lacks_color(surface) and is_monochrome(frame[::4, ::4])
        ) or surface.colorized is not None:
            result = convert_to_tones(result, frame[layers.window])
        cv2.copyTo(result, mask, frame[layers.window])
        return layers.window, mask

    def estimate_mask(self, rgb: np.ndarray, surface: Surface) -> np.ndarray:
        """The uint8 mask of the visible print over `surface.window`, at full resolution."""
        if self._finisher:
            return self._run_finisher(rgb.copy(), surface, Design(self.tracker.texture, self._finisher), True)
        layers, mask = self.compute_layers(rgb, surface, Placement(), True), np.zeros(rgb.shape[:2], np.uint8)
        mask[layers.window] = to_uint8(layers.matte * compute_coverage(layers.uv, layers.extent), 255)
        return mask[surface.window].copy()
