"""A surface as layers at the frame's resolution, and the composite of a design on them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from livetee.geometry.texture import Texture
from livetee.media.designs import Window
from livetee.runtime.compositing import FIXED_POINT_SCALE, apply_blur
from livetee.runtime.material import relight_texture


def _approximate_magnitude(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """np.hypot of uint8 images, to within 3%."""
    larger = cv2.max(first, second)
    return cv2.max(larger, cv2.addWeighted(larger, 0.9, cv2.min(first, second), 0.485, 0))


@dataclass(frozen=True)
class SurfaceLayers:
    """Over `window` of the frame. Colors are sRGB."""

    window: Window
    uv: np.ndarray  # (h, w, 2) float32, continued over the cloth around the print
    visible: np.ndarray  # (h, w) uint8: 255 on visible cloth
    light: np.ndarray  # (h, w, 4) uint8: Surface.light times FIXED_POINT_SCALE
    plain: np.ndarray  # (h, w, 3) uint8: the frame with the print erased
    erased: np.ndarray  # (h, w) uint8: the opacity with which cloth replaced the ink
    extent: np.ndarray  # the print's width and height in pixels
    blur: float  # Gaussian radius in pixels

    @property
    def matte(self) -> np.ndarray:
        """(h, w) float32: 1 on visible cloth."""
        return self.visible / np.float32(255)

    @property
    def shade(self) -> np.ndarray:
        """(h, w, 3) float32: white ink, from 0 to about 1."""
        return self.light[..., :3] / np.float32(FIXED_POINT_SCALE)

    @property
    def sheen(self) -> np.ndarray:
        """(h, w) float32: black ink, from 0 to 1."""
        return self.light[..., 3] / np.float32(FIXED_POINT_SCALE)

    def composite_design(self, design: Texture, to_design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The window with `design`, and the uint8 mask of changed pixels. The 3x3 `to_design` maps uv."""
        extent = self.extent / math.sqrt(cv2.determinant(to_design))
        texture = relight_texture(design, self.uv, self.light, self.visible, to_design, extent)
        ink = apply_blur(texture.sample_clipped(self.uv, to_design, extent), self.blur)
        alpha = cv2.extractChannel(ink, 3)
        # One product gives the shaded ink, and in the alpha channel the black level.
        shaded = cv2.multiply(ink, self.light, scale=1 / FIXED_POINT_SCALE)
        black, limit, visible = (
            cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB)
            for gray in (cv2.extractChannel(shaded, 3), alpha, self.visible)
        )
        # Light adds linearly, and sRGB values are close to its square root.
        lit = cv2.min(_approximate_magnitude(cv2.cvtColor(shaded, cv2.COLOR_RGBA2RGB), black), limit)
        opacity = cv2.multiply(alpha, self.visible, scale=1 / 255)
        background = cv2.multiply(
            self.plain, cv2.cvtColor(cv2.bitwise_not(opacity), cv2.COLOR_GRAY2RGB), scale=1 / 255
        )
        return cv2.add(background, cv2.multiply(lit, visible, scale=1 / 255)), cv2.max(self.erased, opacity)
