"""The upright, square view of a print that is the input of the uv network."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from livetee.geometry.transforms import (
    downsample_image,
    invert_matrix,
    make_scaling,
    make_translation,
    solve_least_squares,
    transform_points,
    warp_image,
)

MARGIN = 0.2  # a crop spans -MARGIN to 1 + MARGIN in u and v
SPAN = 1 + 2 * MARGIN
CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


@cache
def make_uv_grid(size: int) -> np.ndarray:
    """(size, size, 2) float32: the uv of each crop pixel for a flat print and an exact crop."""
    steps = (np.arange(size, dtype=np.float32) + 0.5) / size * SPAN - MARGIN
    return np.dstack(np.meshgrid(steps, steps))


@dataclass(frozen=True)
class Crop:
    matrix: np.ndarray  # 3x3 affine: uv to frame pixels

    @classmethod
    def fit_to_points(cls, uv: np.ndarray, xy: np.ndarray) -> "Crop":
        """The least-squares crop that maps (n, 2) `uv` to the (n, 2) frame positions `xy`."""
        solution = solve_least_squares(np.column_stack([uv, np.ones(len(uv))]), xy)
        return cls(np.vstack([solution.T, [0, 0, 1]]))

    @classmethod
    def from_box(cls, x: float, y: float, width: float, height: float) -> "Crop":
        return cls(np.array([[width, 0, x - 0.5], [0, height, y - 0.5], [0, 0, 1]], float))

    def list_orientations(self) -> list["Crop"]:
        """The eight crops of the same area: four rotations by 90 degrees, each also mirrored."""
        quarter_rotation, mirror = (
            np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1]]),
            np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]]),
        )
        rotations = [np.linalg.matrix_power(quarter_rotation, count) for count in range(4)]
        return [Crop(self.matrix @ rotation @ flip) for rotation in rotations for flip in (np.eye(3), mirror)]

    @property
    def center_point(self) -> np.ndarray:
        return self.matrix[:2] @ [0.5, 0.5, 1]

    @cached_property
    def extent(self) -> np.ndarray:
        """The print's width and height in frame pixels."""
        return np.hypot(*self.matrix[:2, :2])

    @cached_property
    def side(self) -> float:
        """The side of a square with the print's area, in frame pixels."""
        return abs(cv2.determinant(self.matrix)) ** 0.5

    @property
    def is_mirrored(self) -> bool:
        return cv2.determinant(self.matrix) < 0

    def compute_corner_distance(self, other: "Crop") -> float:
        """The largest displacement in u or v between corresponding corners of the two prints."""
        return float(
            np.abs(transform_points(invert_matrix(self.matrix) @ other.matrix, CORNERS) - CORNERS).max()
        )

    def to_frame(self, size: int) -> np.ndarray:
        """The 3x3 matrix from the pixels of a `size` x `size` crop to frame pixels."""
        step = SPAN / size
        return self.matrix @ np.array([[step, 0, step / 2 - MARGIN], [0, step, step / 2 - MARGIN], [0, 0, 1]])

    def extract_pixels(self, rgb: np.ndarray, size: int) -> np.ndarray:
        """The (size, size, C) crop of the (H, W, C) `rgb`; black outside the frame."""
        to_frame = self.to_frame(size)
        # Downsample before warping to prevent aliasing.
        factor = 2 ** math.ceil(math.log2(self.side * SPAN / size / 1.8 + 1e-9))
        if factor > 1:
            left, top, width, height = cv2.boundingRect(
                transform_points(to_frame, CORNERS * (size + 1) - 1).astype(np.float32)
            )
            region = rgb[
                max(top, 0) : max(top + height + 2 * factor, 0),
                max(left, 0) : max(left + width + 2 * factor, 0),
            ]
            if min(region.shape[:2]) >= factor:
                rows, columns = len(region) // factor, region.shape[1] // factor
                rgb = downsample_image(region[: rows * factor, : columns * factor], (columns, rows))
                to_frame = (
                    make_scaling(1 / factor, 1 / factor)
                    @ make_translation(-max(left, 0), -max(top, 0))
                    @ to_frame
                )
        return warp_image(rgb, to_frame, (size, size), cv2.BORDER_CONSTANT)
