"""Finds a shirt's landmarks and its coarse mask with the garment network."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from livetee.geometry.garment_landmarks import MIRRORED_ORDER, Landmark
from livetee.geometry.transforms import (
    downsample_image,
    invert_matrix,
    make_scaling,
    make_translation,
    transform_points,
    warp_image,
)
from livetee.runtime.onnx_session import Network, to_chw

INPUT_SIZE, MASK_SIZE, HEAT_MAP_STRIDE = 160, 80, 4
PADDING_LEVEL = 128  # of input pixels outside the photo
PHOTO_MARGIN, GARMENT_MARGIN = 1.12, 1.25  # a view's side over that of its content
PEAK_RADIUS = 3  # heat map cells
MIN_CANDIDATE_CONFIDENCE, MIN_CONFIDENCE = 0.35, 0.7
TORSO_LANDMARKS = [Landmark.NECK, Landmark.CHEST, Landmark.LEFT_ARMPIT, Landmark.RIGHT_ARMPIT]


@dataclass(frozen=True)
class GarmentDetection:
    landmarks: np.ndarray  # (len(Landmark), 2) photo pixels
    landmark_confidences: np.ndarray  # the probability near each heat map's peak
    mask_logits: np.ndarray  # (MASK_SIZE, MASK_SIZE) float32
    mask_to_photo: np.ndarray  # 3x3

    @property
    def chest_width(self) -> float:
        """The distance between the armpits, in pixels."""
        return float(np.hypot(*self.landmarks[Landmark.RIGHT_ARMPIT] - self.landmarks[Landmark.LEFT_ARMPIT]))

    @property
    def confidence(self) -> float:
        return float(self.landmark_confidences[TORSO_LANDMARKS].mean())

    def resample_logits(self, to_photo: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """The mask's logits in a view of `size` (width, height). `to_photo` maps it to photo pixels."""
        logits = cv2.copyMakeBorder(self.mask_logits, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(-8,))
        to_mask = make_translation(1, 1) @ invert_matrix(self.mask_to_photo) @ to_photo
        return warp_image(logits, to_mask, size, cv2.BORDER_REPLICATE)

    def compute_bounds(self) -> np.ndarray:
        """(2, 2): the smallest and largest photo coordinates of the mask's component at the chest."""
        cell = transform_points(invert_matrix(self.mask_to_photo), self.landmarks[Landmark.CHEST])
        _, labels, stats, _ = cv2.connectedComponentsWithStats((self.mask_logits > 0).view(np.uint8))
        column, row = cell.astype(int).clip(0, MASK_SIZE - 1)
        nearby = np.asarray(labels, np.int32)[max(row - 4, 0) : row + 12, max(column - 4, 0) : column + 5]
        points = self.landmarks[self.landmark_confidences >= min(0.3, self.landmark_confidences.max())]
        for left, top, width, height, _ in stats[np.unique(nearby[nearby > 0])]:
            corners = np.array([[left, top], [left + width, top + height]]) - 0.5
            points = np.vstack([points, transform_points(self.mask_to_photo, corners)])
        return np.array([points.min(axis=0), points.max(axis=0)])


def _decode_heat_maps(heat_maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centroid around each peak in input pixels, and the probability within PEAK_RADIUS of that peak."""
    cells = np.indices(heat_maps.shape[1:])[::-1].reshape(2, -1).T
    peaks = cells[[cv2.GaussianBlur(heat_map, (5, 5), 0).argmax() for heat_map in heat_maps]]
    is_near = np.linalg.norm(cells - peaks[:, None], axis=2) <= PEAK_RADIUS
    weights = (heat_maps.reshape(len(heat_maps), -1) + 1e-12) * is_near
    centroids = (weights[..., None] * cells).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return (centroids + 0.5) * HEAT_MAP_STRIDE - 0.5, weights.sum(axis=1)


class GarmentDetector:
    def __init__(self, path: Path) -> None:
        self._network = Network(path)

    def _predict_maps(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_probabilities, mask_logits = self._network(to_chw(np.ascontiguousarray(pixels)))
        side = INPUT_SIZE // HEAT_MAP_STRIDE
        return np.exp(log_probabilities[:, :-1]).reshape(-1, side, side), mask_logits

    def _detect_in_view(self, rgb: np.ndarray, center: np.ndarray, side: float) -> GarmentDetection:
        """Averages the predictions for a square view of the photo and for its mirror image."""
        scale = side / INPUT_SIZE
        offset = -(INPUT_SIZE - 1) / 2
        to_photo = make_translation(*center) @ np.diag([scale, scale, 1]) @ make_translation(offset, offset)
        width, height = (max(1, round(length / max(scale, 1))) for length in rgb.shape[1::-1])
        small = cv2.resize(
            downsample_image(rgb, (2 * width, 2 * height)) if scale > 2 else rgb, (width, height)
        )
        to_small = make_scaling(width / rgb.shape[1], height / len(rgb)) @ to_photo
        pixels = cv2.warpAffine(
            small,
            to_small[:2],
            (INPUT_SIZE,) * 2,
            flags=cv2.WARP_INVERSE_MAP,
            borderValue=(PADDING_LEVEL,) * 3,
        )
        heat_maps, logits = self._predict_maps(pixels)
        mirrored_maps, mirrored_logits = self._predict_maps(pixels[:, ::-1])
        points, confidences = _decode_heat_maps((heat_maps + mirrored_maps[MIRRORED_ORDER, :, ::-1]) / 2)
        return GarmentDetection(
            transform_points(to_photo, points),
            confidences,
            (logits + mirrored_logits[:, ::-1]) / 2,
            to_photo @ make_scaling(*[INPUT_SIZE / MASK_SIZE] * 2),
        )

    def _find_candidate(self, rgb: np.ndarray) -> GarmentDetection:
        """In the whole photo. Failing that, in closer views, which find a shirt that is small in it."""
        size = np.array(rgb.shape[1::-1])
        candidates = [self._detect_in_view(rgb, (size - 1) / 2, PHOTO_MARGIN * size.max())]
        if candidates[0].confidence < MIN_CONFIDENCE:
            for fraction in (0.25, 0.5, 0.75):  # along the longer side
                center = size * np.where(np.arange(2) == size.argmax(), fraction, 0.5)
                candidates.append(self._detect_in_view(rgb, center, 0.55 * size.max()))
        return max(candidates, key=lambda candidate: candidate.confidence)

    def estimate_garment(self, rgb: np.ndarray) -> GarmentDetection:
        """The best candidate, however unlikely, refined in a view that is fitted to it."""
        candidate = self._find_candidate(rgb)
        if candidate.confidence < MIN_CANDIDATE_CONFIDENCE:
            return candidate
        low, high = candidate.compute_bounds()
        side = max(GARMENT_MARGIN * (high - low).max(), max(rgb.shape[:2]) / 8)
        return self._detect_in_view(rgb, (low + high) / 2, side)

    def detect_garment(self, rgb: np.ndarray) -> GarmentDetection | None:
        detection = self.estimate_garment(rgb)
        return detection if detection.confidence >= MIN_CONFIDENCE else None
