"""Still images as upright 8-bit sRGB arrays."""

from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from livetee.media.image_color import flatten_on_white
from livetee.media.image_encode import write_frames
from livetee.media.photo import Photo, decode_frames


def read_photo(path: Path) -> Photo:
    """The main image, or the first frame or page."""
    with closing(decode_frames(path)) as frames:
        return next(frames)


def read_rgba(path: Path) -> np.ndarray:
    """(H, W, 4) uint8 sRGB with straight alpha."""
    pixels = read_photo(path).srgb
    return np.array(pixels) if pixels.shape[2] == 4 else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)


def read_rgb(path: Path) -> np.ndarray:
    """(H, W, 3) uint8 sRGB, composited over white."""
    return np.array(flatten_on_white(read_photo(path).srgb))


def write_photo(path: Path, pixels: np.ndarray) -> None:
    """Writes (H, W, 3 or 4) uint8 sRGB in the format of the suffix, with no metadata."""
    write_frames(path, [Photo(pixels)])
