"""The search for prints in a frame, common to all trackers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import Crop
from livetee.geometry.surface import MIN_SIDE, Surface
from livetee.geometry.texture import Texture
from livetee.runtime.detection import WHOLE_VIEWS, View, list_fine_views
from livetee.runtime.monochrome import is_monochrome
from livetee.runtime.validation import Box, validate_box

MAX_FAILURES = 12  # false candidates per search


class PrintTracker(ABC):
    """Finds one print, whose image is `texture`, in (H, W, 3) uint8 frames."""

    texture: Texture
    whole_views: Sequence[View] = WHOLE_VIEWS
    search_interval = 10  # frames between a stream's searches for additional prints
    is_search_slow = False  # if so, a stream without a print spreads the views over its frames
    conclusive_confidence = 0.0  # below it, other candidates at the same position are tried too

    @abstractmethod
    def detect_crops(self, rgb: np.ndarray, views: Sequence[View]) -> list[Crop]:
        """Candidates, from the most to the least likely."""

    @abstractmethod
    def fit_crop(self, rgb: np.ndarray, crop: Crop, is_video: bool = False) -> Surface | None:
        """The surface near `crop`, or None if the print is not there."""

    @abstractmethod
    def follow_surface(self, rgb: np.ndarray, previous: Surface, is_keyframe: bool = False) -> Surface | None:
        """The previous frame's surface in this frame, or None if it is lost. A keyframe is aligned finer."""

    @abstractmethod
    def refine_for_still_image(self, rgb: np.ndarray, surface: Surface) -> Surface:
        """The same surface at the highest accuracy."""

    @cached_property
    def _has_color(self) -> bool:
        return not is_monochrome(self.texture.get_resized_copy(256, 256)[..., :3])

    def lacks_color(self, surface: Surface) -> bool:
        """Whether a print in color appears in gray or sepia."""
        return self._has_color and surface.pixels is not None and is_monochrome(surface.pixels)

    def search_frame(self, rgb: np.ndarray) -> list[Surface]:
        """All prints in the frame, by descending confidence."""
        surfaces = self.detect_in_views(rgb, (), self.whole_views, MAX_FAILURES)
        return self.detect_in_views(rgb, surfaces, self.select_fine_views(rgb, surfaces), MAX_FAILURES)

    def select_fine_views(self, rgb: np.ndarray, known_surfaces: Sequence[Surface]) -> list[View]:
        """The views in which a photo is searched for small prints, other than `known_surfaces`."""
        return list_fine_views(rgb)

    def detect_in_views(
        self,
        rgb: np.ndarray,
        known_surfaces: Sequence[Surface],
        views: Sequence[View],
        max_failures: int,
        is_video: bool = False,
    ) -> list[Surface]:
        """`known_surfaces` and the new ones in `views`. Stops after `max_failures` false candidates."""
        surfaces = list(known_surfaces)
        for crop in self.detect_crops(rgb, views):
            covering = [surface for surface in surfaces if surface.contains_point(crop.center_point)]
            limit = 0 if is_video else self.conclusive_confidence
            if max_failures and all(surface.confidence < limit for surface in covering):
                surface = self.fit_crop(rgb, crop, is_video)
                surfaces += filter(None, [surface])
                max_failures -= surface is None or bool(covering)
        return suppress_duplicates(surfaces)

    def search_box(self, rgb: np.ndarray, box: Box) -> list[Surface]:
        """At most one surface: the print in `box`, in any of its eight orientations."""
        x, y, width, height = box = validate_box(box)
        on_frame = -width < x < rgb.shape[1] and -height < y < rgb.shape[0]
        if not (on_frame and min(width, height) >= MIN_SIDE and max(width, height) <= 8 * max(rgb.shape)):
            raise LiveteeError(
                f"the box must be on the {rgb.shape[1]}x{rgb.shape[0]} image, {MIN_SIDE} px or more a side "
                f"and at most {8 * max(rgb.shape)} px, not {x:g},{y:g},{width:g},{height:g}"
            )
        candidates = (self.fit_crop(rgb, crop) for crop in Crop.from_box(*box).list_orientations())
        return suppress_duplicates(list(filter(None, candidates)))[:1]


def suppress_duplicates(surfaces: Sequence[Surface]) -> list[Surface]:
    """Non-maximum suppression: sort by confidence and drop surfaces that overlap a better one by 30%."""
    unique: list[Surface] = []
    for surface in sorted(surfaces, key=lambda surface: -surface.confidence):
        if all(other.compute_overlap(surface.visible_points) < 0.3 for other in unique):
            unique.append(surface)
    return unique
