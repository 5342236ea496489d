"""Scores a garment network on recolored renders."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from livetee.datasets.garment_samples import recolor_scene
from livetee.datasets.garment_textures import GarmentTextures
from livetee.runtime.garment_detection import MIN_CONFIDENCE, GarmentDetector
from livetee.synth.garment_scenes import GarmentScene


def score_garment_network(path: Path, scenes: Sequence[GarmentScene], seed: int) -> dict[str, float]:
    """The detection rate, the mean landmark error in percent of the garment's size, and the mask's IoU."""
    detector, rng, rows = GarmentDetector(path), np.random.default_rng([seed, 6]), []
    textures = GarmentTextures([], rng)
    for scene in scenes:
        truth = recolor_scene(scene, textures, rng)
        garment = detector.estimate_garment(truth.rgb)
        distances = np.linalg.norm(garment.landmarks - truth.landmarks, axis=1)
        error = 100 * distances.mean() / np.ptp(truth.landmarks, axis=0).max()
        predicted, actual = garment.resample_logits(np.eye(3), (len(truth.mask),) * 2) > 0, truth.mask > 0
        rows.append(
            [
                garment.confidence >= MIN_CONFIDENCE,
                error,
                (predicted & actual).sum() / (predicted | actual).sum(),
            ]
        )
    return dict(
        zip(("found", "landmark_error_percent", "mask_iou"), np.mean(rows, axis=0).tolist(), strict=True)
    )
