"""Refines the garment network's coarse mask to the garment's outline in the photo."""

import cv2
import numpy as np

from livetee.runtime.cloth_colors import find_unusual_colors
from livetee.runtime.cloth_matting import erode_mask, segment_cloth, select_components
from livetee.runtime.edge_snapping import snap_outline

MIN_PIECE_FRACTION = 2e-4  # of the image; smaller pieces of the cloth's color belong to something else


def _refine_outline(rgb: np.ndarray, is_cloth: np.ndarray, garment_logits: np.ndarray) -> np.ndarray:
    """Moves the outline to the photo's edges with GrabCut, which also recovers cloth in a rim light."""
    side = np.sqrt(is_cloth.size)
    is_candidate = is_cloth | (garment_logits > 0)
    labels = np.where(is_candidate & (is_cloth | (garment_logits < 4)), cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(
        np.uint8
    )
    labels[erode_mask(~is_candidate, side / 70)] = cv2.GC_BGD
    labels[erode_mask(is_cloth, side / 70)] = cv2.GC_FGD
    labels[erode_mask(~is_cloth, side / 50)] = cv2.GC_BGD
    if not ((labels == cv2.GC_FGD).any() and (labels == cv2.GC_BGD).any()):
        return is_cloth
    cv2.setRNGSeed(0)
    cv2.grabCut(rgb, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    # GrabCut's smoothness term would absorb a necklace or a strand of hair.
    is_excluded = (
        ~is_cloth & (garment_logits > 2) & find_unusual_colors(cv2.GaussianBlur(rgb, (3, 3), 0.6), is_cloth)
    )
    return ((labels == cv2.GC_FGD) | (labels == cv2.GC_PR_FGD)) & ~is_excluded


def segment_garment(rgb: np.ndarray, garment_logits: np.ndarray) -> np.ndarray:
    """(H, W) bool: the garment's pixels, from the garment network's logits at the size of `rgb`."""
    is_core = erode_mask(garment_logits > 1, np.sqrt(garment_logits.size) / 80)
    if not is_core.any():
        return garment_logits > 0
    is_cloth = segment_cloth(rgb, (0.9 * garment_logits).clip(-4.5, 3), is_core)
    is_cloth = select_components(is_cloth, garment_logits > -4, MIN_PIECE_FRACTION * is_cloth.size)
    is_cloth = select_components(_refine_outline(rgb, is_cloth, garment_logits), is_cloth, 1)
    return snap_outline(rgb, is_cloth, garment_logits)
