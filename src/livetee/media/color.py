"""The sRGB transfer functions, for floats from 0 to 1."""

import cv2
import numpy as np


def to_linear(encoded: np.ndarray) -> np.ndarray:
    return np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4).astype(np.float32)


LINEAR = to_linear(np.arange(256) / 255)  # lookup table, indexed by uint8 value


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """Values above 1 are extrapolated, not clipped."""
    curve = cv2.pow(np.maximum(linear, 1e-6), 1 / 2.4) * 1.055 - 0.055
    return np.maximum(curve, np.minimum(linear * 12.92, 0.04045))


def to_bytes(values: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(values, 0), alpha=255)
