"""A scene stored as layers, on which any print, design and shirt color can be composited."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from livetee.errors import LiveteeError

FORMAT = 1
SPLITS = ("train", "valid", "test")


@dataclass(frozen=True)
class SceneMetadata:
    """The source simulation's hash, the garment kind, and the shot's angles in degrees."""

    simulation: str
    kind: str
    view_angle: float
    fold_angle: float


@dataclass(frozen=True)
class Scene:
    """Square layers in linear light. Each is extrapolated outside its mask, for interpolation.

    photo = cloth * (albedo * light + gloss) + (1 - cloth) * backdrop
    """

    uv: np.ndarray  # (S, S, 2) float32 cloth coordinates
    cloth: np.ndarray  # (S, S) bool: cloth is visible
    front: np.ndarray  # (S, S) bool: the side that can carry a print is visible
    prop: np.ndarray  # (S, S) bool: skin or an object is visible
    light: np.ndarray  # (S, S, 3) float16
    gloss: np.ndarray  # (S, S) float16
    backdrop: np.ndarray  # (S, S, 3) float16, props included
    facts: SceneMetadata

    @property
    def print_mask(self) -> np.ndarray:
        """(S, S) bool: where a print on the unit square is visible."""
        return self.front & (np.abs(self.uv - 0.5).max(axis=-1) < 0.5)

    def save(self, path: Path) -> None:
        layers = {field.name: getattr(self, field.name) for field in fields(self)}
        np.savez(path, **{**layers, "facts": json.dumps(vars(self.facts)), "format": FORMAT})

    @classmethod
    def read_npz(cls, path: Path) -> "Scene":
        try:
            with np.load(path) as stored:
                layers = dict(stored)
        except (BadZipFile, EOFError, ValueError) as error:
            raise LiveteeError(f"{path} is damaged ({error}); `dvc checkout --force` restores it") from None
        if layers.pop("format") != FORMAT:
            raise LiveteeError(f"{path} was written by a newer livetee; upgrade to read it")
        return cls(**{**layers, "facts": SceneMetadata(**json.loads(layers["facts"].item()))})


def list_scene_files(directory: Path, split: str) -> list[Path]:
    return sorted(directory.glob(f"{split}-*.npz"))
