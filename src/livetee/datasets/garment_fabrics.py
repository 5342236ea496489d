"""Real fabric, cut from photos of shirts and mapped onto rendered cloth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from livetee.datasets.garment_labels import shrink_photo
from livetee.geometry.transforms import downsample_image, make_rotation, make_translation
from livetee.media.color import LINEAR, to_linear
from livetee.media.formats import STILL_SUFFIXES
from livetee.media.image_io import read_rgb
from livetee.runtime.cloth_shading import limit_grain
from livetee.runtime.plain_cloth import MAX_MOTTLING
from livetee.synth.layers import Layers

PHOTO_SIDE, PATCH_SIZE = 640, 128
PATCH_FRACTION, PATCH_ROWS = 0.3, (0.42, 0.62)  # of the photo's shorter side; centers, of its height
MIN_LEVEL = 30  # darker patches are mostly noise
# In log levels. A print or the background exceeds the first, and a pattern or a faint print the second.
MAX_COLUMN_DEVIATION, MAX_CREASE_CONTRAST = 0.04, 0.12


def read_shirt_photos(directory: Path) -> list[np.ndarray]:
    files = sorted(path for path in directory.glob("[!.]*") if path.suffix.lower() in STILL_SUFFIXES)
    return [shrink_photo(read_rgb(path), PHOTO_SIDE) for path in files]


@dataclass(frozen=True)
class Fabric:
    """A patch in linear light, as the product of two factors."""

    albedo: np.ndarray  # (S, S, 3): the color and the pattern, which ink covers
    shading: np.ndarray  # (S, S): creases and grain, which show through ink; its median is 1

    @classmethod
    def from_patch(cls, patch: np.ndarray) -> Self:
        """The factors are estimated. In a pattern, all variation is attributed to the albedo."""
        gray = patch.max(axis=2).astype(np.float32)
        shading, levels = np.ones_like(gray), np.log(gray + 20)
        if np.percentile(cv2.absdiff(levels, cv2.blur(levels, (9, 9))), 99.5) < MAX_CREASE_CONTRAST:
            shading = to_linear(limit_grain(gray, gray >= 0, PATCH_SIZE / 30, MAX_MOTTLING).clip(1) / 255)
            shading /= np.median(shading)
        return cls(LINEAR[patch] / shading[..., None], shading)

    def map_to_cloth(self, layers: Layers, rng: np.random.Generator) -> tuple[Layers, np.ndarray]:
        """`layers` with the shading in their light, and the albedo at each of their pixels."""
        scale = PATCH_SIZE * rng.uniform(0.7, 1.5)
        to_patch = make_translation(*rng.uniform(0, 2 * PATCH_SIZE, 2)) @ make_rotation(
            rng.normal(0, 0.05), scale, scale
        )
        x, y = cv2.split(cv2.transform(layers.uv, to_patch[:2]))
        albedo, shading = (
            cv2.remap(factor, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            for factor in (self.albedo, self.shading)
        )
        return replace(layers, light=layers.light * shading[..., None]), albedo


def _is_unprinted(patch: np.ndarray) -> bool:
    """Whether the color is constant along the rows or the columns, as it is on plain and striped cloth."""
    cells = np.log(downsample_image(patch, (8, 8)) + np.float32(20))
    cells -= 0.6 * cells.mean(axis=2, keepdims=True)  # discounts shading
    return min(cells.std(axis=axis).max() for axis in (0, 1)) < MAX_COLUMN_DEVIATION


def extract_fabrics(photos: Iterable[np.ndarray]) -> Iterator[Fabric]:
    """`photos` have a shirt in the center. Patches with a bold print are skipped."""
    for photo in photos:
        height, width = photo.shape[:2]
        side = max(round(PATCH_FRACTION * min(height, width)), 1)
        for row in PATCH_ROWS:
            patch = cv2.getRectSubPix(photo, (side, side), (width / 2, row * height))
            patch = cv2.resize(patch, (PATCH_SIZE,) * 2, interpolation=cv2.INTER_AREA)
            if patch.max(axis=2).mean() > MIN_LEVEL and _is_unprinted(patch):
                yield Fabric.from_patch(patch)
