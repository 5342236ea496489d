"""A whole garment stored as layers, so that each part can be recolored."""

from dataclasses import asdict, dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from livetee.synth.scenes import list_scene_files

WHITE_LEVEL = 180  # the value of `GarmentScene.shading` on well-lit cloth


class Part(IntEnum):
    WORLD = 0  # a panorama
    WALL = 1  # or the floor, under a flat shirt
    SHIRT = 2
    SKIN = 3
    TROUSERS = 4
    HAIR = 5
    ACCESSORY = 6


@dataclass(frozen=True)
class GarmentScene:
    shading: np.ndarray  # (S, S, 3) uint8 sRGB: the render with a gray albedo on every part
    parts: np.ndarray  # (S, S) uint8 values of Part
    landmarks: np.ndarray  # (len(Landmark), 2) float32 pixels, also where hidden

    def write_npz(self, path: Path) -> None:
        np.savez_compressed(path, **asdict(self))

    @classmethod
    def read_npz(cls, path: Path) -> "GarmentScene":
        with np.load(path) as arrays:
            return cls(**arrays)


def read_garment_scenes(directory: Path, split: str) -> list[GarmentScene]:
    return [GarmentScene.read_npz(path) for path in list_scene_files(directory, split)]
