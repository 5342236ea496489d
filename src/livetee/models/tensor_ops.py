"""Operations on (N, C, H, W) float images and coordinate fields. Colors are sRGB from 0 to 1."""

import torch
from torch import Tensor
from torch.nn import functional as F

from livetee.geometry.crop import MARGIN, SPAN


def make_centered_grid(size: int, device: torch.device | None = None) -> Tensor:
    """(1, 2, size, size): the x and y of each pixel center, from -0.5 to 0.5."""
    steps = (torch.arange(size, device=device) + 0.5) / size - 0.5
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"))[None]


def make_crop_grid(size: int, device: torch.device | None = None) -> Tensor:
    """(1, 2, size, size): the uv of a flat print in a perfect crop."""
    return (make_centered_grid(size, device) + 0.5) * SPAN - MARGIN


def resize_square(image: Tensor, size: int, antialias: bool = False) -> Tensor:
    return F.interpolate(image, size=(size, size), mode="bilinear", antialias=antialias)


def apply_box_filter(image: Tensor, size: int) -> Tensor:
    """The mean over windows of odd `size`, at the input's resolution."""
    return F.avg_pool2d(image, size, 1, size // 2, count_include_pad=False)


def convert_to_gray(rgb: Tensor) -> Tensor:
    return 0.3 * rgb[:, 0:1] + 0.59 * rgb[:, 1:2] + 0.11 * rgb[:, 2:3]


def normalize_contrast(gray: Tensor) -> Tensor:
    """Zero mean and unit variance in windows of about 16 px. Sides must be multiples of 8."""
    centered = gray - F.interpolate(F.avg_pool2d(gray, 8), scale_factor=8.0, mode="bilinear")
    deviation = (F.avg_pool2d(centered * centered, 8) + 0.02**2).sqrt()
    return centered / F.interpolate(deviation, scale_factor=8.0, mode="bilinear")


def sample_image(image: Tensor, xy: Tensor, padding: str = "border") -> Tensor:
    """Bilinear samples at (N, 2, H, W) `xy`, which runs from 0 to 1 across `image`."""
    return F.grid_sample(image, (2 * xy - 1).permute(0, 2, 3, 1), padding_mode=padding, align_corners=False)


def rotate_points(xy: Tensor, angle: Tensor) -> Tensor:
    """About the origin, by (N, 1, 1, 1) radians."""
    cosine, sine, x, y = angle.cos(), angle.sin(), xy[:, :1], xy[:, 1:]
    return torch.cat([cosine * x - sine * y, sine * x + cosine * y], 1)


def compute_square_coverage(uv: Tensor, side: Tensor | float, margin: Tensor | float = 0.0) -> Tensor:
    """The fraction of each pixel inside the unit square, which is `side` px wide, grown by `margin` in uv."""
    return ((0.5 + margin - (uv - 0.5).abs().amax(1, keepdim=True)) * side + 0.5).clamp(0, 1)


def render_template(template: Tensor, uv: Tensor) -> Tensor:
    """An RGBA `template` drawn through `uv`. Outside it, the colors continue and alpha is 0."""
    rendered = sample_image(template, uv)
    coverage = compute_square_coverage(uv, uv.shape[-1] / SPAN)
    return torch.cat([rendered[:, :3], rendered[:, 3:] * coverage], 1)
