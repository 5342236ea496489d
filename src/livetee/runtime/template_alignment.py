"""Aligns a template's surface with the frame to a fraction of a pixel, and smooths it where that cannot."""

from dataclasses import replace

import cv2
import numpy as np

from livetee.geometry.crop import SPAN, Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, Surface, clip_values
from livetee.geometry.texture import sample_bilinear
from livetee.geometry.transforms import invert_matrix, resize_image
from livetee.runtime.lucas_kanade import align_texture
from livetee.runtime.printed_panel import mark_printed_panel
from livetee.runtime.push_pull import fill_by_push_pull
from livetee.runtime.template import Template

NETWORK_WEIGHT = 0.004  # of the network's offset in a cell without texture, against 1 in a textured one
NOISE_RADIUS, MAX_SMOOTHING = 3, 3  # in frame pixels, and in map cells
# As in lucas_kanade.PHOTO_PYRAMID. The wide windows at the start reach across flat areas.
STILL_PYRAMID = (
    (160, 4),
    (160, 4),
    (160, 2.5),
    (160, 1.5),
    (160, 1.0),
    (320, 1.0),
    (320, None),
    (320, None),
    (640, None),
)


def _compute_support(surface: Surface, template: Template) -> np.ndarray:
    """From 0 to 1 for each map cell: how well visible texture determines its uv."""
    texture = sample_bilinear(template.texture_density, surface.map_uv) * (surface.edge_distance < 0.01)
    if surface.is_panel:
        texture = np.maximum(texture, np.abs(surface.edge_distance) < 0.02)
    return texture * clip_values(surface.visibility / 2)


def fit_crop_to_texture(surface: Surface, template: Template) -> Surface:
    """Sets `next_crop` from the textured cells, since uv on bare cloth only repeats the crop's own error."""
    weight = (_compute_support(surface, template) + NETWORK_WEIGHT * surface.visible_cells)[::2, ::2].reshape(
        -1, 1
    )
    if not surface.next_crop or weight.sum() < 3:
        return surface
    uv, flat_uv = (values[::2, ::2].reshape(-1, 2) for values in (surface.map_uv, make_uv_grid(MAP_SIZE)))
    terms = np.column_stack([uv, np.ones(len(uv))])
    solution = invert_matrix((terms * weight).T @ terms) @ (terms * weight).T @ flat_uv
    crop = Crop(surface.crop.matrix @ np.vstack([solution.T, [0, 0, 1]]))
    return replace(surface, best_crop=crop) if 0.5 < crop.side / surface.next_crop.side < 2 else surface


def _low_pass(offset: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian with its residual added back once, which keeps the curvature of broad folds."""
    smooth = cv2.GaussianBlur(offset, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
    return smooth + cv2.GaussianBlur(offset - smooth, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def compute_roughness(surface: Surface, template: Template) -> float:
    """The root mean square of the offset's fine detail on textured cells, in percent of the print's side."""
    weight, detail = _compute_support(surface, template), surface.offset - _low_pass(surface.offset, 5)
    return 100 * float(np.sqrt((np.square(detail).sum(axis=2) * weight).sum() / (weight.sum() + 1e-6)))


def smooth_offset(surface: Surface, template: Template) -> Surface:
    """Interpolates the offset from the textured cells, and removes detail that the frame cannot resolve."""
    support = _compute_support(surface, template)
    smooth = _low_pass(fill_by_push_pull(surface.offset, support + NETWORK_WEIGHT, saturation=1), 4)
    is_free = 1 - np.minimum(2 * cv2.GaussianBlur(support, (0, 0), 2), 1)[..., None]
    offset = surface.offset + is_free * (smooth - surface.offset)
    sigma = min(NOISE_RADIUS * MAP_SIZE / SPAN / surface.crop.side, MAX_SMOOTHING)
    offset = _low_pass(offset, sigma) if sigma > 1.5 else offset
    fine = surface.fine_offset if sigma <= 1.5 else None
    fine = None if fine is None else fine + resize_image(offset - surface.offset, fine.shape[:2])
    return replace(surface, offset=offset, fine_offset=fine)


def align_surface(surface: Surface, rgb: np.ndarray, template: Template, steps: tuple) -> Surface:
    """The surface with the offset and the blur from Lucas-Kanade steps."""
    surface = mark_printed_panel(surface)
    has_edge = surface.is_panel or not template.has_plain_border
    steps = tuple(step for step in steps if step[0] <= max(3 * surface.crop.side, 160))
    aligned, _ = align_texture(surface, rgb, template.texture, steps, has_edge=has_edge)
    surface = replace(surface, offset=aligned.offset, fine_offset=aligned.fine_offset, blur=aligned.blur)
    return smooth_offset(surface, template)
