"""A user's print as ink that can be rendered on any cloth."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import torch

from livetee.datasets.asset_bank import CANVAS_SIZE, stack_images
from livetee.datasets.template_samples import KnownPrint
from livetee.geometry.texture import Texture
from livetee.runtime.template import create_templates

MIN_PLAIN_BORDER = 0.7  # the fraction of the border that has one color, in an image of ink on cloth
CLOTH_DISTANCE, INK_DISTANCE = 20, 50  # in levels from the cloth's color, where alpha is 0 and 1


@dataclass(frozen=True)
class PrintArtwork:
    texture: Texture
    cloth_color: np.ndarray | None = None  # sRGB from 0 to 1, on which the ink shows; None for a panel

    @classmethod
    def from_pixels(cls, rgba: np.ndarray) -> Self:
        """An opaque image with a plain border shows ink on cloth, so the border's color turns transparent."""
        texture, cloth_color = Texture(rgba), create_templates(rgba, "the print")[0].border_color
        if texture.is_transparent:
            return cls(texture, cloth_color / 255)
        rgb = texture.get_resized_copy(*texture.compute_extent(1024).round().astype(int))
        distance = np.abs(rgb - cloth_color).max(axis=2)
        border = np.concatenate([distance[0], distance[-1], distance[:, 0], distance[:, -1]])
        if np.mean(border < CLOTH_DISTANCE) < MIN_PLAIN_BORDER:
            return cls(texture)
        alpha = np.interp(distance, [CLOTH_DISTANCE, INK_DISTANCE], [0, 255]).astype(np.uint8)
        return cls(Texture(np.dstack([rgb, alpha])), cloth_color / 255)

    def to_known_print(self, probability: float, device: torch.device) -> KnownPrint:
        pixels = self.texture.pixels
        rgba = pixels if self.texture.is_transparent else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        return KnownPrint(stack_images([rgba], CANVAS_SIZE, device) / 255, self.texture.aspect, probability)
