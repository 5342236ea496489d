"""Encoder and decoder blocks. Their attribute names are keys in stored weights."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PATCH_SIZE = 4  # pixels per cell side in the first layer; smaller cells are memory-bound


def add_norm_and_activation(layer: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU(inplace=True))


def create_convolution(input_channels: int, output_channels: int, stride: int = 1) -> nn.Sequential:
    return add_norm_and_activation(nn.Conv2d(input_channels, output_channels, 3, stride, 1, bias=False))


def to_channels_last(x: Tensor) -> Tensor:
    return x if torch.onnx.is_in_onnx_export() else x.contiguous(memory_format=torch.channels_last)


def standardize_image(image: Tensor) -> Tensor:
    """Normalize sRGB from 0 to 1 with ImageNet's mean and standard deviation."""
    mean, deviation = image.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (image - mean) / deviation


def shuffle_pixels(cells: Tensor, scale: int, *channels: int) -> Tensor:
    """Pixel shuffle to (N, scale * H, scale * W, *channels). ONNX Runtime's DepthToSpace is far slower."""
    batch_size, _, height, width = cells.shape
    rows = cells.reshape(batch_size * scale, -1, height * width).transpose(1, 2)
    rows = rows.reshape(batch_size, scale, height, -1).transpose(1, 2)
    return rows.reshape(batch_size, scale * height, scale * width, *channels)


class InputScalingConvolution(nn.Conv2d):
    """A first layer for 0-255 input. It scales its weights, which is cheaper than scaling the image."""

    def __init__(self, ranges: Sequence[float], output_channels: int, overlap: int) -> None:
        super().__init__(
            len(ranges), output_channels, PATCH_SIZE + 2 * overlap, PATCH_SIZE, overlap, bias=False
        )
        self.ranges: Tensor
        self.register_buffer("ranges", torch.tensor(ranges).float().view(-1, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return F.conv2d(x, self.weight / self.ranges, None, self.stride, self.padding)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = create_convolution(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layer(x)


class Encoder(nn.Module):
    """Applies `stem`, then halves the resolution for each of `widths`. Returns the features of all levels."""

    def __init__(self, stem: nn.Conv2d, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        entries = [add_norm_and_activation(stem)]
        entries += [create_convolution(*pair, stride=2) for pair in pairwise([stem.out_channels, *widths])]
        self.levels = nn.ModuleList(
            nn.Sequential(entry, *(Residual(width) for _ in range(depth)))
            for entry, width, depth in zip(entries, [stem.out_channels, *widths], depths, strict=True)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        features = [to_channels_last(x)]
        for level in self.levels:
            features.append(level(features[-1]))
        return features[1:]


class Decoder(nn.Module):
    """Upsamples from the coarsest level through `widths` (fine to coarse) to one head for each output."""

    def __init__(self, widths: Sequence[int], outputs: Sequence[int]) -> None:
        super().__init__()
        steps = list(pairwise(reversed(widths)))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for coarse, fine in steps)
        self.merge = nn.ModuleList(create_convolution(fine, fine) for _, fine in steps)
        self.heads = nn.ModuleList(nn.Conv2d(widths[0], channel_count, 1) for channel_count in outputs)
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        x = features[-1]
        for narrow, merge, skip in zip(self.narrow, self.merge, features[-2::-1], strict=False):
            x = merge(skip + F.interpolate(narrow(x), scale_factor=2.0))
        with torch.autocast(x.device.type, enabled=False):  # uv needs float32
            x = x.float()
            return [head(x) for head in self.heads]
