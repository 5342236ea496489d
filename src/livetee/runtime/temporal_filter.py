"""Suppresses flicker in static regions.

Sensor noise moves uv by a few hundredths of a pixel, which a sharp design turns into visible flicker.
Averaging uv over time would lag, so the previous output is reused wherever there is no motion nearby.
"""

import cv2
import numpy as np

from livetee.geometry.transforms import downsample_image
from livetee.media.designs import Window

CELL_SIZE = 8  # pixels; their mean has an eighth of the noise
THRESHOLD = 3  # uint8 values by which a cell's mean may differ from when it was last drawn
MOTION_RADIUS = 0.12  # as a fraction of the print's side; motion is undetectable in a uniform patch

DrawnRegion = tuple[Window, np.ndarray]  # a window of the frame, and the uint8 mask over it


def _pool_to_cells(rgb: np.ndarray) -> np.ndarray:
    bottom_padding, right_padding = -len(rgb) % CELL_SIZE, -rgb.shape[1] % CELL_SIZE
    if bottom_padding or right_padding:
        rgb = cv2.copyMakeBorder(rgb, 0, bottom_padding, 0, right_padding, cv2.BORDER_REPLICATE)
    return downsample_image(rgb, (rgb.shape[1] // CELL_SIZE, len(rgb) // CELL_SIZE))


def _get_enclosing_cells(windows: list[Window]) -> tuple[Window, Window]:
    """The smallest window of cells that contains all `windows`, in cells and in pixels."""
    (top, bottom), (left, right) = (
        (min(span.start for span in spans) // CELL_SIZE, -(-max(span.stop for span in spans) // CELL_SIZE))
        for spans in zip(*windows, strict=True)
    )
    return np.s_[top:bottom, left:right], np.s_[
        top * CELL_SIZE : bottom * CELL_SIZE, left * CELL_SIZE : right * CELL_SIZE
    ]


class TemporalFilter:
    """For frames of one size and one design."""

    def __init__(self, rgb: np.ndarray) -> None:
        self.shape = rgb.shape
        self._reference_cells = np.zeros(
            (len(rgb) // CELL_SIZE + 1, rgb.shape[1] // CELL_SIZE + 1, 3), np.uint8
        )
        self._has_reference = np.zeros(self._reference_cells.shape[:2], np.uint8)
        self._previous_output, self._previous_mask = np.empty_like(rgb), np.zeros(rgb.shape[:2], np.uint8)
        self._is_reusable, self._previous_window = np.zeros_like(self._previous_mask), np.s_[:1, :1]

    def _detect_motion(self, rgb: np.ndarray, cell_window: Window, side: float) -> np.ndarray:
        """The uint8 mask of moving cells. The window jitters, so newly included cells count as static."""
        cells, reference, has_reference = (
            _pool_to_cells(rgb),
            self._reference_cells[cell_window],
            self._has_reference[cell_window].copy(),
        )
        unchanged: np.ndarray = cv2.inRange(cv2.absdiff(cells, reference), (0,) * 3, (THRESHOLD,) * 3)
        kernel_size = 2 * round(MOTION_RADIUS * side / CELL_SIZE + 0.5) + 1
        moved: np.ndarray = cv2.dilate(
            has_reference & ~unchanged, np.ones((kernel_size, kernel_size), np.uint8)
        )
        cv2.copyTo(cells, moved | ~has_reference, reference)
        self._has_reference[:], self._has_reference[cell_window] = 0, 255
        return moved

    def __call__(
        self, rgb: np.ndarray, frame: np.ndarray, drawn_regions: list[DrawnRegion], side: float
    ) -> None:
        """Filter `frame` in place. It is `rgb` with the design drawn on prints of at most `side` pixels."""
        cells, box = _get_enclosing_cells([window for window, _ in drawn_regions])
        static_cells, reuse_mask = ~self._detect_motion(rgb[box], cells, side), None
        if cv2.hasNonZero(static_cells):
            dilated_mask: np.ndarray = cv2.dilate(
                self._previous_mask[self._previous_window], np.ones((5, 5), np.uint8)
            )
            self._is_reusable[self._previous_window] |= dilated_mask
            is_reusable = self._is_reusable[box]
            reuse_mask = cv2.resize(
                static_cells, None, fx=CELL_SIZE, fy=CELL_SIZE, interpolation=cv2.INTER_NEAREST_EXACT
            )
            reuse_mask = reuse_mask[: len(is_reusable), : is_reusable.shape[1]] & is_reusable
            cv2.copyTo(self._previous_output[box], reuse_mask, frame[box])
        self._previous_mask[self._previous_window] = self._is_reusable[self._previous_window] = 0
        self._previous_output[box], self._previous_window = frame[box], box
        if reuse_mask is not None:
            self._is_reusable[box] = reuse_mask
        for window, mask in drawn_regions:
            self._previous_mask[window] |= mask
