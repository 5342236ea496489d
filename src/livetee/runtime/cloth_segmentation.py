"""Limits the visible cloth around a print to what has the shirt's color and touches the print."""

import cv2
import numpy as np

from livetee.geometry.surface import clip_values
from livetee.runtime.cloth_colors import LEVEL_OFFSET
from livetee.runtime.cloth_matting import select_components

HUE_TOLERANCE, SHADOW_TOLERANCE, HIGHLIGHT_TOLERANCE = 0.07, 0.7, 0.6  # in log levels
HIDDEN_LOGIT = -8
GROWTH_SIZE, MIN_EDGE_CONTRAST = 128, 0.015  # cells a side; log levels
MAX_SEED_ERROR, MAX_GROWTH_ERROR = 0.35, 1.5  # in tolerances


def _grow_cloth(levels: np.ndarray, error: np.ndarray, is_seed: np.ndarray) -> np.ndarray:
    """Logits of the area that is reached from the seeds without crossing an edge or a large color `error`.

    Folds change the cloth's color gradually, and the garment's outline abruptly.
    """
    size = (GROWTH_SIZE, GROWTH_SIZE)
    seeds = cv2.resize(is_seed.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
    if not seeds.any():
        return np.full_like(error, HIDDEN_LOGIT)
    smooth, error_cells = (
        cv2.resize(values, size, interpolation=cv2.INTER_AREA) for values in (levels, error)
    )
    contrast = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
    is_smooth = (contrast < MIN_EDGE_CONTRAST + 2 * np.quantile(contrast[seeds], 0.3)) & (
        error_cells < MAX_GROWTH_ERROR
    )
    # Opening closes narrow leaks through a faint outline.
    opened = cv2.morphologyEx(is_smooth.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    is_reached = select_components(opened > 0, seeds, 1, connectivity=4)
    closed = cv2.morphologyEx(is_reached.astype(np.float32), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    reached = cv2.resize(cv2.blur(closed, (3, 3)), error.shape[::-1])
    return np.minimum(12 * reached - 4, 10 * (MAX_GROWTH_ERROR - error))


def restrict_visibility(
    visibility: np.ndarray, pixels: np.ndarray, outside: np.ndarray, cloth_color: np.ndarray
) -> np.ndarray:
    """Corrects the (S, S) logits by color, where `outside` is 1; it is 0 on the print.

    `pixels` is (S, S, 3) uint8, and `cloth_color` the shirt's median levels in them.
    """
    levels = cv2.log(cv2.blur(pixels, (3, 3)) + np.float32(LEVEL_OFFSET))
    to_opponent = np.array([[1, 1, 1], [1.5, -1.5, 0], [0.75, 0.75, -1.5]]) / 3
    bias = -to_opponent @ np.log(cloth_color + LEVEL_OFFSET)
    brightness, *hue = cv2.split(cv2.transform(levels, np.column_stack([to_opponent, bias])))
    # Shading changes the saturation of colored cloth.
    hue_error = cv2.magnitude(*hue) / (HUE_TOLERANCE + 0.35 * float(np.hypot(*bias[1:])))
    error = np.maximum(
        hue_error, np.maximum(-brightness / SHADOW_TOLERANCE, brightness / HIGHLIGHT_TOLERANCE)
    )
    limit = clip_values(10 * (1 - error), HIDDEN_LOGIT, 20)
    visibility = visibility + outside * np.minimum(limit - visibility, 0)
    is_near_print = cv2.erode(outside, np.ones((len(pixels) // 12,) * 2, np.uint8)) < 0.5
    grown = _grow_cloth(levels, error, is_near_print & (outside > 0.5) & (error < MAX_SEED_ERROR))
    visibility = visibility + outside * np.maximum(grown - visibility, 0)
    is_attached = select_components(visibility > 0, outside == 0, 1, connectivity=4)
    is_near = cv2.dilate(is_attached.view(np.uint8), np.ones((5, 5), np.uint8))
    return np.where(is_near, visibility, np.float32(HIDDEN_LOGIT))
