"""Locates the pixels that drawing has changed, so that only those are converted back from RGB."""

import cv2
import numpy as np


def find_changed_window(difference: np.ndarray) -> tuple[slice, slice] | None:
    """The rows and columns that bound the non-zero pixels of an (H, W, 3) uint8 image, or None."""
    left, top, width, height = cv2.boundingRect(difference.reshape(len(difference), -1))
    return (slice(top, top + height), slice(left // 3, (left + width + 2) // 3)) if width else None


def compute_change_mask(difference: np.ndarray) -> np.ndarray:
    """(H, W) uint8: non-zero where any channel of an (H, W, 3) uint8 image is."""
    return cv2.cvtColor(cv2.threshold(difference, 0, 255, cv2.THRESH_BINARY)[1], cv2.COLOR_RGB2GRAY)
