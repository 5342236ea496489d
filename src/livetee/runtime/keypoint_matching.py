"""SIFT matches between a print and a frame, for the cases in which the networks fail."""

from functools import lru_cache

import cv2
import numpy as np

from livetee.geometry.texture import Texture
from livetee.runtime.dot_products import compute_dot_products

TEMPLATE_SIDES = (96, 256)  # pixels
MAX_DISTANCE_RATIO = 0.85  # Lowe's test
MAX_KEYPOINTS = 6000

Features = tuple[np.ndarray, np.ndarray]  # (n, 2) positions and (n, 128) descriptors


def detect_features(rgb: np.ndarray) -> Features:
    sift = cv2.SIFT.create(MAX_KEYPOINTS, contrastThreshold=0.02)
    keypoints, descriptors = sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
    positions = np.array([keypoint.pt for keypoint in keypoints]).reshape(-1, 2)
    return positions, descriptors if keypoints else np.empty((0, 128), np.float32)


@lru_cache(8)
def _encode_print(texture: Texture, mirrored: bool) -> list[Features]:
    """The print's features at each template size, with their positions in uv."""
    templates = []
    for side in TEMPLATE_SIDES:
        pixels = texture.get_resized_copy(*texture.compute_extent(side).round().clip(1).astype(int).tolist())
        positions, descriptors = detect_features(cv2.flip(pixels, 1) if mirrored else pixels)
        uv = (positions + 0.5) / pixels.shape[1::-1]
        templates.append((np.abs(uv - [mirrored, 0]), descriptors))
    return templates


def match_features(features: Features, texture: Texture, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) uv on the print, and the (n, 2) pixel positions that match them. Many may match one uv."""
    positions, descriptors = features
    matches, squared_norms = [np.empty((0, 4))], np.square(descriptors).sum(axis=1)
    for uv, template_descriptors in _encode_print(texture, mirrored):
        if len(template_descriptors) > 1:
            # Squared distances, less the norm of each row's descriptor. BFMatcher takes four times as long.
            distances = compute_dot_products(-2 * descriptors, template_descriptors)
            distances += np.square(template_descriptors).sum(axis=1)
            nearest = np.arange(len(distances)), distances.argmin(axis=1)
            best, distances[nearest] = distances[nearest] + squared_norms, np.inf
            is_distinct = best < MAX_DISTANCE_RATIO**2 * (distances.min(axis=1) + squared_norms)
            matches.append(np.hstack([uv[nearest[1]], positions])[is_distinct])
    uv, xy = np.hsplit(np.vstack(matches), 2)
    return uv, xy
