"""Contact sheets."""

import numpy as np
from PIL import Image, ImageDraw

HEADER_HEIGHT = 28
ZOOM_FACTOR = 3


def zoom_image(image: np.ndarray, center: np.ndarray) -> np.ndarray:
    """The region around the (x, y) `center`, enlarged to the image's size with nearest-neighbor sampling."""
    size = np.array(image.shape[1::-1])
    corner = np.clip(center - size // ZOOM_FACTOR // 2, 0, size - size // ZOOM_FACTOR).astype(int)
    box = (*corner, *(corner + size // ZOOM_FACTOR))
    return np.asarray(Image.fromarray(image).resize(tuple(size), Image.Resampling.NEAREST, box))


def make_contact_sheet(headings: list[str], rows: list[list[np.ndarray]]) -> np.ndarray:
    """A table of RGB uint8 images of one size, with a heading over each column."""
    table = np.vstack([np.hstack(row) for row in rows])
    header = Image.new("RGB", (table.shape[1], HEADER_HEIGHT), "white")
    for column, heading in enumerate(headings):
        position = (column + 0.5) * table.shape[1] / len(headings), HEADER_HEIGHT / 2
        ImageDraw.Draw(header).text(position, heading, "black", anchor="mm", font_size=16)
    return np.vstack([np.asarray(header), table])
