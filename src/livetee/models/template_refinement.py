"""Networks that compare a crop with the template drawn through the current uv.

`pair` is (N, 7, S, S): the crop's RGB, then the drawn template's RGBA. `appearance` has six channels: the
logits of visible cloth and of ink, then the light (white ink's RGB and black ink's gray level).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from livetee.models.template_matching import (
    CoarseMatcher,
    DescriptorNetwork,
    FeaturePyramid,
    ResidualBlock,
    concatenate_features,
    make_conv_block,
    make_zero_head,
    run_in_float32,
)
from livetee.models.tensor_ops import apply_box_filter, convert_to_gray, normalize_contrast


def _compute_alignment_features(pair: Tensor) -> Tensor:
    """Both images at unit contrast, and the Lucas-Kanade terms of their difference."""
    observed, expected = (normalize_contrast(convert_to_gray(rgb)) for rgb in (pair[:, :3], pair[:, 3:6]))
    padded = F.pad(expected, (1, 1, 1, 1))
    slopes = [padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]]
    residual = 0.5 * (observed - expected).clamp(-2, 2)
    return concatenate_features(
        observed, expected, residual * slopes[0], residual * slopes[1], residual.abs()
    )


def _compute_hue_error(ratio: Tensor) -> Tensor:
    """How much the color channels of a ratio of images differ. Shading leaves it at 0; occluders do not."""
    return 2 * ((ratio[:, :1] - ratio[:, 1:2]).abs() + (ratio[:, 2:] - ratio[:, 1:2]).abs()).clamp(max=1.5)


class Refiner(nn.Module):
    """Corrects the uv offset, estimates the appearance, and scores the match."""

    def __init__(self, stem_width: int, widths: list[int], depths: list[int]) -> None:
        super().__init__()
        self.alignment_stem = nn.Conv2d(5, stem_width, 4, 2, 1, bias=False)
        self.color_stem = nn.Conv2d(17, stem_width, 1, bias=False)
        self.stem = nn.Sequential(
            nn.BatchNorm2d(stem_width), nn.ReLU(inplace=True), make_conv_block(stem_width, widths[0], 2, 4)
        )
        self.level_bias = nn.Conv2d(2, widths[0], 1)
        self.unet = FeaturePyramid(widths, depths)
        self.context = nn.Sequential(nn.Conv2d(widths[-1], widths[-1], 1), nn.ReLU(inplace=True))
        self.context_bias = make_zero_head(widths[-1], widths[-1])
        self.match_head = make_zero_head(widths[-1], 1)
        self.output_block = ResidualBlock(widths[0])
        self.head = make_zero_head(widths[0], 4 * 9)

    def forward(self, pair: Tensor, offset: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At S = 160 and an 80 px `offset`: the new offset, the appearance, and the (N,) logit of a match."""
        halved = F.avg_pool2d(pair, 2)
        crop, drawn, alpha = halved[:, :3], halved[:, 3:6], halved[:, 6:]
        crop_level, drawn_level = (
            rgb[..., 16:-16, 16:-16].mean((1, 2, 3), keepdim=True) + 0.04 for rgb in (crop, drawn)
        )
        crop, drawn = crop / crop_level, drawn / drawn_level
        ratio = ((crop + 0.1) / (drawn + 0.1)).clamp(max=4)
        detail = offset - apply_box_filter(offset, 5)
        chroma = 3 * (crop[:, ::2] - crop[:, 1:2])
        hue_error = _compute_hue_error(ratio)
        colors = concatenate_features(
            crop - 1, drawn - 1, ratio - 1, hue_error, chroma, alpha, 10 * offset, (150 * detail).clamp(-3, 3)
        )
        features = self.stem(self.alignment_stem(_compute_alignment_features(pair)) + self.color_stem(colors))
        exposure = self.level_bias(torch.cat([crop_level, drawn_level], 1).log() + 1)
        *levels, coarsest = self.unet.encode_levels(features + exposure)
        context = self.context(coarsest.mean((2, 3), keepdim=True))
        features = self.unet.decode_levels([*levels, coarsest + self.context_bias(context)])
        maps = F.pixel_shuffle(run_in_float32(self.head, self.output_block(features)), 2)
        step, smoothing, logits, shading, tint, black = maps.split([2, 1, 2, 1, 2, 1], 1)
        tint = 0.1 * torch.cat([tint[:, :1], -tint.mean(1, keepdim=True), tint[:, 1:]], 1)
        white = (crop_level / drawn_level).sqrt() * (0.3 * shading + tint).clamp(-4, 2).exp()
        return (
            offset + 0.01 * step - smoothing.sigmoid() * detail,
            torch.cat([3 * logits, white, 0.1 * black + 0.05], 1),
            3 * run_in_float32(self.match_head, context).flatten(),
        )


class DetailNetwork(nn.Module):
    """Sharpens a refiner's appearance to the pair's resolution: edges of fingers and strokes, and grain."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = make_conv_block(16, 24, 2, 4)
        self.unet = FeaturePyramid([24, 32, 48], [1, 1, 2])
        self.head = make_zero_head(24, 4 * 4)

    def forward(self, pair: Tensor, appearance: Tensor) -> Tensor:
        """`appearance` has been resized to the pair's size, whose sides are multiples of 8."""
        crop, drawn, alpha = pair[:, :3], pair[:, 3:6], pair[:, 6:]
        logits, white, black = appearance[:, :2], appearance[:, 2:5], appearance[:, 5:]
        expected = ((drawn * white).square() + black.square()).sqrt()
        ratio, level = ((crop + 0.06) / (expected + 0.06)).log(), convert_to_gray(white)
        gray_ratio = convert_to_gray(ratio)
        grain = (gray_ratio - apply_box_filter(gray_ratio, 5)).clamp(-0.2, 0.2)
        errors = 2 * ratio, _compute_hue_error(ratio), 3 * gray_ratio.abs()
        features = concatenate_features(
            2 * crop / (level + 0.1) - 1, 2 * drawn - 1, *errors, 10 * grain, alpha, logits.sigmoid(), level
        )
        maps = F.pixel_shuffle(run_in_float32(self.head, self.unet(self.stem(features))), 2)
        gain = (0.05 * maps[:, 2:3] + (maps[:, 3:] - 1).sigmoid() * grain).exp()
        return torch.cat([logits.clamp(-6, 6) + 3 * maps[:, :2], white * gain, black], 1)


class TemplateNetworks(nn.Module):
    """One set of weights that tracks any print."""

    def __init__(self) -> None:
        super().__init__()
        self.descriptor = DescriptorNetwork()
        self.coarse = CoarseMatcher()
        self.photo_refiner = Refiner(32, [64, 96, 128, 160], [2, 2, 2, 2])
        self.video_refiner = Refiner(16, [48, 64, 96, 128], [1, 2, 1, 1])
        self.detail = DetailNetwork()
