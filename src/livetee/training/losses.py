"""Loss functions."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from livetee.models.vgg import VggFeatures
from livetee.runtime import uv_estimation

FinisherOutput = tuple[Tensor, Tensor, Tensor]  # mask, gain and offset
Output = Any  # of a generator: FinisherOutput, or the U-Net's image
TRUTH, PHOTO = slice(0, 3), slice(4, 7)  # planes of a generator's target, with the true mask between them
_IN_BOX = F.pad(torch.ones(60, 60), (10,) * 4)[..., None]  # of the draper's maps
PHASE_TOLERANCE = 0.04  # refinement corrects smaller errors, so training focuses on the folds


def compute_locator_loss(heat_maps: Tensor, ground_truth: Tensor) -> Tensor:
    weight = 1 + 2 * (1 - ground_truth[..., -1:])  # most cells are background
    return (weight * ground_truth * -(heat_maps + 1e-12).log()).sum(dim=3).mean()


def compute_tracker_loss(maps: Tensor, ground_truth: Tensor) -> Tensor:
    uv, offset, visible, supervised, light = ground_truth.split([2, 2, 1, 1, 4], dim=3)
    angle = 2 * math.pi * uv_estimation.PHASE_PERIODS * uv
    parts = (
        uv_estimation.OFFSET,
        uv_estimation.SINE,
        uv_estimation.COSINE,
        uv_estimation.VISIBILITY,
        uv_estimation.LIGHT,
    )
    coarse_offset, sine, cosine, visibility, predicted_light = maps.split(
        [part.stop - part.start for part in parts], dim=3
    )

    def compute_weighted_error(
        predicted: Tensor, expected: Tensor, weight: Tensor, beta: float = 0
    ) -> Tensor:
        residual = F.smooth_l1_loss(predicted, expected, reduction="none", beta=beta)
        return (residual * weight).mean() / (weight.mean() + 1e-3)

    return (
        10 * compute_weighted_error(coarse_offset, offset, visible)
        + compute_weighted_error(sine, angle.sin(), supervised, PHASE_TOLERANCE)
        + compute_weighted_error(cosine, angle.cos(), supervised, PHASE_TOLERANCE)
        + 4 * F.binary_cross_entropy_with_logits(visibility, visible)
        + 6 * compute_weighted_error(predicted_light, light, supervised)
    )


def compute_draper_loss(maps: Tensor, ground_truth: Tensor) -> Tensor:
    """Plain cloth leaves the global pose ambiguous, so local uv variation at folds has its own term."""
    offset, visibility, light, log_aspect = maps.split([2, 1, 4, 1], dim=3)
    true_offset, front, true_light, true_log_aspect, supervised = ground_truth.split([2, 1, 4, 1, 1], dim=3)

    def compute_weighted_mean(residual: Tensor, weight: Tensor = supervised) -> Tensor:
        return (residual * weight).mean() / (weight.mean() + 1e-3)

    def compute_variation(residual: Tensor, step: int) -> Tensor:
        """The mean absolute difference between cells `step` apart, horizontal plus vertical."""
        across = compute_weighted_mean(
            (residual[:, :, step:] - residual[:, :, :-step]).abs(),
            supervised[:, :, step:] * supervised[:, :, :-step],
        )
        return across + compute_weighted_mean(
            (residual[:, step:] - residual[:, :-step]).abs(), supervised[:, step:] * supervised[:, :-step]
        )

    offset_error, light_error = offset - true_offset, light - true_light
    return (
        50 * compute_weighted_mean(offset_error.abs())
        + 35 * compute_variation(offset_error, 4)
        + 2 * F.binary_cross_entropy_with_logits(visibility, front, 0.25 + 0.75 * _IN_BOX.to(maps.device))
        + compute_weighted_mean(4 * light_error.abs() + 15 * light_error.square())
        + 8 * compute_variation(light_error, 2)
        + (log_aspect.mean(dim=(1, 2, 3)) - true_log_aspect[:, 0, 0, 0]).abs().mean()
    )


def _compute_gram_matrix(features: Tensor) -> Tensor:
    flat = features.flatten(2)
    return flat @ flat.transpose(1, 2) / flat.shape[2]


def _compute_perceptual_loss(vgg: VggFeatures, image: Tensor, ground_truth: Tensor) -> Tensor:
    """Features and their Gram matrices, for images from 0 to 1."""
    pairs = list(zip(vgg(image), vgg(ground_truth), strict=True))
    features = torch.stack(
        [F.l1_loss(predicted, target_features) for predicted, target_features in pairs]
    ).mean()
    style = torch.stack(
        [
            F.l1_loss(_compute_gram_matrix(predicted), _compute_gram_matrix(target_features))
            for predicted, target_features in pairs
        ]
    ).mean()
    return 0.25 * features + 0.08 * style


def _compute_rms(error: Tensor) -> Tensor:
    return error.square().mean(dim=(1, 2, 3)).add(1e-6).sqrt().mean()


def _gather_neighborhood(image: Tensor, reduce: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Apply `reduce` over the 3x3 window of each inner pixel. On a CPU this is faster than pooling."""
    rows = reduce(reduce(image[:, :, :-2], image[:, :, 1:-1]), image[:, :, 2:])
    return reduce(reduce(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])


