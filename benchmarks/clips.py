"""Animates a frame from frames.py to create a clip with ground-truth uv."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from livetee.geometry.crop import Crop
from livetee.geometry.transforms import make_rotation, make_translation

SENSOR_NOISE = 2.5


def add_noise(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return cv2.add(rgb, rng.standard_normal(rgb.shape, np.float32) * SENSOR_NOISE, dtype=cv2.CV_8U)


class Clip:
    """The print, scaled to `height_fraction` of the frame, oscillates horizontally and rotates."""

    def __init__(
        self, path: Path, size: tuple[int, int] = (1280, 720), height_fraction: float = 400 / 720
    ) -> None:
        self.frame, self.size, self.side = dict(np.load(path)), size, height_fraction * size[1]
        print_mask = self.frame["printed"]
        self.crop = Crop.fit_to_points(
            self.frame["uv"][print_mask][::50], np.argwhere(print_mask)[::50, ::-1]
        )

    def warp_map(self, name: str, x: float = 0, angle: float = 0) -> np.ndarray:
        """One of the frame's maps, with the print `x` pixels right of the center."""
        scale = self.side / self.crop.side
        placement = make_translation(self.size[0] / 2 + x, self.size[1] / 2) @ make_rotation(
            angle, scale, scale
        )
        values = self.frame[name].view(np.uint8) if name == "printed" else self.frame[name]
        matrix = (placement @ make_translation(*-self.crop.center_point))[:2]
        return cv2.warpAffine(values, matrix, self.size, borderMode=cv2.BORDER_REPLICATE)

    def generate_poses(self, count: int, speed: float = 16) -> Iterator[tuple[float, float]]:
        """Yield (x, angle) for `seen`. `speed` is the maximum displacement in pixels per frame."""
        amplitude = self.size[0] / 5
        for phase in np.arange(count) * speed / amplitude:
            yield amplitude * np.sin(phase), 0.1 * np.sin(1.7 * phase)

    def render_photos(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        return [add_noise(self.warp_map("photo", *pose), rng) for pose in self.generate_poses(count)]
