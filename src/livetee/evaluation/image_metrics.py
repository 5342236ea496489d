"""Image metrics on the print and its border only, since the unchanged background would inflate them."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from skimage.metrics import structural_similarity
from torch.nn import functional as F

from livetee.models.vgg import VggFeatures

BORDER = 3  # pixels


def get_scored_region(print_mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(print_mask.astype(np.uint8), np.ones((2 * BORDER + 1,) * 2, np.uint8)) > 0


def compute_psnr(image: np.ndarray, ground_truth: np.ndarray, region: np.ndarray) -> float:
    error = np.mean((image[region] - ground_truth[region].astype(float)) ** 2)
    return float(10 * np.log10(255**2 / max(error, 1e-6)))


class ImageQualityMetrics:
    def __init__(self) -> None:
        self._vgg = VggFeatures()

    @torch.no_grad()
    def _extract_features(self, rgb: np.ndarray) -> list[torch.Tensor]:
        image = torch.from_numpy(rgb / np.float32(255)).permute(2, 0, 1)[None]
        return [F.normalize(features, dim=1) for features in self._vgg(image)]

    def __call__(
        self, images: list[np.ndarray], ground_truth: np.ndarray, print_mask: np.ndarray
    ) -> list[dict[str, float]]:
        """PSNR, SSIM and perceptual distance for each RGB uint8 image. `print_mask` is boolean.

        The perceptual distance is the squared distance between unit-length VGG-16 features.
        """
        region = get_scored_region(print_mask)
        left, top, width, height = cv2.boundingRect(region.view(np.uint8))
        box = np.s_[max(0, top - 8) : top + height + 8, max(0, left - 8) : left + width + 8]
        ground_truth, region = ground_truth[box], region[box]
        expected, weight = self._extract_features(ground_truth), torch.from_numpy(region).float()[None, None]

        def score_image(image: np.ndarray) -> dict[str, float]:
            distances = []
            for predicted, target in zip(self._extract_features(image), expected, strict=True):
                pooled_weight = F.adaptive_avg_pool2d(weight, (predicted.shape[2], predicted.shape[3]))
                distances.append(
                    float(((predicted - target).square() * pooled_weight).sum() / pooled_weight.sum())
                )
            similarity = structural_similarity(image, ground_truth, channel_axis=2, full=True)[1]
            return {
                "psnr": compute_psnr(image, ground_truth, region),
                "ssim": float(similarity[region].mean()),
                "perceptual_distance": float(np.mean(distances)),
            }

        return [score_image(image[box]) for image in images]


def score_rows(
    names: list[str], cases: Iterable[tuple[list[np.ndarray], np.ndarray]]
) -> dict[str, list[dict[str, float]]]:
    """Metrics by name. A case is a row (the photo, an image for each name, the truth) and a mask."""
    compute_metrics = ImageQualityMetrics()
    scores = [compute_metrics(row[1:-1], row[-1], mask) for row, mask in cases]
    return {name: [case[index] for case in scores] for index, name in enumerate(names)}


def compute_detail_score(image: np.ndarray, ground_truth: np.ndarray, print_mask: np.ndarray) -> float:
    """The fraction, from 0 to 1, of the ground truth's high-frequency variance that `image` explains.

    Optical flow aligns the two first, so that a sharp but slightly displaced design is not penalized.
    """
    predicted, target = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (image, ground_truth))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(target, predicted, None)  # type: ignore[call-overload]
    positions = flow + np.indices(target.shape, np.float32)[::-1].transpose(1, 2, 0)
    predicted = cv2.remap(predicted, positions, None, cv2.INTER_CUBIC)
    inner = cv2.erode(print_mask.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0
    a, b = (
        (gray - cv2.GaussianBlur(gray.astype(np.float32), (0, 0), 2))[inner] for gray in (predicted, target)
    )
    return float(max((a * b).sum(), 0) ** 2 / ((a * a).sum() * (b * b).sum() + 1e-6))
