"""The stored result of one cloth simulation."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Simulation:
    poses: np.ndarray  # (frames, n, 3) float32
    faces: np.ndarray  # (m, 4)
    coordinates: np.ndarray  # (n, 3), as in Garment
    body_vertices: np.ndarray  # empty for a sheet
    body_faces: np.ndarray

    @property
    def kind(self) -> str:
        return "shirt" if len(self.body_faces) else "sheet"

    @property
    def content_hash(self) -> str:
        """Identifies the simulation by its poses, so that a renamed copy is recognized."""
        return hashlib.sha256(self.poses.tobytes()).hexdigest()[:16]

    def interpolate_pose(self, time: float) -> np.ndarray:
        """(n, 3): the first pose at a `time` of 0, and the last at 1."""
        index, fraction = divmod(time * (len(self.poses) - 1), 1)
        earlier, later = self.poses[int(index)], self.poses[min(int(index) + 1, len(self.poses) - 1)]
        return earlier + fraction * (later - earlier)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **asdict(self))

    @classmethod
    def read_npz(cls, path: Path) -> "Simulation":
        with np.load(path) as arrays:
            return cls(**arrays)
