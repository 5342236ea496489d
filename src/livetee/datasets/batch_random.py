"""Random parameters for a batch, from torch's global generator. Scalars have shape (N, 1, 1, 1)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from livetee.models.tensor_ops import resize_square


@dataclass(frozen=True)
class BatchRandom:
    count: int
    device: torch.device
    group_size: int = 1  # consecutive samples that get the same parameters, but not the same bank items

    def _repeat_in_groups(self, values: Tensor) -> Tensor:
        return values.repeat_interleave(self.group_size, 0)

    def draw_uniform(self, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        values = torch.rand(self.count // self.group_size, channels, 1, 1, device=self.device)
        return self._repeat_in_groups(values * (high - low) + low)

    def draw_log_uniform(self, low: float, high: float) -> Tensor:
        return self.draw_uniform(math.log(low), math.log(high)).exp()

    def draw_normal(self, channels: int = 1, size: int = 1) -> Tensor:
        values = torch.randn(self.count // self.group_size, channels, size, size, device=self.device)
        return self._repeat_in_groups(values)

    def draw_flag(self, probability: float) -> Tensor:
        """1.0 with `probability`, otherwise 0.0."""
        return (self.draw_uniform() < probability).float()

    def draw_angle(self) -> Tensor:
        return self.draw_uniform(0, math.tau)

    def draw_field(self, channels: int, cell_count: int, size: int) -> Tensor:
        """Smooth noise of about unit variance, with `cell_count` control points along a side."""
        coarse = self.draw_normal(channels, cell_count)
        if 4 * cell_count <= size:
            coarse = F.interpolate(coarse, scale_factor=4, mode="bicubic")
        return resize_square(coarse, size)

    def draw_items(self, bank: Tensor) -> Tensor:
        """Images from a uint8 `bank`, scaled to 0..1."""
        return bank[torch.randint(len(bank), (self.count,), device=self.device)] / 255

    def draw_color(self) -> Tensor:
        """(N, 3, 1, 1) sRGB. About half are near white, black or gray; some are fully saturated."""
        gray = self.choose_between(self.draw_uniform(0.05, 0.22), self.draw_uniform(0.84, 1), 0.55)
        gray = self.choose_between(gray, self.draw_uniform(0.2, 0.85), 0.2) + 0.015 * self.draw_normal(3)
        color = self.draw_uniform(-0.15, 1.1, 3) * self.choose_between(1.0, 0.4, 0.2)
        return self.choose_between(gray, color, 0.45).clamp(0, 1)

    def choose_between(self, default: Tensor | float, other: Tensor | float, probability: float) -> Tensor:
        """For each sample, `other` with `probability`."""
        return torch.where(self.draw_uniform() < probability, other, default)
