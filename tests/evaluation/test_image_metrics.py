import cv2
import numpy as np
import pytest

from livetee.evaluation.image_metrics import ImageQualityMetrics, compute_detail_score
from livetee.synth.procedural_textures import generate_artwork


def test_metrics_cover_only_the_print_and_its_border():
    ground_truth, print_mask = (
        generate_artwork(np.random.default_rng(3)).clip(0, 200),
        np.zeros((320, 320), bool),
    )
    print_mask[100:200, 100:200] = True
    changed_outside, changed_border = ground_truth.copy(), ground_truth.copy()
    changed_outside[:80] = 0
    changed_border[98:100] = 255
    changed_outside, changed_border, brighter = ImageQualityMetrics()(
        [changed_outside, changed_border, ground_truth + 10], ground_truth, print_mask
    )
    assert (
        changed_outside["psnr"] > 99
        and changed_outside["ssim"] == 1
        and changed_outside["perceptual_distance"] == 0
    )
    assert (
        changed_border["psnr"] < 35
        and changed_border["ssim"] < 0.99
        and changed_border["perceptual_distance"] > 0.01
    )
    assert brighter["psnr"] == pytest.approx(20 * np.log10(25.5))


def test_the_detail_score_tolerates_shifts_and_penalizes_blur():
    noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    ground_truth, print_mask = cv2.resize(noise, (192, 192)), np.pad(np.ones((140, 140), bool), 26)
    assert compute_detail_score(np.roll(ground_truth, 2, axis=1), ground_truth, print_mask) > 0.9
    assert compute_detail_score(cv2.GaussianBlur(ground_truth, (0, 0), 3), ground_truth, print_mask) < 0.4
