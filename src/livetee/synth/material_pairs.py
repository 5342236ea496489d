"""A material's training data: views of a shirt with and without it, and renders of it lying flat."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from livetee.geometry.surface import compute_coverage
from livetee.runtime.surface_layers import SurfaceLayers
from livetee.synth.scenes import list_scene_files

CLIP_SPLIT = "clip"  # consecutive poses of one test simulation, under one camera and light
BAKED_FILE, RELIEF_FILE = "baked.png", "relief.png"
RELIEF_UNIT = 100  # the value in RELIEF_FILE of a surface that is lit like its surroundings


@dataclass(frozen=True)
class MaterialPair:
    """Square images, in the formats of SurfaceLayers."""

    uv: np.ndarray  # across the design
    visible: np.ndarray
    light: np.ndarray
    plain: np.ndarray  # the shirt without ink
    truth: np.ndarray  # the shirt with the design in its material
    extent: np.ndarray
    simulation: np.ndarray  # a string: the hash of the cloth simulation

    @property
    def layers(self) -> SurfaceLayers:
        window, erased = np.s_[0 : len(self.uv), 0 : len(self.uv)], np.zeros_like(self.visible)
        return SurfaceLayers(window, self.uv, self.visible, self.light, self.plain, erased, self.extent, 0)

    @property
    def design_mask(self) -> np.ndarray:
        """(S, S) bool: where the design's rectangle is visible."""
        return (self.visible > 127) & (compute_coverage(self.uv, self.extent) > 0.5)

    def write_npz(self, path: Path) -> None:
        np.savez_compressed(path, **asdict(self))

    @classmethod
    def read_npz(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)


def read_material_pairs(directory: Path, split: str) -> list[MaterialPair]:
    return [MaterialPair.read_npz(path) for path in list_scene_files(directory, split)]
