"""Checks of frames and boxes."""

import numpy as np

from livetee.errors import LiveteeError

Box = tuple[float, float, float, float]  # x, y, width, height in pixels


def parse_box(text: str) -> Box:
    try:
        x, y, width, height = map(float, text.split(","))
    except ValueError:
        raise LiveteeError(f"a box takes four numbers, X,Y,WIDTH,HEIGHT, not {text[:60]!r}") from None
    return x, y, width, height


def validate_box(box: Box) -> Box:
    """Four floats, from any sequence or array of four numbers."""
    try:
        x, y, width, height = np.asarray(box, float).reshape(4).tolist()
    except (TypeError, ValueError):
        raise LiveteeError(f"box must be four numbers, (x, y, width, height), not {str(box)[:60]}") from None
    return x, y, width, height


def validate_frame(pixels: np.ndarray, name: str = "frame", channels: tuple[int, ...] = (3,)) -> np.ndarray:
    if not (isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8 and pixels.ndim == 3 and pixels.size):
        raise LiveteeError(f"a {name} must be a uint8 array of shape (height, width, channels)")
    if pixels.shape[2] not in channels:
        raise LiveteeError(
            f"a {name} must have {' or '.join(map(str, channels))} channels, not {pixels.shape[2]}"
        )
    return np.ascontiguousarray(pixels)
