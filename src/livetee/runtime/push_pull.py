"""Smooth interpolation of scattered values, by an image pyramid."""

import cv2
import numpy as np


def fill_by_push_pull(values: np.ndarray, weight: np.ndarray, saturation: float = 4) -> np.ndarray:
    """(H, W, C) float32 `values`, continued into the pixels whose (H, W) `weight` is low.

    A level of the pyramid overrides the coarser ones where its mean weight reaches 1 / `saturation`.
    """
    channel_count = values.shape[2]
    levels = [(values * cv2.merge([weight] * channel_count), weight)]
    while min(levels[-1][1].shape) > 2:
        levels.append((cv2.pyrDown(levels[-1][0]), cv2.pyrDown(levels[-1][1])))
    filled = levels[-1][0] / (levels[-1][1][..., None] + 1e-12)
    for depth, (sums, weights) in reversed(list(enumerate(levels))[1:-1]):
        known = np.minimum(saturation * 2 ** (depth - 1) * weights, 1)
        own, inherited = (
            cv2.merge([factor] * channel_count) for factor in (known / (weights + 1e-12), 1 - known)
        )
        filled = sums * own + cv2.pyrUp(filled, dstsize=weights.shape[::-1]) * inherited
    return cv2.pyrUp(filled, dstsize=weight.shape[::-1])
