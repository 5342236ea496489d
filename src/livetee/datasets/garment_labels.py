"""Model-made labels for photos of shirts: the garment network's own predictions, refined by color."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from livetee.datasets.garment_samples import LabeledGarment
from livetee.geometry.transforms import downsample_image
from livetee.runtime.garment_detection import GarmentDetector
from livetee.runtime.garment_outline import segment_garment

LABEL_SIDE = 288
MIN_LABEL_CONFIDENCE, MIN_MASK_AGREEMENT = 0.6, 0.9  # the latter is the IoU before and after the refinement


def shrink_photo(rgb: np.ndarray, max_side: int) -> np.ndarray:
    scale = min(max_side / max(rgb.shape[:2]), 1)
    width, height = (max(round(scale * length), 1) for length in rgb.shape[1::-1])
    return downsample_image(rgb, (width, height))


def label_photos(detector: GarmentDetector, photos: Iterable[np.ndarray]) -> Iterator[LabeledGarment]:
    """Skips the photos on which the network is uncertain, or disagrees with the colors."""
    for photo in photos:
        rgb = shrink_photo(photo, LABEL_SIDE)
        height, width = rgb.shape[:2]
        garment = detector.estimate_garment(rgb)
        if garment.confidence < MIN_LABEL_CONFIDENCE:
            continue
        logits = garment.resample_logits(np.eye(3), (width, height))
        # A print is part of the garment, so only the outer contour counts.
        contours = cv2.findContours(
            segment_garment(rgb, logits).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        mask = cv2.drawContours(np.zeros((height, width), np.uint8), contours, -1, (255,), cv2.FILLED)
        is_predicted, is_refined = logits > 0, mask > 0
        if (is_predicted & is_refined).sum() > MIN_MASK_AGREEMENT * (is_predicted | is_refined).sum():
            yield LabeledGarment(rgb, mask, garment.landmarks)
