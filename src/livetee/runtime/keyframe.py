"""Reuses one frame's drawing for as long as the print only moves and bends, which needs no network."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from livetee.geometry.crop import CORNERS, Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, Surface
from livetee.geometry.transforms import invert_matrix, make_scaling, make_translation, transform_points
from livetee.media.designs import Window
from livetee.runtime.region_flow import Motion, RegionFlow
from livetee.runtime.temporal_filter import DrawnRegion

MAX_USES, MAX_PAUSE = 30, 7  # frames
MAP_STEP = 16  # frame pixels between the positions at which the motion is evaluated
RIM_SIZE = 5  # pixels: the kernel that widens the drawing, so that no edge of the old print shows
MIN_OPACITY = 8  # of 255, for a pixel to be part of the drawing
MIN_WARPED_ALPHA = 250  # below it, a warped pixel may include the black beyond the drawing
MAX_OVERSAMPLING = 2  # of the drawing, which bilinear resampling would otherwise blur
MAX_OVERSAMPLED_PIXELS = 2**20  # resampling a larger image is limited by cache misses


class Keyframe:
    def __init__(
        self,
        rgb: np.ndarray,
        result: np.ndarray,
        surface: Surface,
        window: Window,
        mask: np.ndarray,
        max_uses: int,
    ) -> None:
        """`result` is the frame `rgb` with a design on `surface`, within the uint8 `mask` over `window`."""
        self._surface, self._mask, self._pixels = surface, mask, result[window].copy()
        self._origin = np.array([window[1].start, window[0].start])
        self._oversampling = float(np.clip(np.sqrt(MAX_OVERSAMPLED_PIXELS / mask.size), 1, MAX_OVERSAMPLING))
        contours, _ = cv2.findContours(
            (mask[::4, ::4] > 32).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        # The hidden parts of the print are watched too, since they may come into view.
        corners = transform_points((surface.next_crop or surface.crop).matrix, CORNERS)
        drawn = np.vstack([corners, *(4 * contour.reshape(-1, 2) + self._origin for contour in contours)])
        self._flow = RegionFlow(rgb, drawn)
        self.remaining_uses = max_uses
        self.motion: Motion | None = None  # of the last frame that `follow_surface` accepted

    @cached_property
    def _overlay(self) -> np.ndarray:
        """Enlarged RGBA. Alpha is 0 or 255: on the rim, the drawing equals the frame, so no edge shows."""
        rgba = cv2.cvtColor(self._pixels, cv2.COLOR_RGB2RGBA)
        is_drawn = cv2.threshold(self._mask, MIN_OPACITY, 255, cv2.THRESH_BINARY)[1]
        cv2.insertChannel(cv2.dilate(is_drawn, np.ones((RIM_SIZE,) * 2, np.uint8)), rgba, 3)
        return cv2.resize(
            rgba, None, fx=self._oversampling, fy=self._oversampling, interpolation=cv2.INTER_CUBIC
        )

    def follow_surface(self, rgb: np.ndarray, velocity: np.ndarray) -> Surface | None:
        """The surface in `rgb`, or None if it must be drawn again. `velocity` is the expected shift."""
        self.remaining_uses -= 1
        last = invert_matrix(self.motion.affine) if self.motion else np.eye(3)
        self.motion = motion = self._flow.estimate_motion(rgb, make_translation(*velocity) @ last)
        if motion is None:
            return None
        surface, to_frame = self._surface, invert_matrix(motion.affine)
        crop = Crop(to_frame @ surface.crop.matrix)
        positions = motion.compute_map(crop.to_frame(MAP_SIZE), (MAP_SIZE, MAP_SIZE))
        shift = cv2.transform(positions, invert_matrix(surface.crop.matrix)[:2]) - make_uv_grid(MAP_SIZE)
        best_crop = surface.next_crop and Crop(to_frame @ surface.next_crop.matrix)
        return replace(
            surface, crop=crop, offset=surface.offset + shift, fine_offset=None, best_crop=best_crop
        )

    def draw_overlay(self, frame: np.ndarray) -> tuple[Window, np.ndarray]:
        """Draws on `frame` in place, after `follow_surface`. Returns a window and the uint8 mask over it."""
        assert self.motion
        corners = transform_points(
            invert_matrix(self.motion.affine), self._origin + CORNERS * self._mask.shape[::-1]
        )
        reach = np.abs(self.motion.residual).max()
        low = (corners.min(axis=0) - reach).astype(int).clip(0, np.array(frame.shape[1::-1]) - 1)
        size = (corners.max(axis=0) + reach + 1).astype(int).clip(low + 1, frame.shape[1::-1]) - low
        window = np.s_[low[1] : low[1] + size[1], low[0] : low[0] + size[0]]
        # cv2.resize is linear only between the centers of its cells, so there is one more on each side.
        cell_counts = -(-size // MAP_STEP) + 1
        to_frame = make_translation(*low - MAP_STEP // 2) @ make_scaling(MAP_STEP, MAP_STEP)
        coarse = self.motion.compute_map(to_frame, tuple(cell_counts)) - self._origin.astype(np.float32)
        coarse = cv2.transform(coarse, make_scaling(self._oversampling, self._oversampling)[:2])
        x, y = (
            cv2.resize(axis, tuple(cell_counts * MAP_STEP))[MAP_STEP // 2 :, MAP_STEP // 2 :][
                : size[1], : size[0]
            ]
            for axis in cv2.split(coarse)
        )
        overlay = cv2.remap(self._overlay, x, y, cv2.INTER_LINEAR)
        mask = cv2.threshold(cv2.extractChannel(overlay, 3), MIN_WARPED_ALPHA, 255, cv2.THRESH_BINARY)[1]
        drawn = cv2.cvtColor(overlay, cv2.COLOR_RGBA2RGB)
        cv2.copyTo(cv2.convertScaleAbs(drawn, drawn, self.motion.gain), mask, frame[window])
        return window, mask


class KeyframeCache:
    """The keyframe of each surface in a stream. It pauses while the scene changes too fast for them."""

    max_uses = MAX_USES

    def __init__(self) -> None:
        self._keyframes: dict[
            int, tuple[Surface, Keyframe]
        ] = {}  # by the id of the surface, which it keeps alive
        self._pause, self._pause_length, self._drawn_count = 0, 0, 0

    @property
    def is_reusing(self) -> bool:
        """Whether the last keyframe served another frame, so that the next one probably will."""
        return bool(self.max_uses) and not (self._pause or self._pause_length)

    def clear_age(self) -> None:
        """For when a print is lost: the next one starts a new track."""
        self._drawn_count = 0

    def pause_reuse(self) -> None:
        """For when the design changes, as it does with each frame of an animation."""
        self._keyframes, self._pause = {}, 1

    def follow_surface(self, rgb: np.ndarray, previous: Surface, velocity: np.ndarray) -> Surface | None:
        """`previous` in this frame, if its drawing can be reused."""
        _, keyframe = self._keyframes.pop(id(previous), (None, None))
        if keyframe is None or keyframe.remaining_uses == 0:
            return None
        is_new, surface = keyframe.motion is None, keyframe.follow_surface(rgb, velocity)
        if surface:
            self._keyframes[id(surface)], self._pause_length = (surface, keyframe), 0
        elif is_new:
            self._pause = self._pause_length
            self._pause_length = min(2 * self._pause_length + 1, MAX_PAUSE)
        return surface

    def draw_surfaces(
        self,
        rgb: np.ndarray,
        frame: np.ndarray,
        surfaces: list[Surface],
        draw: Callable[[Surface], DrawnRegion],
    ) -> list[DrawnRegion]:
        """Draws on `frame`, a copy of `rgb`: from a keyframe if there is one, or else with `draw`."""
        regions, keyframes = [], {}
        for surface in reversed(surfaces):
            _, keyframe = self._keyframes.get(id(surface), (None, None))
            regions.append(keyframe.draw_overlay(frame) if keyframe else draw(surface))
            if self.max_uses and not (keyframe or self._pause):
                # A new track converges over its first frames, so their drawings expire sooner.
                keyframe = Keyframe(
                    rgb, frame, surface, *regions[-1], min(self._drawn_count + 1, self.max_uses)
                )
            if keyframe:
                keyframes[id(surface)] = surface, keyframe
        self._keyframes, self._pause, self._drawn_count = (
            keyframes,
            max(self._pause - 1, 0),
            self._drawn_count + 1,
        )
        return regions
