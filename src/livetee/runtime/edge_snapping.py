"""Moves a mask's outline to stronger edges nearby, and smooths it where the photo has none.

Global color models misclassify cloth in a deep shadow, in a rim light and on a faded collar. Such cloth
differs gradually from the rest of the garment, and abruptly from what is beyond it.
"""

import cv2
import numpy as np

from livetee.runtime.cloth_colors import LOG_LEVELS, TO_OPPONENT, find_unusual_colors
from livetee.runtime.cloth_matting import erode_mask

MAX_GROWTH, SMOOTHING_SIGMA = 1 / 28, 1 / 110  # of the image's side
MIN_GARMENT_LOGIT = -4.5
OPPONENT_GAINS, HIGHLIGHT_GAIN = np.array([[30], [220], [220]]), 18  # feature levels per log level
FAINT_GRADIENT, MIN_VISIBLE_GRADIENT = 6, 16  # feature levels; RGB levels
MIN_SHADOW_FEATURE = 42  # the brightness of level 70; darker shadows have no reliable chroma
MAX_COST_RATIO = 0.95  # of a moved part of the outline, to the part that it replaces
BACKDROP_TOLERANCE, MIN_BACKDROP_FRACTION = 2, 0.15  # levels; of the pixels far from the garment
CLOTH_MARKER, OTHER_MARKER = 1, 2
SQUARE = np.ones((3, 3), np.uint8)


def _compute_features(rgb: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 log opponent colors that discount shading, and expand the levels near white."""
    matrix = np.column_stack([TO_OPPONENT * OPPONENT_GAINS, [-95, 128, 128]])
    features: np.ndarray = cv2.transform(cv2.LUT(rgb, LOG_LEVELS), matrix)
    highlights = -HIGHLIGHT_GAIN * np.log1p(-np.arange(256, dtype=np.float32) / 259)
    features[..., 0] += cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), highlights)
    return features.clip(0, 255).astype(np.uint8)


def _compute_gradient(image: np.ndarray) -> np.ndarray:
    """(H, W): the largest range of any channel in each 3x3 window."""
    return np.maximum.reduce(cv2.split(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, SQUARE)))


def _find_backdrop(rgb: np.ndarray, is_far: np.ndarray) -> np.ndarray:
    """(H, W) bool: the pixels of a backdrop of one constant color, if the photo has one."""
    is_flat = _compute_gradient(rgb) <= BACKDROP_TOLERANCE
    samples = rgb[::3, ::3][(is_flat & is_far)[::3, ::3]]
    if len(samples) <= MIN_BACKDROP_FRACTION * is_far[::3, ::3].sum():
        return np.zeros_like(is_flat)
    color = np.median(samples, axis=0)
    return is_flat & (cv2.inRange(rgb, color - BACKDROP_TOLERANCE, color + BACKDROP_TOLERANCE) > 0)


def _flood_cloth(features: np.ndarray, is_cloth: np.ndarray, is_other: np.ndarray) -> np.ndarray:
    """(H, W) bool: the watershed basin of `is_cloth`, against that of `is_other`."""
    markers: np.ndarray = np.where(is_cloth, CLOTH_MARKER, OTHER_MARKER * is_other).astype(np.int32)
    features, markers = (
        cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for image in (features, markers)
    )
    return cv2.watershed(features, markers)[1:-1, 1:-1] != OTHER_MARKER


def _accept_growth(
    is_cloth: np.ndarray, grown: np.ndarray, cost: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """Adds each piece of `grown` that lowers the sum of `cost` along the outline, or is shadowed cloth."""
    # Slivers of a pixel would join unrelated pieces.
    is_wide = cv2.morphologyEx((grown & ~is_cloth).view(np.uint8), cv2.MORPH_OPEN, SQUARE)
    count, labels = cv2.connectedComponents(cv2.dilate(is_wide, np.ones((7, 7), np.uint8)))
    indices = np.asarray(labels, np.int32)
    is_near = indices > 0

    def sum_by_piece(values: np.ndarray, is_selected: np.ndarray) -> np.ndarray:
        is_selected = is_selected & is_near
        return np.bincount(indices[is_selected], values[is_selected], count)

    def average_features(is_selected: np.ndarray) -> np.ndarray:
        sums = [sum_by_piece(channel, is_selected) for channel in cv2.split(features)]
        return np.array(sums) / (sum_by_piece(is_selected, is_selected) + 1e-6)

    old_cost, new_cost = (
        sum_by_piece(cost, _compute_gradient(mask.view(np.uint8)) > 0) for mask in (is_cloth, grown)
    )
    inner, piece, outer = map(average_features, (is_cloth, is_wide > 0, ~grown))
    inner_distance, outer_distance = (np.hypot(*(piece - side)[1:]) for side in (inner, outer))
    is_darker = (piece[0] < inner[0]) & (piece[0] > MIN_SHADOW_FEATURE)
    is_shadow = is_darker & (outer_distance > inner_distance + FAINT_GRADIENT)
    return is_cloth | (grown & is_near & (is_shadow | (new_cost < MAX_COST_RATIO * old_cost)).take(indices))


def _smooth_faint_outline(is_cloth: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Blends the mask with a blurred copy, in proportion to the part of the outline that has no edge."""
    size = (2 * round(1.2 * SMOOTHING_SIGMA * np.sqrt(is_cloth.size)) + 1,) * 2
    mask, outline = is_cloth.astype(np.float32), _compute_gradient(is_cloth.view(np.uint8)).astype(np.float32)
    blurred, length, faint_length = (
        cv2.blur(cv2.blur(values, size), size)
        for values in (mask, outline, outline * (gradient < MIN_VISIBLE_GRADIENT))
    )
    weight = np.clip(2.5 * faint_length / (length + 1e-4) - 0.5, 0, 1)
    return np.where(weight > 0, blurred + (1 - weight) * 0.3 * (mask - 0.5), mask) > 0.5


def snap_outline(rgb: np.ndarray, is_cloth: np.ndarray, garment_logits: np.ndarray) -> np.ndarray:
    """(H, W) bool: the mask `is_cloth`, grown by up to MAX_GROWTH and smoothed."""
    if is_cloth.all() or not is_cloth.any():
        return is_cloth
    smooth = cv2.GaussianBlur(rgb, (0, 0), 0.8)
    distance = cv2.distanceTransform((~is_cloth).view(np.uint8), cv2.DIST_L2, 3)
    is_far = distance > np.where(garment_logits < MIN_GARMENT_LOGIT, 2, MAX_GROWTH * np.sqrt(is_cloth.size))
    is_gap_center = distance >= cv2.dilate(distance, np.ones((9, 9), np.uint8))
    is_backdrop, is_unusual = _find_backdrop(smooth, is_far), find_unusual_colors(smooth, is_cloth)
    features = _compute_features(smooth)
    grown = _flood_cloth(features, is_cloth, is_far | is_gap_center | is_backdrop | erode_mask(is_unusual, 1))
    gradient = _compute_gradient(features)
    # The border of a constant backdrop is an edge, however faint.
    cost = erode_mask(~is_backdrop, 3) / (cv2.dilate(gradient, SQUARE) + np.float32(FAINT_GRADIENT))
    return _smooth_faint_outline(_accept_growth(is_cloth, grown, cost, features), _compute_gradient(smooth))
