"""Thumbnails of designs and prints. The page's editor also uses them as textures."""

import io

import numpy as np
from PIL import Image

from livetee.geometry.texture import Texture

THUMBNAIL_SIDE = 384


def encode_thumbnail(pixels: np.ndarray) -> bytes:
    """WebP with the aspect ratio and the transparency of `pixels`, which is RGB or RGBA."""
    return encode_texture(Texture(pixels))


def encode_texture(texture: Texture) -> bytes:
    extent = texture.compute_extent(1)
    size = (extent * THUMBNAIL_SIDE / extent.max()).round().clip(1).astype(int).tolist()
    resized = texture.get_resized_copy(*size)
    image = Image.frombytes(
        "RGBa" if texture.is_transparent else "RGB", resized.shape[1::-1], resized.tobytes()
    )
    image.convert("RGBA").save(encoded := io.BytesIO(), "WEBP", quality=90)
    return encoded.getvalue()
