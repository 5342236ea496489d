"""The compositing layers of all prints in a frame."""

import math
from dataclasses import dataclass
from itertools import starmap

import cv2
import numpy as np

from livetee.geometry.placement import Placement
from livetee.geometry.surface import Surface, compute_coverage
from livetee.media.designs import Window
from livetee.runtime.renderer import Renderer

NO_UV = -1  # in the ST map, where no print is tracked
UNTRACKED_ST = (NO_UV, NO_UV, 0)
UV_TO_ST = np.array([[1.0, 0, 0], [0, -1, 1], [0, 0, 0]])


@dataclass(frozen=True)
class FrameLayers:
    window: Window  # the rows and columns of the frame that the float layers cover
    st_map: np.ndarray  # (h, w, 3) float32: u, 1 - v and 0
    matte: np.ndarray  # (h, w) float32: 1 where the design's rectangle is on visible cloth
    shade: np.ndarray  # (h, w, 3) float32 sRGB: the color of white ink
    black: np.ndarray  # (h, w) float32 sRGB: the gray value of black ink
    plate: np.ndarray  # (H, W, 3) uint8 sRGB: the whole frame with the prints erased


def compute_frame_layers(
    renderer: Renderer,
    rgb: np.ndarray,
    surfaces: list[Surface],
    placement: Placement,
    is_still: bool,
    crops_to_prints: bool = False,
) -> FrameLayers:
    """`surfaces` are by descending confidence. In an overlap, a pixel belongs to the most visible one.

    The layers cover the frame, or with `crops_to_prints` only the window in which they are not constant.
    """
    plate, surface_layers = rgb.copy(), []
    for surface in reversed(surfaces):
        surface_layers.append(layers := renderer.compute_layers(plate, surface, placement, is_still))
        plate[layers.window] = layers.plain
    bounds = np.array([[(span.start, span.stop) for span in layers.window] for layers in surface_layers])
    low, high = np.zeros(2, int), np.array(rgb.shape[:2])
    if crops_to_prints:
        low, high = (bounds.min(axis=(0, 2)), bounds.max(axis=(0, 2))) if surfaces else (low, low + 1)
    matte, black = np.zeros(high - low, np.float32), np.zeros(high - low, np.float32)
    st_map, shade = cv2.merge([matte + value for value in UNTRACKED_ST]), cv2.merge([matte + 1] * 3)
    to_design = placement.compute_matrix(renderer.tracker.texture.aspect)
    for layers, edges in zip(surface_layers, bounds, strict=True):
        window, uv = tuple(starmap(slice, edges - low[:, None])), cv2.transform(layers.uv, to_design[:2])
        opacity = layers.matte * compute_coverage(uv, layers.extent / math.sqrt(cv2.determinant(to_design)))
        is_owned, st = (opacity >= matte[window]).view(np.uint8), cv2.transform(uv, UV_TO_ST)
        for target, values in ((st_map, st), (matte, opacity), (shade, layers.shade), (black, layers.sheen)):
            cv2.copyTo(values, is_owned, target[window])
    return FrameLayers(np.s_[low[0] : high[0], low[1] : high[1]], st_map, matte, shade, black, plate)
