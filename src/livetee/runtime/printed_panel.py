"""Recognizes a print whose background is ink too, as a photograph's is, by the cloth around it."""

from dataclasses import replace

import cv2
import numpy as np

from livetee.geometry.surface import MAP_SIZE, Surface
from livetee.geometry.transforms import downsample_image

MIN_RING_FRACTION = 0.55  # of the cells around the print, that must have one color
SAME_COLOR = 0.3  # the distance in log levels
CERTAIN_LOGIT = 5


def mark_printed_panel(surface: Surface) -> Surface:
    """If one color surrounds the print and differs from its edge, it is cloth and the print is ink."""
    assert surface.pixels is not None and surface.appearance is not None
    levels = cv2.log(downsample_image(surface.pixels, (MAP_SIZE, MAP_SIZE)) + np.float32(20))
    distance = surface.edge_distance
    is_ring, is_edge = (distance > 0.03) & (distance < 0.1), (distance > -0.07) & (distance < -0.02)
    if min(is_ring.sum(), is_edge.sum()) < 50:
        return surface
    # Brightness counts less than hue, since folds change it.
    difference = levels - np.median(levels[is_ring], axis=0)
    difference = cv2.transform(difference, 2 * np.eye(3) - 1.5 / 3)
    is_cloth = cv2.transform(difference * difference, np.ones((1, 3))) < SAME_COLOR**2
    if is_cloth[is_ring].mean() < MIN_RING_FRACTION or is_cloth[is_edge].mean() > 0.3:
        return surface
    appearance = surface.appearance.copy()
    is_near_edge = (distance > -0.03) & (is_cloth | (distance < 0.03))
    is_beside_cloth = cv2.blur((is_cloth & (distance > 0)).astype(np.float32), (7, 7)) > 0.2
    appearance[..., 0][is_near_edge & is_beside_cloth] = CERTAIN_LOGIT
    appearance[..., 1] = np.where(distance < 0.03, CERTAIN_LOGIT, -CERTAIN_LOGIT)
    return replace(surface, appearance=appearance, visibility=appearance[..., 0].copy(), is_panel=True)
