"""Scores how well a template, drawn through a surface's uv, explains the crop."""

import cv2
import numpy as np

from livetee.geometry.surface import Surface, clip_values
from livetee.geometry.transforms import resize_image
from livetee.runtime.template import Template

NOISE_VARIANCE = 25  # in squared gray levels


def _compute_local_contrast(rgb: np.ndarray, fine_sigma: float) -> np.ndarray:
    gray = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), fine_sigma)
    centered = gray - cv2.blur(gray, (11, 11))
    return centered / cv2.sqrt(cv2.blur(centered * centered, (15, 15)) + NOISE_VARIANCE)


def compute_correlation(surface: Surface, template: Template) -> float:
    """From -1 to 1: the correlation of local contrast, times the root of the texture's visible fraction."""
    assert surface.pixels is not None
    size = len(surface.pixels)
    drawn = template.render_crop(surface.offset, size)
    sigma = max(0.8, 0.5 * size / surface.crop.side)
    observed, expected = (
        _compute_local_contrast(rgb, sigma) for rgb in (surface.pixels, drawn[..., :3].copy())
    )
    inside = resize_image(clip_values(-surface.edge_distance * 50), (size, size))
    weight = inside * resize_image(clip_values(surface.visibility / 2 + 0.5), (size, size))
    energy = expected * expected
    visible_energy = float((weight * energy).sum()) + 1
    correlation = (weight * observed * expected).sum() / np.sqrt(
        visible_energy * ((weight * observed**2).sum() + 1)
    )
    return float(correlation * np.sqrt(visible_energy / ((inside * energy).sum() + 1)))
