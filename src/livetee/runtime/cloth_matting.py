"""Separates a shirt from what is in front of it and around it."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np

from livetee.geometry.surface import clip_values
from livetee.runtime.chroma_key import ChromaKey
from livetee.runtime.cloth_colors import compute_color_evidence
from livetee.runtime.color_distance import SUM
from livetee.runtime.compositing import blend_images, to_uint8

MIN_ISLAND_FRACTION = 2e-4  # of the image's area; smaller holes in the cloth are specks
TILE_SIDE = 512  # bounds the memory for a large photo; tiles without an edge cost little
MIN_EDGE_CONTRAST, TEXTURE_WEIGHT = 55, 60  # in levels; a factor of the cloth's median squared deviation
MIN_HUE_CONTRAST = 20  # in levels


def erode_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    """Erodes a boolean mask with a square kernel of `radius` pixels."""
    return cv2.erode(mask.view(np.uint8), np.ones((2 * round(radius) + 1,) * 2, np.uint8)).view(bool)


def select_components(
    mask: np.ndarray, seeds: np.ndarray, min_seed_count: float, connectivity: int = 8
) -> np.ndarray:
    """The connected components of the boolean `mask` with at least `min_seed_count` pixels of `seeds`."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    indices = np.asarray(labels, np.int32)
    return (np.bincount(indices[mask & seeds], minlength=count) >= max(min_seed_count, 1)).take(indices)


def segment_cloth(rgb: np.ndarray, prior: np.ndarray, is_sample: np.ndarray) -> np.ndarray:
    """(H, W) bool, from the logits `prior` and the colors of the cloth that `is_sample` selects."""
    side = np.sqrt(prior.size)
    smooth = cv2.GaussianBlur(rgb, (3, 3), 0.6)
    evidence = compute_color_evidence(smooth, is_sample, erode_mask(prior < -1, side / 200))
    logits = cv2.GaussianBlur(clip_values(prior + evidence, -3, 3), (0, 0), max(side / 900, 0.5))
    is_other = logits < 0
    is_cloth = ~select_components(is_other, logits < -0.5, MIN_ISLAND_FRACTION * prior.size)
    return select_components(is_cloth, is_cloth, MIN_ISLAND_FRACTION * prior.size / 4)


def _average_nearby(rgb: np.ndarray, is_selected: np.ndarray, radius: int) -> np.ndarray:
    """The local mean color of `is_selected`. Pixels near its edge count only where it has no others."""
    weight = erode_mask(is_selected, radius) + np.float32(0.01) * is_selected + np.float32(1e-5)
    weighted = cv2.merge([*cv2.split(rgb * cv2.merge([weight] * 3)), weight])
    *sums, total = cv2.split(cv2.blur(weighted, (4 * radius + 3,) * 2))
    return cv2.merge([channel / total for channel in sums])


def _compute_hue_alpha(observed: np.ndarray, cloth: np.ndarray, other: np.ndarray) -> np.ndarray:
    """1 where `observed` is `cloth` in any shadow; 0 where it is mostly `other`, or their hues match."""
    energy = cv2.transform(cloth * cloth, SUM) + 1
    gain, shade = (cv2.transform(color * cloth, SUM) / energy for color in (other, observed))
    normal = other - cloth * cv2.merge([gain] * 3)
    length = cv2.transform(normal * normal, SUM)
    other_share = (cv2.transform(observed * normal, SUM) + MIN_HUE_CONTRAST**2) / (length + 1)
    return clip_values(np.minimum(2.2 - 3.5 * other_share, 4 * shade - 0.6))  # black has no hue


def _unmix_edges(rgb: np.ndarray, is_cloth: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """The `alpha` and the `background` of a ClothMatte."""
    observed, mask = rgb.astype(np.float32), is_cloth.astype(np.float32)
    is_edge = ~(erode_mask(is_cloth, radius) | erode_mask(~is_cloth, radius))
    if not is_edge.any():
        return to_uint8(mask, 255), rgb
    cloth, other = (_average_nearby(observed, side, radius) for side in (is_cloth, ~is_cloth))
    difference, smooth_mask = cloth - other, cv2.GaussianBlur(mask, (0, 0), 0.5 + radius / 4)
    # Where the sides differ by little more than the cloth's own texture, the mask decides.
    deviations = np.square((observed[::4, ::4] - cloth[::4, ::4])[(is_cloth & ~is_edge)[::4, ::4]])
    texture = float(np.median(deviations.sum(axis=1))) if len(deviations) else 0
    contrast = cv2.transform(difference * difference, SUM)
    mask_weight = MIN_EDGE_CONTRAST**4 / (contrast + 1) + TEXTURE_WEIGHT * texture
    projection = cv2.transform((observed - other) * difference, SUM) + mask_weight * smooth_mask
    # The margins keep texture on either side from making the pixel translucent.
    alpha = clip_values(1.25 * projection / (contrast + mask_weight) - 0.125)
    # By brightness, cloth in a contact shadow would be taken for the darker occluder.
    hue_alpha = np.minimum(_compute_hue_alpha(observed, cloth, other), 4 * smooth_mask - 1)
    alpha = np.where(is_edge, np.maximum(alpha, hue_alpha), mask)
    # The edge keeps its luminance detail but not its chroma, into which JPEG spreads the cloth's color.
    detail = cv2.transform(observed - cv2.blendLinear(cloth, other, alpha, 1 - alpha), SUM / 3)
    # Subtracting gray would saturate a contact shadow.
    gain = 1 + np.minimum(detail, 0) / (cv2.transform(other, SUM / 3) + 1)
    edge_colors = to_uint8(other * cv2.merge([gain] * 3) + cv2.merge([np.maximum(detail, 0)] * 3), 1)
    return to_uint8(alpha, 255), cv2.copyTo(edge_colors, is_edge.view(np.uint8), rgb.copy())


@dataclass(frozen=True)
class ClothMatte:
    alpha: np.ndarray  # (H, W) uint8: the fraction of each pixel that is cloth
    background: np.ndarray  # (H, W, 3) uint8: the photo, with the cloth's color removed along its edges
    key: ChromaKey | None  # overrides both where cloth is mixed with hair

    @classmethod
    def from_mask(cls, rgb: np.ndarray, is_cloth: np.ndarray, radius: int) -> Self:
        """Within `radius` pixels of the mask's edge, a pixel is a mixture of the colors on the two sides."""
        matte = cls(np.empty(is_cloth.shape, np.uint8), rgb.copy(), ChromaKey.from_mask(rgb, is_cloth))
        margin = 4 * radius + 4
        for y, x in product(*(range(0, length, TILE_SIDE) for length in is_cloth.shape)):
            padded = tuple(slice(max(start - margin, 0), start + TILE_SIDE + margin) for start in (y, x))
            inner = tuple(slice(min(start, margin), min(start, margin) + TILE_SIDE) for start in (y, x))
            alpha, background = _unmix_edges(rgb[padded], is_cloth[padded], radius)
            tile = np.s_[y : y + TILE_SIDE, x : x + TILE_SIDE]
            matte.alpha[tile], matte.background[tile] = alpha[inner], background[inner]
        if matte.key:
            matte.alpha[matte.key.indices] |= 1  # 0 would mark them as having no cloth
        return matte

    def composite_cloth(self, cloth: np.ndarray) -> np.ndarray:
        """The photo with the (H, W, 3) uint8 `cloth` in place of its own."""
        composite = blend_images(self.background, cloth, self.alpha)
        if self.key:
            self.key.composite_cloth(composite, cloth)
        return composite
