"""Quad meshes in NumPy. Lengths are in metres; z is up and a wearer faces -y."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (n, 3) float
    faces: np.ndarray  # (m, 4) int

    def scale_vertices(self, factor: float) -> "Mesh":
        return Mesh(self.vertices * factor, self.faces)


def make_grid(points: np.ndarray, closed: bool = False) -> Mesh:
    """Quads over (rows, columns, 3) points. Seen from the front, rows run down and columns right."""
    rows, columns = points.shape[:2]
    index = np.arange(rows * columns).reshape(rows, columns)
    if closed:
        index = np.hstack([index, index[:, :1]])
    faces = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    return Mesh(points.reshape(-1, 3), faces.reshape(-1, 4))


def join_meshes(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    return Mesh(
        np.vstack([mesh.vertices for mesh in meshes]),
        np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
    )


def normalize_vector(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def make_basis(axis: np.ndarray) -> np.ndarray:
    """A right-handed rotation whose third column is `axis` and whose second is closest to +z."""
    third = normalize_vector(axis)
    first = normalize_vector(np.cross([1e-3, 1e-3, 1], third))
    return np.column_stack([first, np.cross(third, first), third])


def make_capsule(start: np.ndarray, end: np.ndarray, radius: float, end_radius: float | None = None) -> Mesh:
    """A limb or a finger: a tapered tube with round ends."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    cap = np.linspace(0.02, np.pi / 2, 4)
    end_radius = end_radius or radius
    radii = np.r_[end_radius * np.sin(cap), radius * np.sin(cap[::-1])]
    heights = np.r_[np.linalg.norm(end - start) + end_radius * np.cos(cap), -radius * np.cos(cap[::-1])]
    rings = np.stack(
        [np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles)), np.outer(heights, np.ones(12))], -1
    )
    return make_grid(rings @ make_basis(end - start).T + start, closed=True)


def make_tube(path: np.ndarray, radii: np.ndarray, side_count: int = 14) -> Mesh:
    """An open tube around the (n, 3) `path`, with (n,) `radii`."""
    tangents = np.gradient(path, axis=0)
    across = np.cross(tangents, [1e-3, 1, 1e-3])
    axes = np.stack([across, np.cross(tangents, across)], axis=1)
    axes *= radii[:, None, None] / np.linalg.norm(axes, axis=2, keepdims=True)
    angles = np.linspace(0, 2 * np.pi, side_count, endpoint=False)
    return make_grid(path[:, None] + np.column_stack([np.cos(angles), np.sin(angles)]) @ axes, closed=True)
