"""Writes OpenEXR images that are constant outside a window."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np
import OpenEXR


def write_exr(
    path: Path,
    size: tuple[int, int],
    window: tuple[slice, slice],
    pixels: np.ndarray,
    background: Sequence[float],
    pixel_aspect: Fraction = Fraction(1),
) -> None:
    """An image of `size` (width, height): `background` (RGB or RGBA), with `pixels` in `window`.

    `pixels` is float16 or float32: (h, w, channels), or (h, w) for the same value in every channel.
    """
    planes = np.empty((len(background), size[1], size[0]), pixels.dtype)
    planes[:] = np.array(background, pixels.dtype)[:, None, None]
    planes[:, *window] = np.atleast_3d(pixels).transpose(2, 0, 1)
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "pixelAspectRatio": float(pixel_aspect)}
    try:
        OpenEXR.File(header, dict(zip("RGBA", planes, strict=False))).write(str(path))
    except RuntimeError as error:
        raise OSError(error) from None
