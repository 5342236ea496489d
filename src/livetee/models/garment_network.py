"""The garment network: a shirt's landmarks as heat maps, and its mask."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from livetee.geometry.garment_landmarks import Landmark
from livetee.models.blocks import (
    Decoder,
    Residual,
    add_norm_and_activation,
    shuffle_pixels,
    standardize_image,
    to_channels_last,
)
from livetee.runtime.garment_detection import HEAT_MAP_STRIDE, INPUT_SIZE

BACKBONE = "mobilenetv3_large_100.ra_in1k"
BACKBONE_WIDTHS, DECODER_WIDTHS = (24, 40, 112, 160), (32, 48, 64, 64)  # at strides 4, 8, 16 and 32
HEAT_MAP_SIGMA = 3  # input pixels


class GarmentNetwork(nn.Module):
    """A U-Net on a MobileNetV3 that ends at its first block of stride 32."""

    input_shape = (3, INPUT_SIZE, INPUT_SIZE)

    def __init__(self, **backbone_weights: Any) -> None:
        """`backbone_weights` is the result of `fetch_backbone_weights(BACKBONE)`."""
        super().__init__()
        backbone: Any = timm.create_model(BACKBONE, **backbone_weights)
        blocks = backbone.blocks
        self.levels = nn.ModuleList(
            [
                nn.Sequential(backbone.conv_stem, backbone.bn1, blocks[:2]),
                blocks[2],
                blocks[3:5],
                blocks[5][0],
            ]
        )
        # Features that were learned on photos transfer better than those learned on renders.
        self.levels[:2].requires_grad_(False)
        self.laterals = nn.ModuleList(
            add_norm_and_activation(nn.Conv2d(source, target, 1, bias=False))
            for source, target in zip(BACKBONE_WIDTHS, DECODER_WIDTHS, strict=True)
        )
        self.context = Residual(DECODER_WIDTHS[-1])
        self.decoder = Decoder(DECODER_WIDTHS, [len(Landmark), 4])
        self.absence = nn.Linear(BACKBONE_WIDTHS[-1], len(Landmark))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """(N, landmarks, cells + 1) log probabilities, the last for "not in view"; and the mask's logits."""
        x, features = to_channels_last(standardize_image(pixels / 255)), []
        for level, lateral in zip(self.levels, self.laterals, strict=True):
            x = level(x)
            features.append(lateral(x))
        heat_maps, mask = self.decoder([*features[:-1], self.context(features[-1])])
        absence = self.absence(x.mean(dim=(2, 3))).float()[..., None] + 5
        logits = torch.cat([3 * heat_maps.flatten(2), absence], dim=2)
        return logits.log_softmax(dim=2), shuffle_pixels(3 * mask, 2)


def compute_garment_loss(output: tuple[Tensor, Tensor], mask: Tensor, landmarks: Tensor) -> Tensor:
    """The KL divergence from a Gaussian at each landmark, plus the mask's cross-entropy."""
    log_probabilities, mask_logits = output
    steps = torch.arange(0, INPUT_SIZE, HEAT_MAP_STRIDE, device=mask.device) + (HEAT_MAP_STRIDE - 1) / 2
    x, y = (-0.5 * ((steps - landmarks[..., None]) / HEAT_MAP_SIGMA) ** 2).softmax(dim=3).unbind(2)
    is_in_view = ((landmarks >= 0) & (landmarks < INPUT_SIZE)).all(dim=2, keepdim=True).float()
    target = torch.cat([(y[..., None] * x[..., None, :]).flatten(2) * is_in_view, 1 - is_in_view], dim=2)
    divergence = F.kl_div(log_probabilities, target, reduction="none").sum(dim=2).mean()
    return divergence + 12 * F.binary_cross_entropy_with_logits(mask_logits, mask / 255)
