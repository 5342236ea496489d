"""A distance between colors that discounts shading."""

import cv2
import numpy as np

from livetee.geometry.surface import clip_values

SUM = np.ones((1, 3))


def compute_color_distance(observed: np.ndarray, model: np.ndarray, min_gain: float = 0.5) -> np.ndarray:
    """(H, W) levels between float32 RGB images, after a shadow or highlight has scaled `model`."""
    gain = cv2.transform(observed * model, SUM) / (cv2.transform(model * model, SUM) + 1)
    scaled = model * cv2.merge([clip_values(gain, min_gain, 1.15)] * 3)
    residual = cv2.sqrt(cv2.transform((observed - scaled) ** 2, SUM))
    return residual + 0.15 * cv2.sqrt(cv2.transform((model - scaled) ** 2, SUM))
