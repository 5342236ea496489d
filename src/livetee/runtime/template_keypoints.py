"""SIFT for templates in photos. It resolves fine detail that the networks' 160 px crop cannot."""

import cv2
import numpy as np

from livetee.geometry.crop import MARGIN, SPAN, Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE
from livetee.geometry.transforms import invert_matrix
from livetee.runtime.detection import View, fit_crops
from livetee.runtime.keypoint_matching import detect_features, match_features
from livetee.runtime.push_pull import fill_by_push_pull
from livetee.runtime.template import Template

SEARCH_SIDE, CROP_SIDE = 960, 320  # pixels
MIN_MATCH_COUNT, MAX_CANDIDATES = 20, 2
TOLERANCES = (0.3, 0.15, 0.08, 0.05, 0.03)  # in uv: of the successive robust fits


def detect_keypoint_crops(rgb: np.ndarray, template: Template) -> list[Crop]:
    """The best-supported candidates in a frame."""
    pixels, to_frame = View(min(SEARCH_SIDE, max(rgb.shape))).extract_pixels(rgb)
    features, candidates = detect_features(pixels), []
    for is_mirrored in (False, True):
        uv, xy = match_features(features, template.texture, is_mirrored)
        mirror = np.diag([-1.0 if is_mirrored else 1, 1, 1])
        for count, crop in fit_crops(uv, xy * mirror.diagonal()[:2], template.texture.aspect, np.inf):
            candidates += [(count, Crop(to_frame @ mirror @ crop.matrix))] * (count >= MIN_MATCH_COUNT)
    return [crop for _, crop in sorted(candidates, key=lambda candidate: -candidate[0])[:MAX_CANDIDATES]]


def _get_cubic_terms(points: np.ndarray) -> np.ndarray:
    x, y = (points.reshape(-1, 2) - 0.5).T
    return np.column_stack([x**i * y**j for i in range(4) for j in range(4 - i)])


def estimate_keypoint_offset(rgb: np.ndarray, crop: Crop, template: Template) -> np.ndarray | None:
    """A (MAP_SIZE, MAP_SIZE, 2) offset over `crop`, or None if too few matches agree."""
    uv, xy = match_features(
        detect_features(crop.extract_pixels(rgb, CROP_SIDE)), template.square_texture, False
    )
    flat_uv = (xy + 0.5) / CROP_SIDE * SPAN - MARGIN
    terms, offsets, solution = _get_cubic_terms(flat_uv), uv - flat_uv, np.zeros((10, 2))
    for tolerance in TOLERANCES:
        residuals = offsets - terms @ solution
        weight = 1 / (1 + np.square(residuals).sum(axis=1) / tolerance**2) ** 2
        damping = np.diag(np.where(np.arange(10) == 0, 0, 0.05 * tolerance * (1 + weight.sum() / 20)))
        solution = invert_matrix((terms.T * weight) @ terms + damping) @ ((terms.T * weight) @ offsets)
    residuals = offsets - terms @ solution
    is_inlier = np.linalg.norm(residuals, axis=1) < TOLERANCES[-2]
    if is_inlier.sum() < MIN_MATCH_COUNT:
        return None
    columns, rows = (xy[is_inlier] * MAP_SIZE / CROP_SIDE).astype(int).T
    values, is_known = (
        np.zeros((MAP_SIZE, MAP_SIZE, 2), np.float32),
        np.zeros((MAP_SIZE, MAP_SIZE), np.float32),
    )
    values[rows, columns], is_known[rows, columns] = residuals[is_inlier], 1
    smooth = (_get_cubic_terms(make_uv_grid(MAP_SIZE)) @ solution).reshape(values.shape).clip(-0.5, 0.5)
    return smooth.astype(np.float32) + cv2.blur(fill_by_push_pull(values, is_known), (3, 3))
