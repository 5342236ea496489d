"""The PatchGAN discriminator."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from livetee.models.blocks import to_channels_last


class Critic(nn.Sequential):
    """Scores each patch of a 0-255 image: positive for real, negative for generated."""

    def __init__(self, channels: int) -> None:
        layers: list[nn.Module] = []
        for input_width, width in pairwise((channels, 24, 48, 64)):
            layers += [spectral_norm(nn.Conv2d(input_width, width, 4, 2, 1)), nn.LeakyReLU(0.2)]
        super().__init__(*layers, spectral_norm(nn.Conv2d(64, 1, 3, 1, 1)))

    def forward(self, image: Tensor) -> Tensor:
        return super().forward(to_channels_last(image / 64 - 2)).float()
