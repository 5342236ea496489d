"""Held-out pairs: one scene rendered with the print and with a design."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from livetee.geometry.crop import Crop
from livetee.geometry.texture import Texture
from livetee.media.color import to_linear
from livetee.synth.layers import Layers, make_centering_matrix
from livetee.synth.scenes import Scene, list_scene_files


@dataclass(frozen=True)
class Pair:
    photo: np.ndarray  # (S, S, 3) uint8 sRGB, with the print
    truth: np.ndarray  # the same with the design
    cloth: np.ndarray  # the shirt's sRGB color, from 0 to 1
    aspect: float  # of the print
    scene: Scene

    @cached_property
    def print_layers(self) -> Layers:
        return Layers.from_scene(self.scene).warp_view(
            make_centering_matrix(self.aspect), np.eye(3), len(self.photo)
        )

    @cached_property
    def crop(self) -> Crop:
        return self.print_layers.fit_crop()

    @cached_property
    def print_mask(self) -> np.ndarray:
        return self.print_layers.compute_print_mask(self.crop.extent) > 0.5

    def composed(self, image: Texture) -> np.ndarray:
        """The linear photo of `image` composited from the layers, for comparison with the Cycles render."""
        ink = to_linear(image.sample_colors(self.print_layers.uv, self.crop.extent, self.cloth) / 255)
        return self.print_layers.composite_print(ink, to_linear(self.cloth), self.crop.extent)

    def save(self, path: Path) -> None:
        self.scene.save(path)
        images = path.with_name(f"photos-{path.name}")
        np.savez_compressed(images, photo=self.photo, truth=self.truth, cloth=self.cloth, aspect=self.aspect)

    @classmethod
    def read_npz(cls, path: Path) -> "Pair":
        with np.load(path.with_name(f"photos-{path.name}")) as stored:
            return cls(
                stored["photo"],
                stored["truth"],
                stored["cloth"],
                float(stored["aspect"]),
                Scene.read_npz(path),
            )


def read_pairs(directory: Path) -> Iterator[Pair]:
    return map(Pair.read_npz, list_scene_files(directory, "test"))
