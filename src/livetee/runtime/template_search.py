"""Finds candidate crops for a template.

The template is encoded once in several poses. Each of its descriptors votes for the most similar positions in
the frame, and RANSAC fits a crop to each group of votes that agree on the print's center.
"""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import chain, product

import cv2
import numpy as np

from livetee.geometry.crop import CORNERS, Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, compute_coverage
from livetee.geometry.texture import sample_bilinear
from livetee.geometry.transforms import make_rotation, make_translation, transform_points
from livetee.runtime.compositing import to_uint8
from livetee.runtime.detection import STRIDE, View
from livetee.runtime.dot_products import compute_dot_products
from livetee.runtime.onnx_session import Network, to_chw
from livetee.runtime.template import Template
from livetee.utils.concurrency import map_concurrently

POSE_SIDES, ROTATION_COUNT = (52, 74), 8  # the descriptors tolerate 30% of scale and 25 degrees
MIN_SIMILARITY, MIN_VOTES, MIN_SCORE = 0.4, 6, 0.08
BLOCK_SIZE = 24  # descriptors a side; a template descriptor votes once in each block, to find several prints
BIN_SIZE = 10  # pixels
MAX_PEAKS, MAX_POSES_PER_REGION = 32, 3  # in one view
MAX_CANDIDATES, MIN_RELATIVE_SCORE = 64, 0.45  # in one search
MIN_LIKELY_SCORE = 0.12
CROP_SIZE = 2 * MAP_SIZE


def encode_image(descriptor: Network, rgb: np.ndarray, alpha: np.ndarray | None = None) -> np.ndarray:
    """(H / 8, W / 8, 64) unit descriptors."""
    return descriptor(to_chw(rgb, np.full(rgb.shape[:2], 255, np.uint8) if alpha is None else alpha))[0]


@dataclass(frozen=True)
class _Pose:
    descriptors: np.ndarray  # (n, 64)
    positions: np.ndarray  # (n, 2) in the pose's pixels
    to_uv: np.ndarray  # 3x3 from those pixels
    is_mirrored: bool

    def fit_crop(self, cells: np.ndarray, xy: np.ndarray, weights: np.ndarray) -> tuple[float, Crop] | None:
        """The score and the crop, from votes that put the pose's `cells` at the (n, 2) positions `xy`."""
        source = self.positions[cells]
        rigid, inliers = cv2.estimateAffinePartial2D(
            source, xy, ransacReprojThreshold=1.15 * STRIDE, maxIters=100, refineIters=3
        )
        if rigid is None or inliers.sum() < MIN_VOTES or not 0.55 < np.hypot(*rigid[:, 0]) < 1.6:
            return None
        is_inlier = inliers.ravel() > 0
        # The rigid fit's corners regularize the affine fit when there are few votes.
        anchors = self.positions.mean(axis=0) + 2 * self.positions.std(axis=0) * (CORNERS - 0.5)
        uv = transform_points(self.to_uv, np.vstack([source[is_inlier], anchors]))
        crop = Crop.fit_to_points(uv, np.vstack([xy[is_inlier], transform_points(rigid, anchors)]))
        return float(weights[is_inlier].sum()), crop


