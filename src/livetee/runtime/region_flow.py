"""Follows a region of one frame into later frames, and verifies that it has only moved and bent."""

from dataclasses import dataclass

import cv2
import numpy as np

from livetee.geometry.crop import MARGIN, SPAN, Crop
from livetee.geometry.transforms import invert_matrix, make_scaling, transform_points

SIZE, GRID_SIZE, WINDOW_SIZE = 160, 10, 13  # the crop's side, tracked points along it, and each one's window
PADDING = 0.06  # of the region, on each side
FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
MIN_EIGENVALUE = 2e-3  # of a window's gradients, at which its point has half weight
MAX_DISTORTION = 0.06  # of scale and shear, beyond which the drawing would be visibly resampled
# A cell has changed if it differs by this many levels plus this fraction of the contrast around it.
CELL_TOLERANCE, CONTRAST_TOLERANCE, MAX_CHANGED_CELLS = 10, 0.15, 6
MAX_SHADING_CHANGE = 4  # levels, over a tenth of the crop
MAX_GAIN_CHANGE = 0.08
CELL_COUNTS = (SIZE // 2, SIZE // 2)

_TO_CROP = make_scaling(SIZE / GRID_SIZE, SIZE / GRID_SIZE)
_GRID = transform_points(_TO_CROP, np.indices((GRID_SIZE,) * 2)[::-1].reshape(2, -1).T).astype(np.float32)
_TERMS = np.column_stack([_GRID, np.ones(len(_GRID))])
_PIXELS = np.indices((SIZE, SIZE), np.float32)[::-1].transpose(1, 2, 0).copy()


@dataclass(frozen=True)
class Motion:
    """From the pixels of a frame to those of the reference frame."""

    affine: np.ndarray  # 3x3
    residual: np.ndarray  # (GRID_SIZE, GRID_SIZE, 2) float32: reference pixels to add
    to_grid: np.ndarray  # 3x3, from the frame's pixels to the cells of `residual`
    gain: float  # the frame's brightness over the reference's

    def compute_map(self, to_frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(h, w, 2) float32 reference positions of an image of `size`, whose pixels `to_frame` maps."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        residual = cv2.warpAffine(
            self.residual, (self.to_grid @ to_frame)[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        xy = np.empty((size[1], size[0], 2), np.float32)
        xy[..., 0], xy[..., 1] = np.arange(size[0]), np.arange(size[1])[:, None]
        return cv2.transform(xy, (self.affine @ to_frame)[:2]) + residual


def _extract_channels(rgb: np.ndarray, crop: Crop) -> tuple[np.ndarray, np.ndarray]:
    """The crop's gray level, and its red chroma, which tells skin from cloth of the same brightness."""
    gray, chroma, _ = cv2.split(cv2.cvtColor(crop.extract_pixels(rgb, SIZE), cv2.COLOR_RGB2YCrCb))
    return cv2.GaussianBlur(gray, (3, 3), 0.8), cv2.GaussianBlur(chroma, (3, 3), 0.8)


def _fit_flow(flow: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 3x3 affine part of the (n, 2) `flow` at the grid's points, and the rest as a map."""
    weighted = _TERMS.T * weight
    solution = invert_matrix(weighted @ _TERMS + 1e-6 * np.eye(3)) @ (weighted @ flow)
    sums = np.column_stack([flow - _TERMS @ solution, np.ones(len(flow))]) * weight[:, None]
    sums = sums.reshape(GRID_SIZE, GRID_SIZE, 3).astype(np.float32)
    sums += 0.3 * cv2.GaussianBlur(sums, (5, 5), 1)
    return np.eye(3) + np.vstack([solution.T, np.zeros(3)]), sums[..., :2] / (sums[..., 2:] + 0.02)


class RegionFlow:
    def __init__(self, rgb: np.ndarray, outline: np.ndarray) -> None:
        """The region is the convex hull of the (n, 2) positions `outline` in the reference frame `rgb`."""
        low, extent = outline.min(axis=0), np.ptp(outline, axis=0) + 1
        span = extent * (1 + 2 * PADDING)
        self._crop = Crop.from_box(*(low - PADDING * extent + span * MARGIN / SPAN), *span / SPAN)
        self._to_reference, (self._gray, chroma) = (
            self._crop.to_frame(SIZE),
            _extract_channels(rgb, self._crop),
        )
        hull = cv2.convexHull(
            transform_points(invert_matrix(self._to_reference), outline).round().astype(np.int32)
        )
        mask = np.zeros((SIZE, SIZE), np.uint8)
        cv2.fillConvexPoly(mask, hull, (255,))
        self._is_tracked = cv2.resize(mask, (GRID_SIZE,) * 2, interpolation=cv2.INTER_AREA).ravel() > 150
        contrast = cv2.morphologyEx(self._gray, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        tolerance = cv2.convertScaleAbs(contrast, alpha=CONTRAST_TOLERANCE, beta=CELL_TOLERANCE)
        self._layers = cv2.merge([self._gray, chroma, tolerance, mask])

    def _compare_crop(self, gray: np.ndarray, chroma: np.ndarray, positions: np.ndarray) -> float | None:
        """The gain by which a crop equals the reference at the (SIZE, SIZE, 2) `positions`, or None."""
        warped = cv2.remap(self._layers, positions, None, cv2.INTER_LINEAR)
        expected, expected_chroma, tolerance, mask = cv2.split(cv2.resize(warped, CELL_COUNTS))
        gray, chroma = (cv2.resize(image, CELL_COUNTS) for image in (gray, chroma))
        mask = cv2.threshold(mask, 254, 255, cv2.THRESH_BINARY)[1]
        gain = (cv2.mean(gray, mask)[0] + 1) / (cv2.mean(expected, mask)[0] + 1)
        difference = (gray - np.float32(gain) * expected) * (mask > 0)
        error = cv2.max(cv2.convertScaleAbs(difference), cv2.absdiff(chroma, expected_chroma) & mask)
        shading = cv2.resize(difference, (GRID_SIZE,) * 2, interpolation=cv2.INTER_AREA)
        has_changed = (
            np.count_nonzero(error > tolerance) > MAX_CHANGED_CELLS
            or np.abs(shading).max() > MAX_SHADING_CHANGE
        )
        return None if has_changed or abs(gain - 1) > MAX_GAIN_CHANGE else gain

    def estimate_motion(self, rgb: np.ndarray, guess: np.ndarray) -> Motion | None:
        """None if the region's content has changed. The 3x3 `guess` maps the reference frame to `rgb`."""
        crop = Crop(guess @ self._crop.matrix)
        (gray, chroma), is_used = _extract_channels(rgb, crop), self._is_tracked
        if is_used.sum() < 6:
            return None
        moved, is_found, eigenvalues = cv2.calcOpticalFlowPyrLK(
            gray,
            self._gray,
            _GRID[is_used],
            _GRID[is_used],
            winSize=(WINDOW_SIZE, WINDOW_SIZE),
            maxLevel=2,
            criteria=FLOW_CRITERIA,
            flags=cv2.OPTFLOW_LK_GET_MIN_EIGENVALS,
        )
        flow, weight = np.zeros_like(_GRID), np.zeros(len(_GRID))
        flow[is_used] = moved.reshape(-1, 2) - _GRID[is_used]
        texture = np.maximum(eigenvalues.ravel(), 0) * is_found.ravel()
        weight[is_used] = texture / (texture + MIN_EIGENVALUE)
        if weight.sum() < 3:
            return None
        affine, residual = _fit_flow(flow, weight)
        from_frame = invert_matrix(crop.to_frame(SIZE))
        to_reference = self._to_reference @ affine @ from_frame
        scales = cv2.SVDecomp(to_reference[:2, :2])[0]
        positions = cv2.transform(_PIXELS, affine[:2]) + cv2.resize(residual, (SIZE, SIZE))
        if np.abs(scales - 1).max() > MAX_DISTORTION or not (
            gain := self._compare_crop(gray, chroma, positions)
        ):
            return None
        residual = cv2.transform(residual, self._to_reference[:2, :2])
        return Motion(to_reference, residual, invert_matrix(_TO_CROP) @ from_frame, gain)
