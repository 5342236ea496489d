"""A batched camera: blur, tone curve, resolution, noise and JPEG compression."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from livetee.datasets.batch_random import BatchRandom
from livetee.models.tensor_ops import convert_to_gray, make_centered_grid, resize_square, rotate_points

BLOCK_SIZE = 8  # of JPEG's transform


def apply_random_blur(image: Tensor, random: BatchRandom, max_sigma: float) -> Tensor:
    """An anisotropic Gaussian of up to `max_sigma` px, sometimes with sharpening."""
    xy = rotate_points(9 * make_centered_grid(9, image.device), random.draw_angle())
    sigma = 0.25 + max_sigma * random.draw_uniform() ** 3
    sigma = torch.cat([sigma + random.draw_flag(0.15) * random.draw_uniform(0, 2 * max_sigma), sigma], 1)
    kernels = [(-0.5 * (xy / width).square().sum(1, keepdim=True)).exp() for width in (sigma, sigma + 0.8)]
    kernel, wide = (values / values.sum((2, 3), keepdim=True) for values in kernels)
    kernel = kernel + random.draw_flag(0.3) * random.draw_uniform(0, 0.9) * (kernel - wide)
    padded = F.pad(image, (4, 4, 4, 4), mode="replicate").flatten(0, 1)[None]
    return F.conv2d(padded, kernel.repeat_interleave(image.shape[1], 0), groups=padded.shape[1]).view(
        image.shape
    )


def _quantize_blocks(image: Tensor, step: Tensor) -> Tensor:
    """Rounds the cosine transform of each block to `step`, and more coarsely at high frequencies."""
    index = torch.arange(BLOCK_SIZE, device=image.device)
    basis = F.normalize((math.pi / BLOCK_SIZE * index[:, None] * (index + 0.5)).cos(), dim=1)
    transform = torch.kron(basis, basis)
    steps = step[..., None] * (1 + 0.6 * (index[:, None] + index).flatten())
    blocks = F.pixel_unshuffle(image, BLOCK_SIZE).unflatten(1, (-1, BLOCK_SIZE**2)).movedim(2, -1)
    blocks = (blocks @ transform.T / steps).round() * steps @ transform
    return F.pixel_shuffle(blocks.movedim(-1, 2).flatten(1, 2), BLOCK_SIZE)


def _compress_image(rgb: Tensor, step: Tensor) -> Tensor:
    gray = convert_to_gray(rgb)
    chroma = resize_square(_quantize_blocks(F.avg_pool2d(rgb - gray, 2), 2 * step), rgb.shape[-1])
    return _quantize_blocks(gray, step) + chroma


def record_images(images: list[Tensor], scales: list[float], max_noise: float) -> list[Tensor]:
    """Each sample is stored at one of `scales` and enlarged again. All `images` get the same noise."""
    size, outputs = images[0].shape[-1], [torch.empty_like(image) for image in images]
    choices = torch.randint(len(scales), (len(images[0]),))
    for choice in choices.unique().tolist():
        indices = (choices == choice).nonzero()[:, 0].to(images[0].device)
        random, stored_size = (
            BatchRandom(len(indices), indices.device),
            16 * round(size * scales[choice] / 16),
        )
        noise = random.draw_normal(1, stored_size) + 0.6 * random.draw_normal(3, stored_size)
        noise = (
            (noise + 0.4 * random.draw_field(3, stored_size // 4, stored_size))
            * max_noise
            * random.draw_uniform() ** 2
        )
        step, is_compressed = random.draw_log_uniform(1.5, 12) / 255, random.draw_flag(0.6).bool()
        for image, output in zip(images, outputs, strict=True):
            stored = (resize_square(image[indices], stored_size, antialias=True) + noise).clamp(0, 1)
            stored = torch.where(is_compressed, _compress_image(stored, step), stored)
            output[indices] = resize_square(stored, size).clamp(0, 1)
    return outputs


@dataclass(frozen=True)
class ToneCurve:
    exposure: Tensor  # per color, so it includes the white balance
    haze: Tensor
    contrast: Tensor
    shoulder: Tensor  # 1 where highlights roll off, 0 where they clip

    @classmethod
    def draw_random(cls, random: BatchRandom, strength: Tensor) -> Self:
        exposure = random.choose_between(
            random.draw_uniform(0.65, 1.15), random.draw_log_uniform(0.3, 1), 0.3
        )
        exposure = random.choose_between(exposure, random.draw_log_uniform(0.06, 1.6), 0.17)
        return cls(
            exposure * (0.13 * strength * random.draw_flag(0.6) * random.draw_normal(3)).exp(),
            strength * random.draw_uniform(0, 0.13) ** 2,
            1 + strength * random.draw_uniform(-0.08, 0.2),
            random.draw_flag(0.4),
        )

    def encode_radiance(self, radiance: Tensor) -> Tensor:
        """sRGB, from 0 to 1 and beyond."""
        linear = (radiance * self.exposure + self.haze).clamp(min=1e-5)
        linear = torch.lerp(linear, 1.25 * linear / (1 + (1.25 * linear) ** 3) ** (1 / 3), self.shoulder)
        return (linear ** (1 / 2.2) * self.contrast - 0.25 * (self.contrast - 1)).clamp(min=0)
