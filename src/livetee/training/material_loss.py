"""The loss of a material's generator."""

import torch
from torch import Tensor
from torch.nn import functional as F

from livetee.datasets.material_samples import PLAIN, SHADE
from livetee.models.vgg import VggFeatures
from livetee.runtime.compositing import FIXED_POINT_SCALE
from livetee.training.losses import TRUTH, ImageLoss

VISIBLE = slice(3, 4)
PIXEL_WEIGHT = 3


def compose_material(output: tuple[Tensor, Tensor], target: Tensor, uv: Tensor) -> Tensor:
    """The differentiable version of `runtime.material` and its composite: (N, 3, H, W) from 0 to 255."""
    opacities, layers = output
    with torch.autocast(target.device.type, enabled=False):
        # The batch is sampled as one tall image, because all patches share the layers.
        samples = F.grid_sample(
            layers.flatten(0, 1)[None], 2 * uv.flatten(0, 1)[None] - 1, align_corners=False
        )
        ink, *upper_layers = samples.view(len(layers), 4, *uv.shape[:3]).transpose(1, 2)
        opacities = F.interpolate(opacities, uv.shape[1:3], mode="bilinear")
        for layer, opacity in zip(upper_layers, opacities.split(1, dim=1), strict=True):
            ink = ink.lerp(layer, opacity)
        color, alpha = (ink * target[:, VISIBLE] / 255).split([3, 1], dim=1)
        lit = (color * target[:, SHADE] / FIXED_POINT_SCALE).minimum(alpha)
        return target[:, PLAIN] * (1 - alpha) + 255 * lit


class MaterialLoss(ImageLoss):
    """Pixels on the whole batch, and unit-length VGG features on one patch in `every`."""

    def __init__(self, every: int = 4) -> None:
        super().__init__(compose_material)
        self.vgg, self.every = VggFeatures(), every

    def forward(self, output: tuple[Tensor, Tensor], *targets: Tensor) -> Tensor:
        image, ground_truth = compose_material(output, *targets) / 255, targets[0][:, TRUTH] / 255
        subset = slice(None, None, self.every if torch.is_grad_enabled() else 1)  # validation takes all
        distances = [
            (F.normalize(predicted, dim=1) - F.normalize(expected, dim=1)).square().sum(dim=1).mean()
            for predicted, expected in zip(
                self.vgg(image[subset]), self.vgg(ground_truth[subset]), strict=True
            )
        ]
        # Squared, because an absolute error would omit every highlight whose position is uncertain.
        return torch.stack(distances).mean() + PIXEL_WEIGHT * F.mse_loss(image, ground_truth)
