"""Conversions between an image's ICC profile and sRGB, and between 8 and 16 bits."""

import io

import cv2
import numpy as np
from PIL import Image, ImageCms

PROFILE_MODES = {"RGB": "RGB", "GRAY": "L", "CMYK": "CMYK"}  # Pillow mode, by ICC color space


def get_profile_mode(profile: bytes | None) -> str | None:
    """The Pillow mode that an ICC `profile` describes. None if LittleCMS cannot convert from it."""
    try:
        parsed = ImageCms.ImageCmsProfile(io.BytesIO(profile or b""))
        mode = PROFILE_MODES[parsed.profile.xcolor_space.strip()]
        ImageCms.buildTransform(parsed, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, KeyError, UnicodeDecodeError, ImageCms.PyCMSError):
        return None
    return mode


def convert_to_srgb(image: Image.Image, profile: bytes) -> np.ndarray:
    """(H, W, 3) uint8, from an `image` in the mode of `profile`."""
    transform = ImageCms.buildTransform(
        io.BytesIO(profile), ImageCms.createProfile("sRGB"), image.mode, "RGB"
    )
    return np.asarray(transform.apply(image))


def convert_from_srgb(rgb: np.ndarray, profile: bytes) -> np.ndarray:
    """(H, W, 3) uint8 sRGB to an RGB `profile`."""
    transform = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), io.BytesIO(profile), "RGB", "RGB")
    return np.asarray(transform.apply(Image.fromarray(rgb)))


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=1 / 257)


def flatten_on_white(pixels: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8, from RGB or from RGBA with straight alpha."""
    if pixels.shape[2] == 3:
        return pixels
    image = Image.fromarray(pixels)
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"))


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
