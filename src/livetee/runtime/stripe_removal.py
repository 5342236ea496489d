"""Removes horizontal or vertical stripes of any colors from cloth, and keeps its creases.

As in Retinex, the log brightness is integrated again from its gradients, without those at stripes' edges.
"""

import cv2
import numpy as np

from livetee.geometry.transforms import downsample_image, resize_image
from livetee.runtime.cloth_colors import TO_OPPONENT
from livetee.runtime.cloth_matting import erode_mask
from livetee.runtime.color_distance import SUM

ANALYSIS_SIDE, LEVEL_OFFSET = 280, 20
STEP_KERNEL, WIDE_STEP_KERNEL = (np.array([-1, *[0] * gap, 1], np.float32)[:, None] for gap in (3, 13))
MIN_SHARPNESS = 0.55  # the ratio of the two steps at a stripe's edge
MIN_STEP, FAINT_STEP = 0.2, 0.07  # in the log levels of any channel
CENTER_GRADIENT = 0.02  # log levels per pixel, across a stripe at its center
MIN_LINE_LENGTH, MAX_TILT = 0.25, 0.35  # of the cloth's side; a slope
MIN_HUE_AREA = 2.5  # edge pixels for each pixel of the cloth's side
# The least area of edges of any kind, and the least hue step in log levels. Hanging cloth has vertical folds.
HORIZONTAL_THRESHOLDS, VERTICAL_THRESHOLDS = (11, 0.05), (35, 0.11)
SMOOTHING_SIGMA, CHECK_SIGMA, SCREENING_LENGTH = 0.035, 0.05, 0.4  # of the cloth's side


def _compute_log_brightness(levels: np.ndarray) -> np.ndarray:
    return cv2.log(cv2.transform(levels * levels, SUM / 3)) / 2


def _make_line_kernel(log_levels: np.ndarray, is_edge: np.ndarray, length: float) -> np.ndarray:
    """A structuring element: a line of `length` pixels, at the mean tilt of the edges `is_edge`."""
    down, across = (cv2.Sobel(log_levels, -1, *orders)[is_edge] for orders in ((0, 1), (1, 0)))
    weight = down**3  # favors a stripe's edges over folds
    slope = np.clip(-(weight * across).sum() / ((weight * down).sum() + 1e-9), -MAX_TILT, MAX_TILT)
    columns = np.arange(-(radius := int(length / 2)), radius + 1)
    rows = (slope * columns).round().astype(int)
    kernel = np.zeros((2 * abs(rows[0]) + 1, len(columns)), np.uint8)
    kernel[rows + abs(rows[0]), columns + radius] = 1
    return kernel


