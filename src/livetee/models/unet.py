"""The original direct translator, a fastai U-Net on a timm backbone, and its autoencoder."""

from itertools import pairwise
from typing import Any

import timm
import torch
from fastai.vision.models.unet import DynamicUnet
from torch import Tensor, nn

from livetee.errors import LiveteeError
from livetee.models.blocks import create_convolution, standardize_image, to_channels_last


def create_encoder(backbone: str, **weights: Any) -> Any:
    """A timm encoder that returns a list of feature maps, each half the size of the previous one."""
    try:
        encoder = timm.create_model(backbone, features_only=True, **weights)
        with torch.no_grad():
            sizes = [features.shape[2:] for features in encoder.eval()(torch.zeros(1, 3, 64, 64))]
    except RuntimeError, AssertionError:
        sizes = []
    if len(sizes) < 3 or any(a[0] != 2 * b[0] or b[0] != b[1] for a, b in pairwise(sizes)):
        raise LiveteeError(f"{backbone} cannot be a U-Net's encoder: its feature maps do not halve in size")
    return encoder


class _Level(nn.Module):
    """Exposes one feature map of a timm encoder as a layer, since DynamicUnet needs a sequential encoder."""

    def __init__(self, features: list[Tensor], index: int, encoder: nn.Module | None) -> None:
        super().__init__()
        self.features, self.index, self.encoder = features, index, encoder

    def forward(self, x: Tensor) -> Tensor:
        if self.encoder is not None:
            self.features[:] = self.encoder(x)
        return self.features[self.index]


def _logits_to_image(logits: Tensor) -> Tensor:
    """(N, H, W, 3) from -20 to 275, so that the sigmoid does not saturate at 0 and 255."""
    return (logits.as_subclass(Tensor).float().sigmoid() * 295 - 20).permute(0, 2, 3, 1)


class Unet(nn.Module):
    """Translates a crop of the print to a crop of the design. `size` is the inference resolution."""

    def __init__(self, backbone: str, size: int) -> None:
        super().__init__()
        self.input_shape = (3, size, size)
        encoder, features = create_encoder(backbone), list[Tensor]()
        level_count = len(encoder.feature_info.channels())
        chain = nn.Sequential(*(_Level(features, k, None if k else encoder) for k in range(level_count)))
        self.body = DynamicUnet(chain, 3, (64, 64))
        for parameter in self.body[-2].parameters():  # the initial output is uniform gray
            nn.init.zeros_(parameter)

    @property
    def encoder(self) -> nn.Module:
        return self.body[0][0].encoder

    def freeze_for_design(self) -> None:
        self.encoder.requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        return _logits_to_image(self.body(to_channels_last(standardize_image(pixels / 255))))


class Autoencoder(nn.Module):
    """Has no skip connections, so the encoder's deepest features must represent the image."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder
        doublings = encoder.feature_info.reduction()[-1].bit_length() - 1
        widths = [max(16, 128 >> level) for level in range(doublings)]
        layers: list[nn.Module] = []
        for pair in pairwise([encoder.feature_info.channels()[-1], *widths]):
            layers += [create_convolution(*pair), nn.Upsample(scale_factor=2)]
        self.decoder = nn.Sequential(*layers, nn.Conv2d(widths[-1], 3, 3, padding=1))

    def forward(self, pixels: Tensor) -> Tensor:
        return _logits_to_image(
            self.decoder(self.encoder(to_channels_last(standardize_image(pixels / 255)))[-1])
        )