def _compute_color_outlier_loss(image: Tensor, ground_truth: Tensor) -> Tensor:
    """Penalize colors outside the ground truth's 3x3 range: halos and ghosts, but not one-pixel shifts."""
    low_frequency_error = F.interpolate(
        F.avg_pool2d((image - ground_truth).detach(), 16), scale_factor=16, mode="bilinear"
    )
    image = (image - low_frequency_error)[..., 1:-1, 1:-1]
    highest, lowest = (
        _gather_neighborhood(ground_truth, torch.maximum) + 0.02,
        _gather_neighborhood(ground_truth, torch.minimum) - 0.02,
    )
    return (image - highest).relu() + (lowest - image).relu()


def compose_finisher_output(
    finisher_output: FinisherOutput, target: Tensor, patch_transform: Tensor
) -> tuple[Tensor, Tensor]:
    """The differentiable version of `runtime.finisher`: the 0-255 image and the unclipped mask."""
    mask, gain, offset = finisher_output
    with torch.autocast(target.device.type, enabled=False):
        maps = torch.cat([mask[:, None], gain[:, None], offset.permute(0, 3, 1, 2)], dim=1)
        grid = F.affine_grid(patch_transform, list(target.shape), align_corners=False)
        mask, gain, offset = F.grid_sample(maps, grid, "bilinear", "border", False).split([1, 1, 3], dim=1)
    photo, rendered = target[:, 4:].float().split(3, dim=1)
    return (photo.lerp(rendered * gain, mask.clamp(0, 1)) + offset).clamp(0, 255), mask


def to_nchw(output: Tensor, *targets: Tensor) -> Tensor:
    """The U-Net's (N, H, W, 3) output as (N, 3, H, W)."""
    return output.permute(0, 3, 1, 2)


class ImageLoss(nn.Module):
    """Plain L1. `image` takes a generator's output and targets to (N, 3, H, W) from 0 to 255."""

    def __init__(self, image: Callable[..., Tensor]) -> None:
        super().__init__()
        self.compose_image = image

    def forward(self, output: Output, *targets: Tensor) -> Tensor:
        return (self.compose_image(output, *targets) - targets[0][:, TRUTH]).abs().mean() / 255

    def make_preview_grid(self, output: Output, *targets: Tensor) -> Tensor:
        """RGB uint8 grid with three rows: photos, predictions and ground truth."""
        rows = (
            targets[0][:, PHOTO],
            self.compose_image(output, *targets).clamp(0, 255).byte(),
            targets[0][:, TRUTH],
        )
        return torch.stack(rows)[:, ::2].permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1).cpu()


class UnetLoss(ImageLoss):
    """Pixels on the whole batch, and VGG features on one crop in `every`."""

    def __init__(self, every: int = 2) -> None:
        super().__init__(to_nchw)
        self.vgg, self.every = VggFeatures(), every

    def forward(self, output: Tensor, *targets: Tensor) -> Tensor:
        image, ground_truth = to_nchw(output)[:: self.every] / 255, targets[0][:: self.every, TRUTH] / 255
        return 10 * super().forward(output, *targets) + 2 * _compute_perceptual_loss(
            self.vgg, image, ground_truth
        )


class FinisherLoss(ImageLoss):
    """Pixels, edges and mask on the whole batch; VGG features and their Gram matrices on part of it.

    VGG-16 costs 60 times as much as the finisher for each pixel, so it runs on one patch in `every`.
    """

    def __init__(self, perceptual: float = 0.5, every: int = 16) -> None:
        super().__init__(lambda *sample: compose_finisher_output(*sample)[0])
        self.vgg, self.perceptual, self.every = VggFeatures(), perceptual, every

    def forward(self, finisher_output: FinisherOutput, *targets: Tensor) -> Tensor:
        target, patch_transform = targets
        image, mask = compose_finisher_output(finisher_output, target, patch_transform)
        image, (ground_truth, print_mask) = image / 255, (target[:, :4].float() / 255).split([3, 1], dim=1)
        error = image - ground_truth
        pixel_loss = error.abs().mean() + 0.5 * _compute_rms(error)
        edge_loss = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
        color_outliers = _compute_rms(_compute_color_outlier_loss(image, ground_truth))
        # Overshoot is not penalized, so that the clipped mask can be exactly 0 or 1.
        residual = (mask - print_mask).relu() * (print_mask < 1) + (print_mask - mask).relu() * (
            print_mask > 0
        )

        subset = (slice(None, None, self.every), slice(None), slice(8, -8), slice(8, -8))
        perceptual = self.perceptual * _compute_perceptual_loss(self.vgg, image[subset], ground_truth[subset])
        return 10 * pixel_loss + 12 * edge_loss + 25 * color_outliers + 8 * residual.mean() + perceptual


def compute_hinge_loss(real_scores: Tensor, generated_scores: Tensor) -> Tensor:
    return (1 - real_scores).relu().mean() + (1 + generated_scores).relu().mean()
