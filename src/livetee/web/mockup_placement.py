"""A Placement relative to a mock-up's box or print area."""

import math

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import CORNERS, Crop
from livetee.geometry.placement import Placement
from livetee.geometry.surface import MIN_SIDE
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import invert_matrix, make_translation, transform_points, warp_image
from livetee.runtime.material import Artwork, list_layers, map_layers
from livetee.runtime.validation import Box

FALLBACK_CENTER = np.array([0.5, 0.4])  # in the photo's width and height
FALLBACK_SIDE = 0.32  # in the photo's shorter side
SUPERSAMPLING, MAX_CANVAS_SIDE = 2, 2048


def choose_fallback_box(rgb: np.ndarray) -> Box:
    """A square from which the page's user can move the design, in a photo where no shirt was found."""
    side = max(FALLBACK_SIDE * min(rgb.shape[:2]), MIN_SIDE)
    x, y = FALLBACK_CENTER * rgb.shape[1::-1] - side / 2
    return x, y, side, side


def _warp_texture(texture: Texture, to_canvas: np.ndarray, canvas_size: np.ndarray) -> np.ndarray:
    """RGBA with straight alpha. The 3x3 `to_canvas` maps uv to the canvas, whose corner is at (0, 0)."""
    pixels = texture.get_resized_copy(*np.ceil(np.hypot(*to_canvas[:2, :2])).astype(int).tolist())
    pixels = pixels if texture.is_transparent else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    to_uv = np.diag([1 / pixels.shape[1], 1 / len(pixels), 1]) @ make_translation(0.5, 0.5)
    to_pixels = invert_matrix(make_translation(-0.5, -0.5) @ to_canvas @ to_uv)
    size = canvas_size[0], canvas_size[1]
    canvas = cv2.cvtColor(warp_image(pixels, to_pixels, size, cv2.BORDER_REPLICATE), cv2.COLOR_mRGBA2RGBA)
    # Nearest-neighbor coverage keeps the edges of an enlarged design sharp; the canvas is supersampled.
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    coverage = cv2.warpAffine(np.ones(pixels.shape[:2], np.uint8), to_pixels[:2], size, flags=flags)
    canvas[coverage == 0, 3] = 0
    return canvas


def convert_box(box: Box) -> Crop:
    x, y, width, height = box
    if not (all(map(math.isfinite, box)) and min(width, height) >= MIN_SIDE and max(width, height) < 10**6):
        raise LiveteeError(
            f"the box must be from {MIN_SIDE} to 1000000 px a side, not {x:g},{y:g},{width:g},{height:g}"
        )
    return Crop.from_box(*box)


def place_design(
    design: Artwork, area: Crop, anchor: float, placement: Placement, rgb: np.ndarray
) -> tuple[Artwork, Box]:
    """The placed design on an upright RGBA canvas, and that canvas's box, which is inside the photo `rgb`.

    `anchor` is as in PrintArea.
    """
    texture, photo_size, (width, height) = (
        Texture(list_layers(design)[0]),
        np.array(rgb.shape[1::-1]),
        area.extent,
    )
    fit_u, fit_v = min(texture.aspect * height / width, 1), min(width / height / texture.aspect, 1)
    to_box = invert_matrix(placement.compute_matrix(width / height)) @ np.array(
        [[fit_u, 0, (1 - fit_u) / 2], [0, fit_v, (1 - fit_v) / 2], [0, 0, 1]]
    )
    to_photo = (
        make_translation(0.5, 0.5) @ area.matrix @ make_translation(0, (anchor - 0.5) * (1 - fit_v)) @ to_box
    )
    corners = transform_points(to_photo, CORNERS)
    low, high = np.clip([corners.min(axis=0), corners.max(axis=0)], 0, photo_size)
    if (high <= low).any():
        raise LiveteeError(
            f"the design is outside the {photo_size[0]}x{photo_size[1]} photo; change the box or the offset"
        )
    size = np.maximum(high - low, MIN_SIDE)
    low = np.clip((low + high - size) / 2, 0, np.maximum(photo_size - size, 0))
    canvas_size = np.ceil(size * min(SUPERSAMPLING, MAX_CANVAS_SIDE / size.max())).astype(int)
    to_canvas = np.diag([*canvas_size / size, 1]) @ make_translation(*-low) @ to_photo
    placed = map_layers(design, lambda pixels: _warp_texture(Texture(pixels), to_canvas, canvas_size))
    return placed, (low[0], low[1], size[0], size[1])
