"""Colors and textures for the parts of a garment scene: procedural, or cut from photos of shirts."""

from collections.abc import Sequence

import cv2
import numpy as np

from livetee.geometry.transforms import make_rotation, make_translation, warp_image
from livetee.synth.augmentation import sample_log_uniform, sample_shirt_color
from livetee.synth.procedural_textures import generate_artwork

ARTWORK_COUNT = 200
LIGHT_SKIN, DARK_SKIN = np.array([250, 215, 195]), np.array([105, 58, 38])
HAIR_COLORS = np.array([[235, 205, 150], [190, 140, 85], [110, 65, 40], [150, 70, 30], [30, 24, 22]])
DENIM_COLORS = np.array([[40, 50, 80], [95, 125, 165], [28, 28, 32]])


def _tile_patch(patch: np.ndarray, rng: np.random.Generator, size: int, scale: float) -> np.ndarray:
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.1)
    to_patch = make_translation(*rng.uniform(0, len(patch), 2)) @ make_rotation(angle, scale, scale)
    return warp_image(patch, to_patch, (size, size), cv2.BORDER_REFLECT)


def make_mottled_color(color: np.ndarray, strength: float, rng: np.random.Generator, size: int) -> np.ndarray:
    """(size, size, 3) uint8: `color`, from 0 to 255, with noise of a relative deviation `strength`."""
    noise = rng.standard_normal((round(sample_log_uniform(rng, 5, 110)),) * 2, np.float32)
    image = (1 + strength * noise)[..., None] * color
    return cv2.resize(image.clip(0, 255).astype(np.uint8), (size, size))


class GarmentTextures:
    """Every method returns (size, size, 3) uint8 sRGB."""

    def __init__(self, photos: Sequence[np.ndarray], rng: np.random.Generator) -> None:
        """`photos` have a shirt in the center, so fabric is cut from there and backgrounds from the edges."""
        self._artworks = [generate_artwork(rng) for _ in range(ARTWORK_COUNT)]
        self._fabrics, self._backgrounds = [], []
        for photo in photos:
            height, width = photo.shape[:2]
            self._fabrics.append(
                photo[height * 45 // 100 : height * 70 // 100, width * 38 // 100 : width * 62 // 100]
            )
            self._backgrounds += [photo[: height // 8], photo[height * 2 // 3 :, : width // 8]]

    def sample_artwork(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return _tile_patch(self._artworks[rng.integers(ARTWORK_COUNT)], rng, size, rng.uniform(0.5, 1.6))

    def _sample_patch(self, patches: list[np.ndarray], rng: np.random.Generator, size: int) -> np.ndarray:
        if not patches:
            return self.sample_artwork(rng, size)
        return _tile_patch(patches[rng.integers(len(patches))], rng, size, rng.uniform(0.5, 1.6))

    def sample_fabric(self, rng: np.random.Generator, size: int) -> np.ndarray:
        choice = rng.random()
        if choice < 0.22:
            return self._sample_patch(self._fabrics, rng, size)
        fabric = make_mottled_color(255 * sample_shirt_color(rng), 0.16 * rng.random() ** 3, rng, size)
        if choice < 0.3:  # stripes
            is_stripe = np.arange(size) / sample_log_uniform(rng, 3, 30) % 1 < rng.uniform(0.2, 0.6)
            fabric[is_stripe] = 255 * sample_shirt_color(rng)
        return fabric

    def sample_background(self, rng: np.random.Generator, size: int) -> np.ndarray:
        choice = rng.random()
        if choice < 0.65:
            return self._sample_patch(self._backgrounds, rng, size)
        if choice < 0.8:
            return self.sample_artwork(rng, size)
        return make_mottled_color(255 * sample_shirt_color(rng), 0.1 * rng.random(), rng, size)

    def sample_trousers(self, rng: np.random.Generator, size: int) -> np.ndarray:
        if rng.random() < 0.45:
            return self.sample_fabric(rng, size)
        color = rng.choice(DENIM_COLORS) * rng.uniform(0.6, 1.4)
        return make_mottled_color(color, rng.uniform(0, 0.15), rng, size)


def sample_skin(rng: np.random.Generator, size: int) -> np.ndarray:
    color = LIGHT_SKIN + (DARK_SKIN - LIGHT_SKIN) * rng.random() + rng.normal(0, 4, 3)
    return make_mottled_color(color, rng.uniform(0, 0.04), rng, size)


def sample_hair(rng: np.random.Generator, size: int) -> np.ndarray:
    return make_mottled_color(
        rng.choice(HAIR_COLORS) * rng.uniform(0.8, 1.1), rng.uniform(0, 0.15), rng, size
    )
