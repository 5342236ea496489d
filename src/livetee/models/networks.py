"""The locator, the tracker, the draper and the finisher.

All take (N, C, H, W) uint8 and return channels-last maps, the layout that OpenCV uses.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from livetee.geometry.crop import make_uv_grid
from livetee.geometry.surface import MAP_SIZE
from livetee.models.blocks import (
    PATCH_SIZE,
    Decoder,
    Encoder,
    InputScalingConvolution,
    add_norm_and_activation,
    create_convolution,
    shuffle_pixels,
    to_channels_last,
)
from livetee.runtime import detection, finisher, surface_estimation, uv_estimation


class Locator(nn.Module):
    input_shape = (3, None, None)

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder(InputScalingConvolution([64] * 3, 32, overlap=1), (48, 80, 96), (0, 1, 2, 1))
        self.decoder = Decoder((48, 80, 96), [detection.LANDMARKS**2 + 1])

    def forward(self, pixels: Tensor) -> Tensor:
        """Heat maps at stride 8, which sum to 1 in each cell."""
        return self.decoder(self.encoder(pixels.float() - 128))[0].permute(0, 2, 3, 1).softmax(dim=3)


class Tracker(nn.Module):
    input_shape = (3, uv_estimation.CROP_SIZE, uv_estimation.CROP_SIZE)

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder(nn.Conv2d(5, 16, 4, 2, 1, bias=False), (48, 64, 96, 96), (0, 0, 1, 1, 1))
        self.decoder = Decoder((48, 64, 96, 96), [4 * uv_estimation.CHANNELS])
        steps = torch.linspace(-1, 1, uv_estimation.CROP_SIZE)
        fixed, lit = torch.ones(uv_estimation.CHANNELS), torch.zeros(uv_estimation.CHANNELS)
        (
            fixed[uv_estimation.OFFSET],
            fixed[uv_estimation.VISIBILITY],
            fixed[uv_estimation.LIGHT],
            lit[uv_estimation.LIGHT],
        ) = (
            0.1,
            3,
            0,
            1 / 510,
        )
        self.coordinates: Tensor
        self.fixed: Tensor
        self.lit: Tensor
        self.register_buffer("coordinates", torch.stack(torch.meshgrid(steps, steps, indexing="xy")), False)
        self.register_buffer("fixed", fixed.repeat(4).view(-1, 1, 1), False)
        self.register_buffer("lit", lit.repeat(4).view(-1, 1, 1), False)

    def forward(self, pixels: Tensor) -> Tensor:
        """(N, 80, 80, CHANNELS). The crop's brightness is divided out, and multiplied back into the light."""
        photo = pixels.float()
        brightness = photo[..., 24:-24, 24:-24].mean(dim=(1, 2, 3), keepdim=True) + 8
        x = torch.cat([photo * (2 / brightness) - 2, self.coordinates.expand(len(photo), -1, -1, -1)], dim=1)
        return shuffle_pixels(
            self.decoder(self.encoder(x))[0] * (self.fixed + self.lit * brightness), 2, uv_estimation.CHANNELS
        )


class Draper(nn.Module):
    """At initialization, equivalent to a flat paste multiplied by the shirt's luminance."""

    input_shape = (6, uv_estimation.CROP_SIZE, uv_estimation.CROP_SIZE)

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder(nn.Conv2d(6, 32, 6, PATCH_SIZE, 1, bias=False), (48, 80, 96), (1, 1, 2, 1))
        self.decoder = Decoder((32, 48, 80, 96), [4 * (surface_estimation.CHANNELS + 1)])
        # The pose and the light's intensity are global. The pose is a cubic polynomial in u and v.
        self.whole = nn.Sequential(
            create_convolution(96, 96, stride=2), add_norm_and_activation(nn.Conv2d(96, 96, 3, bias=False))
        )
        self.pose = nn.Linear(96, 20)
        for parameter in self.pose.parameters():
            nn.init.zeros_(parameter)
        u, v = (torch.from_numpy(make_uv_grid(MAP_SIZE)) * 2 - 1).unbind(2)
        self.terms: Tensor
        self.register_buffer(
            "terms", torch.stack([u**i * v**j for i in range(4) for j in range(4 - i)], 2), False
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """(N, 80, 80, CHANNELS)."""
        x = to_channels_last(pixels).float()
        *features, deepest_features = self.encoder(
            (x - surface_estimation.REFERENCE_LEVEL) / x.new_tensor([64] * 3 + [24] * 3).view(6, 1, 1)
        )
        global_features = self.whole(deepest_features)
        (cells,) = self.decoder([*features, deepest_features + global_features])
        offset, visibility, white, black, log_aspect, fold_gain = shuffle_pixels(
            cells, 2, surface_estimation.CHANNELS + 1
        ).split([2, 1, 3, 1, 1, 1], dim=3)
        with torch.autocast(x.device.type, enabled=False):
            offset = (
                offset / 2 + self.terms @ self.pose(global_features.float().flatten(1)).view(-1, 1, 10, 2) / 2
            )
        folds = F.avg_pool2d(x, 2)[:, 3:].mean(dim=1)[..., None] / surface_estimation.REFERENCE_LEVEL - 1
        white = (0.75 + 0.3 * white) * (1 + (0.8 + 0.5 * fold_gain) * folds)
        return torch.cat(
            [0.05 * offset, 3 * visibility + 2, white, 0.1 * black + 0.08, 0.3 * log_aspect], dim=3
        )


class Finisher(nn.Module):
    """Predicts a residual on the plain composite from the difference between photo and rendered print."""

    input_shape = (finisher.CHANNELS, None, None)

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder(
            InputScalingConvolution([128] * 6 + [32] * 5 + [128], 48, overlap=0), (48, 64), (0, 1, 1)
        )
        self.decoder = Decoder((48, 48, 64), [PATCH_SIZE**2 * maps for maps in (1, 1, 1, 3)])
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 0.02  # neighboring batches are patches of the same few photos

    def freeze_for_design(self) -> None:
        """Freeze everything except the decoder's convolutions."""
        self.encoder.requires_grad_(False)
        for module in self.decoder.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.requires_grad_(False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The unclipped mask, a gain for the rendered design, and an RGB offset on the 0-255 scale."""
        x = pixels.float()
        mask_residual, gain_residual, gate, offset = self.decoder(self.encoder(x))
        grain, mask = x[:, finisher.GRAIN], x[:, finisher.MASK]
        # The gate controls how much of the photo's grain and fine shadows transfers to the design.
        gain = shuffle_pixels(gain_residual * 0.2 + 1, PATCH_SIZE) + shuffle_pixels(
            gate * (0.6 / 128), PATCH_SIZE
        ) * (grain - 128)
        return (
            mask / 255 + shuffle_pixels(mask_residual * 2, PATCH_SIZE),
            gain,
            shuffle_pixels(offset * 24, PATCH_SIZE, 3),
        )
