"""The position of a design relative to the print that it replaces."""

import math
from dataclasses import dataclass

import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import CORNERS
from livetee.geometry.transforms import (
    center_transform,
    invert_matrix,
    make_rotation,
    make_translation,
    transform_points,
)

MIN_SCALE, MAX_SCALE, MAX_OFFSET = 0.05, 8, 4


@dataclass(frozen=True)
class Placement:
    """By default, the design is centered in the print's rectangle, as large as fits."""

    scale: float = 1
    offset: tuple[float, float] = (0, 0)  # right and down, in the print's width and height
    rotation: float = 0  # degrees, clockwise

    def __post_init__(self) -> None:
        if not MIN_SCALE <= self.scale <= MAX_SCALE:
            raise LiveteeError(f"scale is {self.scale:g}; it must be from {MIN_SCALE:g} to {MAX_SCALE}")
        if np.shape(self.offset) != (2,) or not np.abs(self.offset).max() <= MAX_OFFSET:
            raise LiveteeError(
                f"offset is {self.offset}; it must be two numbers from -{MAX_OFFSET} to {MAX_OFFSET}, "
                "in the print's width and height"
            )
        if not math.isfinite(self.rotation):
            raise LiveteeError(f"rotation is {self.rotation}; it must be a finite number of degrees")
        object.__setattr__(self, "offset", tuple(map(float, self.offset)))

    def compute_matrix(self, aspect: float) -> np.ndarray:
        """3x3, from the uv of a print whose width over height is `aspect` to the design's uv."""
        square = np.diag([aspect, 1, 1])
        rotation = (
            invert_matrix(square)
            @ make_rotation(math.radians(self.rotation), self.scale, self.scale)
            @ square
        )
        return invert_matrix(make_translation(*self.offset) @ center_transform(rotation))

    def compute_bounds(self, aspect: float) -> np.ndarray:
        """(2, 2): the smallest and the largest print uv that the design or the print covers."""
        corners = np.vstack([CORNERS, transform_points(invert_matrix(self.compute_matrix(aspect)), CORNERS)])
        return np.array([corners.min(axis=0), corners.max(axis=0)])
