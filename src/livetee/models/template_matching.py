"""Networks that find a template in a frame: descriptors, and a first offset from their correlation."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from livetee.models.tensor_ops import convert_to_gray, make_crop_grid, normalize_contrast

STRIDE, GRID_SIZE = 8, 20  # pixels per descriptor; descriptors along a crop's side


def make_conv_block(in_channels: int, out_channels: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


def make_zero_head(in_channels: int, out_channels: int) -> nn.Conv2d:
    head = nn.Conv2d(in_channels, out_channels, 1)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


def run_in_float32(head: nn.Module, features: Tensor) -> Tensor:
    with torch.autocast(features.device.type, enabled=False):
        return head(features.float())


def concatenate_features(*features: Tensor) -> Tensor:
    stacked = torch.cat(features, 1)
    return stacked if torch.jit.is_tracing() else stacked.contiguous(memory_format=torch.channels_last)


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.block = make_conv_block(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.block(features)


class FeaturePyramid(nn.Module):
    """A U-Net with additive skips, from and to widths[0] channels. `depths` counts blocks per level."""

    def __init__(self, widths: list[int], depths: list[int]) -> None:
        super().__init__()
        entries = [nn.Identity(), *(make_conv_block(*pair, stride=2) for pair in pairwise(widths))]
        self.levels = nn.ModuleList(
            nn.Sequential(entry, *(ResidualBlock(width) for _ in range(depth)))
            for entry, width, depth in zip(entries, widths, depths, strict=True)
        )
        self.projections = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in pairwise(widths[::-1]))
        self.merges = nn.ModuleList(make_conv_block(width, width) for width in widths[-2::-1])

    def encode_levels(self, features: Tensor) -> list[Tensor]:
        """From the finest to the coarsest."""
        return [features := level(features) for level in self.levels]

    def decode_levels(self, levels: list[Tensor]) -> Tensor:
        features = levels[-1]
        for project, merge, skip in zip(self.projections, self.merges, levels[-2::-1], strict=True):
            features = merge(skip + F.interpolate(project(features), scale_factor=2.0))
        return features

    def forward(self, features: Tensor) -> Tensor:
        return self.decode_levels(self.encode_levels(features))


class DescriptorNetwork(nn.Module):
    """Unit descriptors for frames and templates. They tolerate 25 degrees of rotation and 30% of scale."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(make_conv_block(8, 32, 4, 6), ResidualBlock(32), make_conv_block(32, 64, 2))
        self.unet = FeaturePyramid([64, 96], [2, 2])
        self.head = nn.Conv2d(64, 64, 1)

    def forward(self, rgba: Tensor) -> Tensor:
        """(N, 4, H, W) to (N, 64, H / 8, W / 8). Alpha is 0 outside a template. Sides are multiples of 16."""
        rgb, alpha = rgba[:, :3], rgba[:, 3:]
        gray = convert_to_gray(rgb)
        colors = torch.cat([2 * rgb - 1, normalize_contrast(gray), (rgb - gray) / (gray + 0.15)], 1)
        features = self.unet(self.stem(concatenate_features(colors * alpha, alpha)))
        return F.normalize(run_in_float32(self.head, features), dim=1)


class CoarseMatcher(nn.Module):
    cells: Tensor

    def __init__(self) -> None:
        super().__init__()
        cells = make_crop_grid(GRID_SIZE).flatten(2)[0].T
        self.register_buffer("cells", cells, persistent=False)
        self.no_match_logit = nn.Parameter(torch.tensor(0.6))
        self.stem = make_conv_block(8, 48)
        self.unet = FeaturePyramid([48, 64, 96], [1, 1, 2])
        self.head = make_zero_head(48, 2)

    def correlate_descriptors(self, frame: Tensor, template: Tensor, valid: Tensor) -> Tensor:
        """(N, frame cells, template cells + 1) logits. The last class is 'not on this print'."""
        with torch.autocast(frame.device.type, enabled=False):
            similarity = frame.flatten(2).transpose(1, 2) @ template.flatten(2) - 4 * (1 - valid.flatten(2))
            return 24 * torch.cat([similarity, self.no_match_logit.expand(*similarity.shape[:2], 1)], 2)

    def estimate_offset(self, logits: Tensor) -> Tensor:
        """(N, 2, GRID_SIZE, GRID_SIZE), in uv."""
        with torch.autocast(logits.device.type, enabled=False):
            # A Gaussian prior on the displacement. Its terms that are constant in a row drop out of softmax.
            prior = (2 * self.cells @ self.cells.T - self.cells.square().sum(1)) / (2 * 0.2**2)
            probability = (logits[..., :-1] + prior).softmax(2)
            uv = probability @ self.cells
            deviation = ((probability @ self.cells**2 - uv**2).clamp(min=0) + 1e-5).sqrt()
            matched = 1 - logits.softmax(2)[..., -1:]
            weight = 2 * matched * (-12 * deviation.sum(2, keepdim=True)).exp()
            position = self.cells.expand_as(uv) - 0.5
            columns = torch.cat(
                [10 * (uv - self.cells) * weight, weight, matched, 8 * deviation, position], 2
            )
        features = concatenate_features(columns.transpose(1, 2).reshape(-1, 8, GRID_SIZE, GRID_SIZE))
        return 0.1 * run_in_float32(self.head, self.unet(self.stem(features)))

    def forward(self, crop: Tensor, template: Tensor, valid: Tensor) -> Tensor:
        """The offset, from the descriptors of a crop and of its template, and the template's valid cells."""
        return self.estimate_offset(self.correlate_descriptors(crop, template, valid))