def _select_lines(is_edge: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The pixels of the boolean `is_edge` that are in runs along the line `kernel`."""
    thick = cv2.dilate(is_edge.view(np.uint8), np.ones((3, 1), np.uint8))
    return is_edge & (cv2.morphologyEx(thick, cv2.MORPH_OPEN, kernel) > 0)


def _find_hue_edges(log_levels: np.ndarray, min_step: float) -> np.ndarray:
    """(H, W) bool: where the hue changes down the rows. A fold changes only the saturation."""
    chroma = cv2.transform(log_levels, TO_OPPONENT[1:])
    first, second = cv2.split(chroma)
    first_step, second_step = cv2.split(cv2.filter2D(chroma, -1, STEP_KERNEL))
    saturation = cv2.magnitude(first, second)
    is_turning = np.abs(first * second_step - second * first_step) > min_step * (saturation + 0.02)
    return is_turning | (cv2.magnitude(first_step, second_step) > min_step + saturation)


def _find_horizontal_edges(
    levels: np.ndarray, is_cloth: np.ndarray, min_area: float, min_hue_step: float
) -> np.ndarray | None:
    """(H, W) bool: the edges of horizontal stripes, or None if the cloth has none."""
    smooth, side = cv2.GaussianBlur(levels, (3, 3), 0), np.sqrt(np.count_nonzero(is_cloth))
    log_levels, is_inner = cv2.log(smooth), erode_mask(is_cloth, 4)
    steps = cv2.split(cv2.filter2D(log_levels, -1, STEP_KERNEL))
    rise, fall = np.maximum.reduce(steps), -np.minimum.reduce(steps)
    kernel = _make_line_kernel(
        log_levels, is_inner & (np.maximum(rise, fall) > MIN_STEP), MIN_LINE_LENGTH * side
    )
    is_line = np.logical_or(*(_select_lines((step > MIN_STEP) & is_inner, kernel) for step in (rise, fall)))
    if (area := np.count_nonzero(is_line) / side) < MIN_HUE_AREA:
        return None
    is_hue_edge = is_line & _find_hue_edges(log_levels, min_hue_step)
    if area < min_area and np.count_nonzero(is_hue_edge) / side < MIN_HUE_AREA:
        return None
    # Stripes with a period of 4 pixels or less show only between adjacent rows.
    fine_steps = cv2.filter2D(_compute_log_brightness(levels), -1, np.array([[-1], [2], [-1]], np.float32))
    step = np.maximum.reduce([rise, fall, np.abs(cv2.blur(fine_steps, (5, 1)))])
    is_faint = step > FAINT_STEP
    # The flank of a fold keeps changing beyond the step's 4 pixels.
    wide_steps = cv2.split(cv2.filter2D(log_levels, -1, WIDE_STEP_KERNEL))
    is_sharp = step > MIN_SHARPNESS * np.abs(wide_steps).max(axis=0)
    is_edge = is_faint & ~erode_mask(~(is_sharp & ((step > MIN_STEP) | _select_lines(is_faint, kernel))), 2)
    # The center of a thin stripe has no step.
    return cv2.dilate(is_edge.view(np.uint8), np.ones((3, 1), np.uint8)) > 0


def _estimate_slope(brightness: np.ndarray, is_cloth: np.ndarray) -> np.ndarray:
    """(H, W - 1): the shading's horizontal differences, interpolated from the stripes' centers."""
    smooth = cv2.GaussianBlur(brightness, (5, 3), 0)
    weight = is_cloth / (np.gradient(smooth, axis=0) ** 2 + np.float32(CENTER_GRADIENT**2))
    weight = np.minimum(weight[:, 1:], weight[:, :-1])
    sums, weights = (
        cv2.GaussianBlur(values, (0, 0), sigmaX=0.8, sigmaY=SMOOTHING_SIGMA * np.sqrt(is_cloth.sum()))
        for values in (np.diff(smooth, axis=1) * weight, weight)
    )
    return sums / (weights + 1) * is_cloth[:, 1:]


def _integrate_shading(brightness: np.ndarray, is_cloth: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Solves a screened Poisson equation for the gradients where `is_kept`, between horizontal edges."""
    down = np.diff(brightness, axis=0) * (is_kept[1:] & is_kept[:-1])
    slope = _estimate_slope(brightness, is_cloth)
    across = np.where(is_kept[:, 1:] & is_kept[:, :-1], np.diff(brightness, axis=1), slope)
    divergence = np.diff(down, axis=0, prepend=0, append=0) + np.diff(across, axis=1, prepend=0, append=0)
    rows, columns = (2 - 2 * np.cos(np.pi * np.arange(count) / count) for count in divergence.shape)
    eigenvalues = rows[:, None] + columns + 1 / (SCREENING_LENGTH**2 * is_cloth.sum())
    return cv2.idct(-cv2.dct(divergence) / eigenvalues).astype(np.float32)


def _blur_cloth(brightness: np.ndarray, is_cloth: np.ndarray) -> np.ndarray:
    sigma, weight = CHECK_SIGMA * np.sqrt(is_cloth.sum()), is_cloth + np.float32(1e-4)
    return cv2.GaussianBlur(brightness * weight, (0, 0), sigma) / cv2.GaussianBlur(weight, (0, 0), sigma)


def remove_stripes(rgb: np.ndarray, is_cloth: np.ndarray) -> np.ndarray | None:
    """(H, W) float32 levels of the cloth as if it were all in a light stripe's color; None if it is plain."""
    size, scale = is_cloth.shape[::-1], min(ANALYSIS_SIDE / np.sqrt(is_cloth.size), 1)
    width, height = (8 * max(int(scale * length / 8), 1) for length in size)  # fast sizes for the DCT
    levels = downsample_image(rgb, (width, height)) + np.float32(LEVEL_OFFSET)
    is_cloth = downsample_image(is_cloth.view(np.uint8) * np.uint8(255), (width, height)) > 250
    if not is_cloth.any():
        return None
    horizontal = _find_horizontal_edges(levels, is_cloth, *HORIZONTAL_THRESHOLDS)
    vertical = _find_horizontal_edges(cv2.transpose(levels), is_cloth.T.copy(), *VERTICAL_THRESHOLDS)
    if horizontal is None and vertical is None:
        return None
    brightness = _compute_log_brightness(levels)
    is_beside_vertical = is_cloth if vertical is None else is_cloth & ~vertical.T
    is_kept = is_beside_vertical if horizontal is None else is_beside_vertical & ~horizontal
    if horizontal is None:
        shading = _integrate_shading(brightness.T.copy(), is_cloth.T, is_kept.T).T.copy()
    elif is_beside_vertical.sum() > is_cloth.sum() / 2:
        shading = _integrate_shading(brightness, is_beside_vertical, is_kept)
    else:  # small checks leave too few gradients, so they are averaged
        shading = _blur_cloth(brightness, is_cloth)
    shading += np.log(np.quantile(levels[is_cloth].max(axis=1), 0.8)) - np.median(shading[is_cloth])
    # Grain that is finer than the analysis comes from the photo, away from the edges.
    grain = _compute_log_brightness(rgb + np.float32(LEVEL_OFFSET)) - resize_image(brightness, size)
    grain *= resize_image(erode_mask(is_kept, 1).astype(np.float32), size)
    return cv2.exp(resize_image(shading, size) + grain) - LEVEL_OFFSET
