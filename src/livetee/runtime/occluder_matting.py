"""Sharpens the edges of occluders: a pixel shows either the lit print or the nearby occluder's color."""

import cv2
import numpy as np

from livetee.geometry.surface import clip_values
from livetee.runtime.color_distance import SUM, compute_color_distance
from livetee.runtime.push_pull import fill_by_push_pull

NOISE_LEVEL, MIN_MODEL_ERROR = 3, 0.01  # in levels, and relative to the level
MAX_EVIDENCE, MAX_PRIOR = 7, 3  # logits
MAX_DISTANCE = 3  # in tolerances: a color this far from the print counts as an unknown occluder


def sharpen_visibility(visibility: np.ndarray, pixels: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(S, S) logits for the uint8 crop `pixels`, which would have the levels `expected` with no occluder."""
    radius = len(pixels) // 40
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    is_doubtful = cv2.dilate((visibility < 1).view(np.uint8), kernel)
    if not is_doubtful.any():
        return visibility
    observed = pixels.astype(np.float32)
    print_distance = compute_color_distance(observed, expected)
    # A small misalignment is no evidence of an occluder.
    tolerance = cv2.morphologyEx(
        cv2.transform(expected, SUM / 3), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
    )
    level = np.maximum.reduce(cv2.split(observed))
    weight = (visibility > 2) * level**2
    model_error = MIN_MODEL_ERROR + (weight * print_distance).sum() / ((weight * level).sum() + 1)
    tolerance = NOISE_LEVEL + float(model_error) * level + 0.25 * tolerance
    is_occluder = clip_values(0.5 - visibility / 2) * clip_values(print_distance / tolerance - 1.5)
    occluder_distance = compute_color_distance(observed, fill_by_push_pull(observed, is_occluder + 1e-6))
    evidence = clip_values(
        2 * (np.minimum(occluder_distance, MAX_DISTANCE * tolerance) - print_distance) / tolerance,
        -MAX_EVIDENCE,
        MAX_EVIDENCE,
    )
    evidence = cv2.GaussianBlur(evidence, (0, 0), len(pixels) / 500)
    weight = cv2.blur(is_doubtful.astype(np.float32), kernel.shape) * clip_values(visibility / 2 + 3)
    return visibility + weight * (
        clip_values(0.7 * visibility, -MAX_PRIOR, MAX_PRIOR) + evidence - visibility
    )
