"""Tracking state and rendering for a video."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from livetee.geometry.surface import Surface
from livetee.geometry.texture import Texture
from livetee.media.designs import Playback
from livetee.runtime.design import Design, DesignSource
from livetee.runtime.detection import View, list_fine_views
from livetee.runtime.keyframe import KeyframeCache
from livetee.runtime.renderer import Renderer
from livetee.runtime.temporal_filter import DrawnRegion, TemporalFilter
from livetee.runtime.tracker import suppress_duplicates
from livetee.runtime.validation import Box, validate_box, validate_frame

KEYPOINT_SEARCH_INTERVAL = 7  # frames; coprime with the number of fine views, so that all are visited
# For a tracker whose search is slow: the side of the view that each frame searches, or 0 for none.
FINE_VIEW = -1
SEARCH_SCHEDULE = (160, 0, 320, 0, 160, 0, 80, 0, 160, 0, 320, 0, 160, 0, 640, 0, FINE_VIEW, 0)
RECOVERY_FRAMES = 30  # after a loss, in which the free frames search at the print's last size
FRAME_SECONDS = 1 / 30
MAX_STATIC_SPEED = 2  # pixels per frame, above which no part of a print is static


class Stream:
    """Tracks prints from frame to frame, which avoids most detection passes."""

    def __init__(
        self,
        renderer: Renderer,
        load_design: Callable[[DesignSource], Design],
        design: DesignSource,
        box: Box | None,
    ) -> None:
        self.surfaces: list[Surface] = []  # in the last frame
        self.tracker, self._renderer, self._load_design = renderer.tracker, renderer, load_design
        self._frame_count, self._seconds = 0, -FRAME_SECONDS
        self._box = None if box is None else validate_box(box)
        self._playback: Playback | None = None
        self._last_side, self._last_found_index = 0.0, -RECOVERY_FRAMES
        self._velocities: dict[int, np.ndarray] = {}  # pixels per frame, by the id of the surface
        # Of the last print. None before the first, and after one in color is lost.
        self._is_monochrome: bool | None = None
        self.design = load_design(design)
        self._reset_design()

    def switch(self, design: DesignSource) -> None:
        """Shows another design from the next frame on."""
        previous_design, self.design = self.design, self._load_design(design)
        if self.design is not previous_design:
            self._reset_design()

    def close(self) -> None:
        """Closes an animated design's file."""
        if self._playback:
            self._playback.close()

    def _reset_design(self) -> None:
        self.close()
        file = self.design.file
        self._playback = Playback(file) if file and self.design.animated else None
        self._displayed_design, self._pixels = self.design, np.empty(0)
        self._temporal_filter: TemporalFilter | None = None
        self._keyframes = KeyframeCache()

    def _advance_animation(self, playback: Playback) -> None:
        if (pixels := playback.get_frame_at(self._seconds)) is not self._pixels:
            self._displayed_design = replace(
                self.design, texture=Texture(pixels[self.design.window], self.design.texture.aspect)
            )
            self._pixels, self._temporal_filter = pixels, None
            self._keyframes.pause_reuse()

    def _list_likely_views(self, rgb: np.ndarray) -> list[View]:
        """The whole views by fit to the print's last size, then one fine view in round-robin order."""
        side_fraction, fine_views = self._last_side / max(rgb.shape) or 0.3, list_fine_views(rgb)
        views = sorted(self.tracker.whole_views, key=lambda view: view.compute_scale_mismatch(side_fraction))
        if self.tracker.is_search_slow and not self.surfaces:
            return self._schedule_view(views[0], fine_views)
        views += [fine_views[self._frame_count % len(fine_views)]] if fine_views else []
        return [replace(view, allows_keypoints=self._allows_keypoints()) for view in views]

    def _schedule_view(self, likely_view: View, fine_views: list[View]) -> list[View]:
        """At most one view for a frame without a print. The costlier a view is, the more seldom it comes."""
        cycle, step = divmod(self._frame_count, len(SEARCH_SCHEDULE))
        if step % 2 and self._frame_count < self._last_found_index + RECOVERY_FRAMES:
            return [likely_view]
        if SEARCH_SCHEDULE[step] == FINE_VIEW:
            return [fine_views[cycle % len(fine_views)]] if fine_views else []
        return [view for view in self.tracker.whole_views if view.side == SEARCH_SCHEDULE[step]]

    def _allows_keypoints(self) -> bool:
        """Always after a monochrome print, never beside one in color, and otherwise at intervals."""
        return (
            self._frame_count % KEYPOINT_SEARCH_INTERVAL == 0
            if self._is_monochrome is None
            else self._is_monochrome
        )

    def _search_additional_prints(
        self, rgb: np.ndarray, surfaces: list[Surface], views: Sequence[View], index: int
    ) -> list[Surface]:
        view = replace(
            views[index % len(views)],
            mirrored=surfaces[0].crop.is_mirrored,
            allows_keypoints=self._allows_keypoints(),
        )
        return self.tracker.detect_in_views(rgb, surfaces, [view], 1, is_video=True)

    def _follow_surfaces(self, rgb: np.ndarray) -> list[Surface]:
        surfaces, velocities = [], {}
        for previous in self.surfaces:
            velocity = self._velocities.get(id(previous), np.zeros(2))
            is_same_size = previous.frame_size == rgb.shape[1::-1]
            surface = self._keyframes.follow_surface(rgb, previous, velocity) if is_same_size else None
            if surface := surface or self.tracker.follow_surface(
                rgb, previous.translate_by(velocity), self._keyframes.is_reusing
            ):
                start, end = ((each.next_crop or each.crop).center_point for each in (previous, surface))
                surfaces.append(surface)
                velocities[id(surface)] = end - start
        if len(surfaces) < len(self.surfaces):
            self._keyframes.clear_age()
        self._velocities = velocities
        return suppress_duplicates(surfaces)

    def _update_surfaces(self, rgb: np.ndarray) -> list[Surface]:
        tracker = self.tracker
        surfaces = self._follow_surfaces(rgb)
        if self._box:
            return surfaces or tracker.search_box(rgb, self._box)
        if not self._frame_count:
            return tracker.search_frame(rgb)
        interval = tracker.search_interval
        expected_count = max(1, len(self.surfaces))
        if len(surfaces) < expected_count:
            for view in self._list_likely_views(rgb):
                surfaces = tracker.detect_in_views(
                    rgb, surfaces, [view], expected_count - len(surfaces), is_video=True
                )
                if len(surfaces) >= expected_count:
                    break
        elif self._frame_count % interval == 0:  # one view per frame, to bound the latency
            surfaces = self._search_additional_prints(
                rgb, surfaces, tracker.whole_views, self._frame_count // interval
            )
        elif self._frame_count % interval == interval // 2 and (fine_views := list_fine_views(rgb)):
            surfaces = self._search_additional_prints(
                rgb, surfaces, fine_views, self._frame_count // interval
            )
        return surfaces

    def track_frame(self, rgb: np.ndarray) -> list[Surface]:
        """Advances `surfaces` to this frame, and draws nothing."""
        self.surfaces = self._update_surfaces(rgb)
        if self.surfaces:
            self._is_monochrome = self.surfaces[0].colorized is not None
            self._last_found_index = self._frame_count
        elif not self._is_monochrome:
            self._is_monochrome = None
        self._frame_count += 1
        self._last_side = max((surface.crop.side for surface in self.surfaces), default=self._last_side)
        return self.surfaces

    def __call__(self, rgb: np.ndarray, seconds: float | None = None) -> np.ndarray:
        """`seconds` is the frame's time, for an animated design. By default there are 30 frames a second."""
        rgb = validate_frame(rgb)
        self._seconds = self._seconds + FRAME_SECONDS if seconds is None else seconds
        if self._playback and self.surfaces:  # before tracking, which may rely on the last drawing
            self._advance_animation(self._playback)
        frame = rgb.copy()
        if not self.track_frame(rgb):
            self._temporal_filter = None
            return frame
        if self._playback:
            self._advance_animation(self._playback)

        def draw_surface(surface: Surface) -> DrawnRegion:
            surface = replace(surface, is_keyframe=self._keyframes.is_reusing)
            return self._renderer.draw_design(frame, surface, self._displayed_design, is_still=False)

        drawn_regions = self._keyframes.draw_surfaces(rgb, frame, self.surfaces, draw_surface)
        if min((np.hypot(*velocity) for velocity in self._velocities.values()), default=0) > MAX_STATIC_SPEED:
            self._temporal_filter = None
            return frame
        if self._temporal_filter is None or self._temporal_filter.shape != rgb.shape:
            self._temporal_filter = TemporalFilter(rgb)
        self._temporal_filter(rgb, frame, drawn_regions, self._last_side)
        return frame
