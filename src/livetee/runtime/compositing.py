"""Texture mapping, shading and alpha blending."""

from dataclasses import dataclass

import cv2
import numpy as np

from livetee.geometry.surface import Surface
from livetee.geometry.texture import Texture
from livetee.runtime.material import LitTexture, relight_texture

FIXED_POINT_SCALE = 200  # the uint8 value of a factor of 1, which leaves headroom up to 1.275
SAMPLING_BLUR = 0.6  # pixels; the blur that mipmapping and interpolation already add


def apply_blur(image: np.ndarray, radius: float) -> np.ndarray:
    radius = np.sqrt(max(radius**2 - SAMPLING_BLUR**2, 0))
    return cv2.GaussianBlur(image, (2 * int(2 * radius + 1) + 1,) * 2, radius) if radius > 0.35 else image


@dataclass(frozen=True)
class Canvas:
    """A surface resampled to the pixels of a window of the frame."""

    uv: np.ndarray  # (h, w, 2) float32
    mask: np.ndarray  # (h, w) float32
    shade: np.ndarray  # (h, w, 3) float32: white ink, from 0 to about 1
    sheen: np.ndarray  # (h, w, 3) float32: black ink, from 0 to 255
    extent: np.ndarray  # the print's width and height in window pixels
    blur: float  # Gaussian radius in window pixels
    inks: np.ndarray | None  # as in Surface
    to_frame: np.ndarray

    @classmethod
    def from_surface(cls, surface: Surface, to_frame: np.ndarray, size: tuple[int, int]) -> "Canvas":
        white, black = cv2.cvtColor(surface.light, cv2.COLOR_RGBA2RGB), surface.light[..., 3] * 255
        shade, sheen = surface.resample_maps([white, black], to_frame, size)
        (uv, mask), scale = surface.resample_uv_and_mask(to_frame, size), to_frame[0, 0]
        blur, sheen = surface.blur / scale, cv2.cvtColor(sheen, cv2.COLOR_GRAY2RGB)
        return cls(
            uv,
            apply_blur(mask, blur),
            shade,
            sheen,
            surface.crop.extent / scale,
            blur,
            surface.inks,
            to_frame,
        )

    def relight_texture(self, texture: Texture) -> Texture | LitTexture:
        return relight_texture(texture, self.uv, self.shade, self.mask, np.eye(3), self.extent)

    def sample_ink(self, texture: Texture | LitTexture, cloth_color: np.ndarray | None = None) -> np.ndarray:
        """The unlit texture with the photo's blur, as (h, w, 3) uint8 RGB."""
        return apply_blur(texture.sample_colors(self.uv, self.extent, cloth_color, self.inks), self.blur)

    def render_texture(self, texture: Texture, cloth_color: np.ndarray | None = None) -> np.ndarray:
        """The lit texture over the whole window, as (h, w, 3) uint8 RGB."""
        return self.apply_lighting(self.sample_ink(texture, cloth_color))

    def apply_lighting(self, ink: np.ndarray) -> np.ndarray:
        shaded = cv2.multiply(ink, self.shade, dtype=cv2.CV_32F)
        # Light adds linearly, and sRGB values are close to its square root.
        return cv2.convertScaleAbs(cv2.magnitude(shaded, self.sheen, shaded))


def to_uint8(values: np.ndarray, scale: float) -> np.ndarray:
    """Multiply floats by `scale`, then round and saturate to uint8."""
    return cv2.convertScaleAbs(cv2.threshold(values, 0, 0, cv2.THRESH_TOZERO)[1], alpha=scale)


def dilate_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    """Dilate a boolean mask with a square kernel of `radius` pixels; the result is uint8, 0 or 1."""
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * round(radius) + 1,) * 2, np.uint8))


def blend_images(background: np.ndarray, foreground: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Blend two (H, W, 3) uint8 images with the (H, W) uint8 `alpha` of the foreground."""
    alpha = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    foreground = cv2.multiply(foreground, alpha, scale=1 / 255)
    return cv2.add(
        cv2.multiply(background, cv2.bitwise_not(alpha, alpha), alpha, scale=1 / 255), foreground, foreground
    )
