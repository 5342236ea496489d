"""Images that are sampled through uv: prints and designs."""

import cv2
import numpy as np

from livetee.geometry.transforms import resize_image

MAX_SIDE = 4096
MAX_CACHED_COPIES = 32
# Pixel art is at most PIXEL_ART_SIDE a side, or PALETTE_ART_SIDE with at most PALETTE_SIZE colors.
PIXEL_ART_SIDE, PALETTE_ART_SIDE, PALETTE_SIZE = 32, 128, 64
ENLARGED_SIDE = 1024


def _shrink_image(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    size = min(width, pixels.shape[1]), min(height, pixels.shape[0])
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _enlarge_pixel_art(pixels: np.ndarray) -> np.ndarray:
    """Upscale pixel art by repetition, since bilinear sampling would blur it; return other images as is."""
    side = max(pixels.shape[:2])
    if side > PALETTE_ART_SIDE:
        return pixels
    color_count = len(np.unique(pixels @ 256 ** np.arange(pixels.shape[2])))
    if color_count == 1 or (side > PIXEL_ART_SIDE and color_count > PALETTE_SIZE):
        return pixels
    return pixels.repeat(ENLARGED_SIDE // side, axis=0).repeat(ENLARGED_SIDE // side, axis=1)


def make_checkerboard() -> np.ndarray:
    """A 384 x 384 RGB test design on which uv errors are easy to see."""
    squares = (np.indices((384, 384)) // 32).sum(axis=0).astype(np.uint8) % 2 * 170 + 70
    return cv2.cvtColor(squares, cv2.COLOR_GRAY2RGB)


def sample_bilinear(pixels: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Bilinear samples of `pixels` at (H, W, 2) float32 `uv`, clamped to the edge."""
    xy = cv2.transform(uv, np.array([[pixels.shape[1], 0, -0.5], [0, len(pixels), -0.5]]))
    return cv2.remap(pixels, xy, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


class Texture:
    """An sRGB uint8 image with anisotropic mipmaps."""

    def __init__(self, pixels: np.ndarray, aspect: float | None = None) -> None:
        """`pixels` is RGB, or RGBA with straight alpha. It is centered in `aspect` (width over height)."""
        if pixels.shape[2] == 4:
            opaque = pixels[..., 3].min() == 255
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB if opaque else cv2.COLOR_RGBA2mRGBA)
        pixels = _enlarge_pixel_art(pixels)
        height, width = pixels.shape[:2]
        self.aspect = aspect or width / height
        padded_size = np.array([max(width, height * self.aspect), max(height, width / self.aspect)])
        scale = min(1, MAX_SIDE / padded_size.max())
        pixels = _shrink_image(pixels, max(1, round(width * scale)), max(1, round(height * scale)))
        x, y = np.round((padded_size * scale - pixels.shape[1::-1]) / 2).clip(0).astype(int)
        if x or y:
            pixels = pixels if pixels.shape[2] == 4 else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
            pixels = cv2.copyMakeBorder(pixels, y, y, x, x, cv2.BORDER_CONSTANT, value=(0, 0, 0, 0))
        self.pixels = pixels  # RGB, or RGBA premultiplied
        self._mipmaps = [pixels]
        while min(self._mipmaps[-1].shape[:2]) >= 64:
            smallest = self._mipmaps[-1]
            self._mipmaps.append(_shrink_image(smallest, smallest.shape[1] // 2, smallest.shape[0] // 2))
        self._rgba_cache = (0, 0), pixels
        self._resized_cache: dict[tuple[int, int], np.ndarray] = {}

    @property
    def is_transparent(self) -> bool:
        return self.pixels.shape[2] == 4

    def compute_extent(self, side: float) -> np.ndarray:
        """The (width, height) with the texture's aspect ratio and an area of `side` squared."""
        return side * self.aspect ** np.array([0.5, -0.5])

    def get_resized_copy(self, width: int, height: int) -> np.ndarray:
        """A cached copy of at most `width` x `height` pixels."""
        resized = self._resized_cache.get((width, height))
        if resized is None:
            larger = [
                mipmap
                for mipmap in self._mipmaps
                if mipmap.shape[1] >= 2 * width and len(mipmap) >= 2 * height
            ]
            resized = _shrink_image(larger[-1] if larger else self.pixels, width, height)
            self._resized_cache = dict(list(self._resized_cache.items())[-MAX_CACHED_COPIES:]) | {
                (width, height): resized
            }
        return resized

    def sample_colors(
        self,
        uv: np.ndarray,
        extent: np.ndarray,
        cloth_color: np.ndarray | None = None,
        ink_transform: np.ndarray | None = None,
    ) -> np.ndarray:
        """RGB uint8 at `uv`, for a print whose (width, height) in frame pixels is `extent`.

        `cloth_color` (sRGB, 0 to 1) fills transparent areas. The 3x4 `ink_transform` recolors the rest.
        """
        pixels = self._select_mip_level(extent)
        # cv2.remap is twice as fast on four channels as on three.
        pixels = sample_bilinear(
            pixels if self.is_transparent else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), uv
        )
        pixels = pixels if self.is_transparent else cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
        return self.flatten_alpha(pixels, cloth_color, ink_transform)

    def sample_clipped(self, uv: np.ndarray, to_texture: np.ndarray, extent: np.ndarray) -> np.ndarray:
        """(H, W, 4) uint8 premultiplied RGBA at `uv` mapped by the 3x3 `to_texture`; transparent outside."""
        pixels = self._get_rgba_level(extent)
        to_pixels = np.array([[pixels.shape[1], 0, -0.5], [0, len(pixels), -0.5]]) @ to_texture
        return cv2.remap(pixels, cv2.transform(uv, to_pixels), None, cv2.INTER_LINEAR)

    def sample_transparency(self, uv: np.ndarray, extent: np.ndarray) -> np.ndarray:
        """One minus alpha at `uv`, from 0 to 1. The texture must have an alpha channel."""
        return 1 - sample_bilinear(self._select_mip_level(extent)[..., 3], uv) / np.float32(255)

    @staticmethod
    def _round_size(extent: np.ndarray) -> tuple[int, int]:
        width, height = (round(2 ** (step / 4)) for step in np.ceil(4 * np.log2(np.maximum(extent, 1))) + 1)
        return width, height

    def _select_mip_level(self, extent: np.ndarray) -> np.ndarray:
        return self.get_resized_copy(*self._round_size(extent))

    def _get_rgba_level(self, extent: np.ndarray) -> np.ndarray:
        """A small image is enlarged, so that its edge fades out over one frame pixel."""
        size, (cached_size, pixels) = self._round_size(extent.clip(max=MAX_SIDE)), self._rgba_cache
        if size != cached_size:
            pixels = self.get_resized_copy(*size)
            pixels = pixels if self.is_transparent else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
            self._rgba_cache = size, (pixels := resize_image(pixels, size))
        return pixels

    @staticmethod
    def flatten_alpha(
        pixels: np.ndarray, cloth_color: np.ndarray | None, ink_transform: np.ndarray | None = None
    ) -> np.ndarray:
        """Convert RGB or premultiplied RGBA to RGB; the other parameters are as in `sample`."""
        if pixels.shape[2] == 3:
            return pixels if ink_transform is None else cv2.transform(pixels, ink_transform)
        cloth_color, ink_transform = (
            np.ones(3) if cloth_color is None else cloth_color,
            np.eye(3, 4) if ink_transform is None else ink_transform,
        )
        return cv2.transform(
            pixels,
            np.column_stack(
                [ink_transform[:, :3], ink_transform[:, 3] / 255 - cloth_color, 255 * cloth_color]
            ),
        )
