"""Selects the regions of a large photo that are searched for small prints.

The locator responds to a print that is too small for it to locate, and to a mirrored one. So one pass rules
out most of the photo, for every fine scale and both orientations.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from livetee.geometry.crop import CORNERS
from livetee.geometry.surface import Surface
from livetee.geometry.transforms import invert_matrix, make_scaling, transform_points
from livetee.runtime.detection import MIN_FOREGROUND, STRIDE, View
from livetee.runtime.onnx_session import Network, to_chw

SCREENING_SCALE = 0.7  # of the finest view; at 0.5, some of the smallest prints give no response
MIN_PEAK_FOREGROUND = 0.1  # probability
MAX_PEAKS = 128
GROUP_MARGIN, PEAK_RADIUS = 5, 4.1  # heat map cells; a peak's view is then padded to 96 px


def _find_group_boxes(foreground: np.ndarray) -> np.ndarray:
    """(n, 4) left, top, right and bottom cell edges around the groups of strong responses."""
    kernel = np.ones((2 * GROUP_MARGIN + 1,) * 2, np.uint8)
    groups = cv2.dilate((foreground > MIN_FOREGROUND).view(np.uint8), kernel)
    boxes = np.array(cv2.connectedComponentsWithStats(groups)[2][1:, :4])
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def _find_peak_boxes(foreground: np.ndarray) -> np.ndarray:
    """Boxes as in `_find_group_boxes`, around the strongest local maxima."""
    is_peak = (foreground == cv2.dilate(foreground, np.ones((3, 3)))) & (foreground > MIN_PEAK_FOREGROUND)
    centers = np.argwhere(is_peak)[np.argsort(-foreground[is_peak])[:MAX_PEAKS], ::-1] + 0.5
    return np.hstack([centers - PEAK_RADIUS, centers + PEAK_RADIUS])


def select_region_views(
    locator: Network, rgb: np.ndarray, tiled_views: Sequence[View], known_surfaces: Sequence[Surface]
) -> list[View]:
    """Views at the scales of `tiled_views`, wherever a print other than `known_surfaces` may be."""
    scales = [replace(view, allows_keypoints=False) for view in tiled_views if view.tile == 0]
    pixels, to_frame = View(round(SCREENING_SCALE * scales[-1].side * scales[-1].tiles)).extract_pixels(rgb)
    foreground, to_frame = 1 - locator(to_chw(pixels))[0][..., -1], to_frame @ make_scaling(STRIDE, STRIDE)
    for surface in known_surfaces:
        outline = transform_points(invert_matrix(to_frame) @ surface.crop.matrix, CORNERS[[0, 1, 3, 2]])
        cv2.fillConvexPoly(foreground, outline.round().astype(np.int32), (0,))
    views = []
    # Groups at the coarser scale hold the prints that are too large for a peak's view at the finest.
    for view, boxes in (scales[0], _find_group_boxes(foreground)), (scales[-1], _find_peak_boxes(foreground)):
        corners = boxes.reshape(-1, 2, 2) * to_frame.diagonal()[:2]
        views += [
            replace(view, window=np.s_[top:bottom, left:right])
            for (left, top), (right, bottom) in corners.clip(0, rgb.shape[1::-1]).astype(int).tolist()
            if left < right and top < bottom
        ]
    return views