class TemplateIndex:
    """The descriptors of one template."""

    def __init__(self, descriptor: Network, template: Template) -> None:
        self.template, self._descriptor = template, descriptor
        angles = np.arange(ROTATION_COUNT) * math.tau / ROTATION_COUNT
        self._poses = [self._encode_pose(*pose) for pose in product(POSE_SIDES, angles, (False, True))]
        self._descriptors = np.vstack([pose.descriptors for pose in self._poses])
        self._displacements = np.vstack(
            [pose.positions - pose.positions.mean(axis=0) for pose in self._poses]
        )
        cell_counts = np.array([len(pose.positions) for pose in self._poses])
        self._pose_indices = np.repeat(np.arange(len(cell_counts)), cell_counts)
        self._weights = 1 / cell_counts[self._pose_indices]
        uv = make_uv_grid(CROP_SIZE)
        alpha = compute_coverage(uv, np.full(2, 114))
        rgb = sample_bilinear(template.get_square(128), uv)[..., :3].copy()
        self.crop_descriptors = encode_image(descriptor, rgb, to_uint8(alpha, 255))
        self.crop_validity = self._pool_validity(alpha)[..., None].astype(np.float32)

    @staticmethod
    def _pool_validity(alpha: np.ndarray) -> np.ndarray:
        return cv2.resize(alpha, None, fx=1 / STRIDE, fy=1 / STRIDE, interpolation=cv2.INTER_AREA) > 0.05

    def _encode_pose(self, side: float, angle: float, is_mirrored: bool) -> _Pose:
        """The graphic, without most of its bare margin, at the area of a square of `side` px."""
        low, high = self.template.graphic_bounds
        span = np.minimum(1.25 * (high - low) + 0.08, 1)
        center = ((low + high) / 2).clip(span / 2, 1 - span / 2)
        extent = self.template.texture.compute_extent(side / np.sqrt(span.prod()))
        rotation = make_rotation(angle, 1, 1)
        size = 16 * np.ceil(np.abs(rotation[:2, :2]) @ (extent * span) / 16 + 0.7).astype(int)
        to_pixels = np.diag([-1 if is_mirrored else 1, 1, 1]) @ rotation @ make_translation(*0.5 - size / 2)
        to_uv = make_translation(*center) @ np.diag([*1 / extent, 1]) @ to_pixels
        xy = np.indices(size[::-1], np.float32)[::-1].transpose(1, 2, 0).copy()
        uv = cv2.transform(xy, to_uv[:2])
        alpha = compute_coverage(((uv - center) / span + 0.5).astype(np.float32), extent * span)
        rgb = sample_bilinear(self.template.texture.get_resized_copy(*np.ceil(extent).astype(int)), uv)
        is_valid = self._pool_validity(alpha)
        positions = (np.argwhere(is_valid)[:, ::-1] + 0.5) * STRIDE - 0.5
        return _Pose(
            encode_image(self._descriptor, rgb, to_uint8(alpha, 255))[is_valid], positions, to_uv, is_mirrored
        )

    def _cast_votes(self, descriptors: np.ndarray, selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best (blocks, n, 2) positions of the `selected` template descriptors, and their weights."""
        height, width = descriptors.shape[:2]
        positions, similarities, queries = [], [], self._descriptors[selected]
        axes = (np.array_split(np.arange(length), -(-length // BLOCK_SIZE)) for length in (height, width))
        for rows, columns in product(*axes):
            block = descriptors[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].reshape(
                -1, queries.shape[1]
            )
            similarity = compute_dot_products(queries, block)
            best = similarity.argmax(axis=1)
            positions.append(np.column_stack([columns[best % len(columns)], rows[best // len(columns)]]))
            similarities.append(similarity[np.arange(len(best)), best])
        weights = np.maximum(np.array(similarities) - MIN_SIMILARITY, 0) * self._weights[selected]
        return (np.array(positions) + 0.5) * STRIDE - 0.5, weights

    def find_candidates(self, descriptors: np.ndarray, is_mirrored: bool | None) -> list[tuple[float, Crop]]:
        """Scores and crops in the pixels of a view with (h, w, 64) `descriptors`."""
        is_searched = np.array([is_mirrored in (None, pose.is_mirrored) for pose in self._poses])
        (selected,) = np.nonzero(is_searched[self._pose_indices])
        xy, weights = self._cast_votes(descriptors, selected)
        # A Hough transform for each pose, over the position of the template's center.
        shape = len(self._poses), *(length * STRIDE // BIN_SIZE + 1 for length in descriptors.shape[:2])
        bins = (
            ((xy - self._displacements[selected]) // BIN_SIZE).astype(int).clip(0, np.array(shape[:0:-1]) - 1)
        )
        pose_indices = self._pose_indices[selected]
        flat_bins = (pose_indices * shape[1] + bins[..., 1]) * shape[2] + bins[..., 0]
        histogram = np.bincount(flat_bins.ravel(), weights.ravel(), math.prod(shape)).reshape(-1, shape[2])
        support = cv2.boxFilter(histogram, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
        (peaks,) = np.nonzero(
            ((support == cv2.dilate(support, np.ones((3, 3)))) & (support > MIN_SCORE)).ravel()
        )
        candidates, peak_counts = [], Counter[tuple[int, int]]()
        for peak in peaks[np.argsort(-support.ravel()[peaks])]:
            pose_index, row, column = map(int, np.unravel_index(peak, shape))
            peak_counts[region := (row // 4, column // 4)] += 1
            if peak_counts[region] <= MAX_POSES_PER_REGION:
                (cells,) = np.nonzero(pose_indices == pose_index)
                is_near = (np.abs(bins[:, cells] - (column, row)).max(axis=2) <= 2) & (weights[:, cells] > 0)
                votes = np.nonzero(is_near)[1], xy[:, cells][is_near], weights[:, cells][is_near]
                candidates.append(
                    self._poses[pose_index].fit_crop(*votes) if len(votes[0]) >= MIN_VOTES else None
                )
                if len(candidates) == MAX_PEAKS:
                    break
        return [candidate for candidate in candidates if candidate and candidate[0] > MIN_SCORE]


def search_views(
    descriptor: Network, indexes: list[TemplateIndex], rgb: np.ndarray, views: list[View]
) -> list[Crop]:
    """Distinct candidate crops in frame pixels, by descending score."""

    def search_view(view: View) -> list[tuple[float, Crop]]:
        pixels, to_frame = view.extract_pixels(rgb)
        descriptors = encode_image(descriptor, pixels)
        return [
            (score, Crop(to_frame @ crop.matrix))
            for index in indexes
            for score, crop in index.find_candidates(descriptors, view.mirrored)
        ]

    candidates = list(chain.from_iterable(map_concurrently(search_view, views)))
    crops: list[Crop] = []
    candidates.sort(key=lambda candidate: -candidate[0])
    if (
        candidates and candidates[0][0] > MIN_LIKELY_SCORE
    ):  # the position is more reliable than the orientation
        candidates[6:6] = [(candidates[0][0], crop) for crop in candidates[0][1].list_orientations()[1:]]
    for score, crop in candidates[:MAX_CANDIDATES]:
        if score > MIN_RELATIVE_SCORE * candidates[0][0] and all(
            other.compute_corner_distance(crop) > 0.3 for other in crops
        ):
            crops.append(crop)
    return crops
