"""Unmixes colored cloth from fine hair in front of it, and finds it in the gaps between fingers.

In the chromaticity plane of linear light, a mixture lies on the segment from the cloth's color to the
occluder's. The occluder's end is the first color in that direction that is common far from the cloth.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from livetee.geometry.surface import clip_values
from livetee.geometry.transforms import downsample_image, resize_image
from livetee.media.color import LINEAR, to_bytes, to_srgb
from livetee.runtime.color_distance import SUM
from livetee.runtime.push_pull import fill_by_push_pull

ANALYSIS_SIDE = 400
TO_CHROMA = np.array([[1, -1, 0], [3**-0.5, 3**-0.5, -2 * 3**-0.5]])  # a primary is 1.15 from gray
BLACK_OFFSET = 0.004  # linear gray that is added to each channel, since noise decides a black pixel's hue
MIN_SATURATION, MIN_SEPARATION = 0.4, 0.25  # chromaticity distances from the cloth: to gray, to an occluder
MIN_SPREAD = 0.06  # of the cloth's own chromaticity, by sheen and noise
MAX_REACH = 1 / 10  # of the image's side: how far from the mask a pixel may be part cloth
MIN_FAR_FRACTION = 0.02  # of the image, from which the occluders' colors are sampled
SECTOR_COUNT = 180  # directions in the chromaticity plane
MIN_COLOR_FRACTION = 0.006  # of the far pixels, for a color to be common
MIN_SHARE = 0.15  # of a mixed pixel's light
# A window's side in pixels, the fraction of it that is mixed, and the fraction that is also outside the mask.
DENSITY_WINDOW, MIN_DENSITY, MIN_SEED_DENSITY = 13, 0.42, 0.05


def _compute_polar_chroma(light: np.ndarray, cloth_color: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's chromaticity distance from `cloth_color`, and the index of its direction's sector."""
    light, center = light + np.float32(BLACK_OFFSET), TO_CHROMA @ cloth_color / cloth_color.sum()
    radii, angles = cv2.cartToPolar(*cv2.split(cv2.transform(light, TO_CHROMA - center[:, None])))
    sectors = (angles * (SECTOR_COUNT / 2 / np.pi)).astype(np.uint8) % SECTOR_COUNT
    return radii / cv2.transform(light, SUM), sectors


def _find_occluder_distances(radii: np.ndarray, sectors: np.ndarray, max_distance: float) -> np.ndarray:
    """(2, SECTOR_COUNT): the smallest common value of `radii` around each direction, and the median."""
    rank = int(MIN_COLOR_FRACTION * len(radii))
    distances = np.full((2, SECTOR_COUNT), max_distance, np.float32)
    for sector in range(SECTOR_COUNT):
        nearby = np.sort(radii[(sectors.astype(np.int16) - sector + 1) % SECTOR_COUNT <= 2])
        if len(nearby) > rank:
            distances[:, sector] = np.minimum(nearby[[rank, max(len(nearby) // 2, rank)]], max_distance)
    return (np.roll(distances, 1, axis=1) + 2 * distances + np.roll(distances, -1, axis=1)) / 4


def _unmix_pixels(
    light: np.ndarray, cloth_color: np.ndarray, cloth_light: np.ndarray, limits: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cloth's share of each pixel's light, and the `amount` and `remainder` of a ChromaKey.

    `cloth_light` is the sum of the channels of pure cloth nearby, which is within `spread` of `cloth_color`.
    """
    radii, sectors = _compute_polar_chroma(light, cloth_color)
    radii, (nearest, typical) = radii[..., None], limits[:, sectors, None]
    total, cloth_chroma = light.sum(axis=2, keepdims=True), cloth_color / cloth_color.sum()
    share = np.clip((nearest - radii) / (nearest - spread), 0, 1)
    # The nearest color bounds the share from below, so the remainder takes its hue from the typical one.
    hue_share = np.clip(1 - radii / typical, 0, 0.98)
    remainder = np.maximum(light - hue_share * total * cloth_chroma, 0)
    remainder *= (1 - share) * total / (remainder.sum(axis=2, keepdims=True) + 1e-6)
    # JPEG keeps a strand's brightness but blurs its chroma, which would make the cloth beside it glow.
    coverage = np.minimum((1 - share) * total / (np.quantile(total, 0.8) + BLACK_OFFSET), 1)
    amount = share * total / (cloth_light[:, None, None] + BLACK_OFFSET)
    return share, np.minimum(amount, 1 - 0.6 * coverage), remainder


def _find_mixed_regions(share: np.ndarray, distance: np.ndarray, reach: float) -> np.ndarray:
    """(H, W) bool: areas that are part cloth, and cloth outside the mask, to which `distance` is measured."""
    is_partial = (share > MIN_SHARE) & (share < 1 - 2 * MIN_SHARE)
    # The line of mixed pixels along every edge is left to the matte.
    is_dense = cv2.blur(is_partial.astype(np.float32), (DENSITY_WINDOW,) * 2) > MIN_DENSITY
    is_mixed = (is_dense | ((share > 1 - 2 * MIN_SHARE) & (distance > 2))) & (distance < reach)
    is_seed = is_mixed & (distance > 0) & (distance < reach / 2)
    is_seed = cv2.blur(is_seed.astype(np.float32), (DENSITY_WINDOW,) * 2) > MIN_SEED_DENSITY
    return is_mixed & (_measure_distance(is_seed) < reach / 2)


def _measure_distance(mask: np.ndarray) -> np.ndarray:
    """(H, W) float32 pixels to the nearest one of the boolean `mask`."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


@dataclass(frozen=True)
class ChromaKey:
    """The n pixels in and around mixed regions, as `amount` times the nearby cloth plus `remainder`."""

    indices: tuple[np.ndarray, ...]  # rows and columns
    weight: np.ndarray  # (n, 1) float32; it fades to 0 around each region
    amount: np.ndarray  # (n, 1, 1)
    remainder: np.ndarray  # (n, 1, 3) linear light

    @classmethod
    def from_mask(cls, rgb: np.ndarray, is_cloth: np.ndarray) -> Self | None:
        """None if the cloth is gray or has the color of its surroundings, or if no region is mixed."""
        size, scale = is_cloth.shape[::-1], min(ANALYSIS_SIDE / np.sqrt(is_cloth.size), 1)
        small_size = max(round(scale * size[0]), 1), max(round(scale * size[1]), 1)
        light = cv2.LUT(downsample_image(rgb, small_size), LINEAR)
        is_small_cloth = downsample_image(is_cloth.view(np.uint8) * np.uint8(255), small_size) > 127
        distance, reach = _measure_distance(is_small_cloth), MAX_REACH * is_small_cloth.size**0.5
        # In a view that is nearly all cloth, the farthest pixels are closer than `reach`.
        is_far = distance > np.clip(np.quantile(distance[::2, ::2], 1 - MIN_FAR_FRACTION), 3, reach)
        if min(is_small_cloth.mean(), is_far.mean()) < MIN_FAR_FRACTION / 2:
            return None
        color = np.median(light[is_small_cloth][::5], axis=0) + np.float32(BLACK_OFFSET)
        if (saturation := float(np.hypot(*TO_CHROMA @ color) / color.sum())) < MIN_SATURATION:
            return None
        radii, sectors = _compute_polar_chroma(light, color)
        limits = _find_occluder_distances(radii[is_far][::3], sectors[is_far][::3], saturation)
        spread = float(np.quantile(radii[is_small_cloth][::5], 0.9)) + MIN_SPREAD
        if limits.min() - spread < MIN_SEPARATION:
            return None
        is_mixed = _find_mixed_regions(1 - radii / limits[0, sectors], distance, reach)
        if not is_mixed.any():
            return None
        weight = resize_image(clip_values(3 - _measure_distance(is_mixed) / (0.25 * reach)), size)
        indices = np.nonzero(weight)
        is_pure = (is_small_cloth & (radii < spread)).astype(np.float32)
        cloth_light = resize_image(cv2.transform(fill_by_push_pull(light, is_pure), SUM), size)[indices]
        share, *parts = _unmix_pixels(LINEAR[rgb[indices][:, None]], color, cloth_light, limits, spread)
        # Pure cloth within the mask is left to the matte.
        weight = weight[indices] * np.where(is_cloth[indices], np.minimum(8 - 8 * share.ravel(), 1), 1)
        return cls(indices, weight[:, None], *parts)

    def exclude_keyed_pixels(self, is_cloth: np.ndarray) -> np.ndarray:
        """`is_cloth` without the mixed pixels, unless none would remain."""
        is_unkeyed = is_cloth.copy()
        is_unkeyed[self.indices] &= self.weight[:, 0] < 0.5
        return is_unkeyed if is_unkeyed.any() else is_cloth

    def composite_cloth(self, composite: np.ndarray, cloth: np.ndarray) -> None:
        """Corrects `composite` in place, with the (H, W, 3) uint8 `cloth` as the cloth's share."""
        keyed = to_bytes(to_srgb(self.remainder + self.amount * LINEAR[cloth[self.indices][:, None]]))
        blended = cv2.blendLinear(keyed, composite[self.indices][:, None], self.weight, 1 - self.weight)
        composite[self.indices] = blended[:, 0]
