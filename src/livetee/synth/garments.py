"""Cloth before it is simulated: T-shirts on torsos, and free sheets.

Cloth coordinates are flat, like a sewing pattern. Their unit square is where a print usually goes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from livetee.synth.meshes import Mesh, join_meshes, make_basis, make_capsule, make_grid, normalize_vector

PRINT_SIDE = 0.28  # metres to one unit of cloth coordinates
SHEET_MARGIN = 0.15  # in cloth coordinates, outside the unit square
CHEST_HEIGHT = -0.29  # z of the print's center; the collar is at 0


@dataclass(frozen=True)
class Garment:
    cloth: Mesh
    coordinates: np.ndarray  # (n, 3): u, v, and 1 where the cloth can carry a print
    pins: np.ndarray  # (n,) from 0 for free to 1 for fixed
    target_vertices: np.ndarray  # (n, 3): positions of the pinned vertices in the last frame
    bending: float  # 0.1 is thin jersey, 100 is paper
    gravity: float  # as a fraction of Earth's
    body: Mesh | None = None


def _make_torso(
    depths: np.ndarray, angles: np.ndarray, widths: np.ndarray, thickness: np.ndarray
) -> np.ndarray:
    """Rounded-box rings, (depths, angles, 3). Angle 0 is the middle of the front."""
    sine, cosine = np.sin(angles), np.cos(angles)
    radius = (np.abs(sine) ** 2.5 + np.abs(cosine) ** 2.5) ** -0.4
    x, y = np.outer(widths, radius * sine), np.outer(thickness, -radius * cosine)
    return np.stack([x, y, np.outer(-depths, np.ones_like(angles))], axis=-1)


def _attach_sleeve(cloth: Mesh, hole: np.ndarray, shoulder: np.ndarray, direction: np.ndarray) -> Mesh:
    """Remove the faces inside `hole`, a block of vertex indices, and extrude a tube from its boundary."""
    edge = np.r_[hole[0, :-1], hole[:-1, -1], hole[-1, :0:-1], hole[:0:-1, 0]]
    across = make_basis(direction)[:, :2]
    spokes = (cloth.vertices[edge] - cloth.vertices[edge].mean(axis=0)) @ across
    cuff = shoulder + 0.068 * (spokes / np.linalg.norm(spokes, axis=1, keepdims=True)) @ across.T
    along = np.linspace(0, 1, 9)[:, None, None]
    rings = cloth.vertices[edge] + (cuff - cloth.vertices[edge]) * along**0.7 + 0.19 * along * direction
    sleeve = make_grid(rings, closed=True)
    index = np.r_[edge, len(cloth.vertices) + np.arange(len(sleeve.vertices) - len(edge))]
    remaining_faces = cloth.faces[~np.isin(cloth.faces, hole).all(axis=1)]
    return Mesh(
        np.vstack([cloth.vertices, sleeve.vertices[len(edge) :]]),
        np.vstack([remaining_faces, index[sleeve.faces]]),
    )


def make_shirt(rng: np.random.Generator) -> Garment:
    """A T-shirt pinned at the collar. Its hem is lifted and twisted, which creates folds on the front."""
    control_depths = [0, 0.03, 0.07, 0.2, 0.42, 0.66]
    width, chest, waist = rng.uniform(0.16, 0.195), rng.uniform(0.095, 0.135), rng.uniform(0.8, 1.05)
    widths = np.array([0.055, 0.125, width, width, width * waist, width])
    thickness = np.array([0.05, 0.062, 0.078, chest, rng.uniform(0.085, 0.135), 0.105])

    depths = np.r_[0, 0.008, 0.016, 0.025, 0.036, 0.048, 0.06, np.linspace(0.074, 0.64, 38)]
    angles = np.linspace(-np.pi, np.pi, 72, endpoint=False)
    ease = np.interp(depths, [0, 0.07, 0.3], [0.012, 0.014, rng.uniform(0.018, 0.045)])
    loose = [
        np.maximum.accumulate(np.interp(depths, control_depths, size)) + ease for size in (widths, thickness)
    ]
    tube = _make_torso(depths, angles, *loose)
    across = np.linalg.norm(np.diff(tube, axis=1, prepend=tube[:, :1]), axis=-1).cumsum(axis=1)
    down = np.linalg.norm(np.diff(tube[:, 36], axis=0, prepend=tube[:1, 36]), axis=-1).cumsum()
    u = (across - across[:, 36:37]) / PRINT_SIDE + 0.5
    v = (down - np.interp(-CHEST_HEIGHT, depths, down)) / PRINT_SIDE + 0.5
    front = np.broadcast_arrays(u, v[:, None], np.abs(angles) < np.pi / 2)

    rows = np.r_[control_depths[:3], np.linspace(0.1, 0.72, 14)]
    body = [
        make_grid(
            _make_torso(
                rows, angles[::3], *(np.interp(rows, control_depths, s) for s in (widths, thickness))
            ),
            closed=True,
        ),
        make_capsule(np.array([0, 0, -0.02]), np.array([0, 0, 0.1]), 0.048),
        make_capsule(np.array([0, -0.01, 0.15]), np.array([0, 0, 0.2]), 0.075, 0.085),
    ]
    cloth, index = make_grid(tube, closed=True), np.arange(tube[..., 0].size).reshape(tube.shape[:2])
    for side, column in ((-1, 18), (1, 54)):
        drop = rng.uniform(0.35, 1.0)
        direction = normalize_vector(np.array([side * np.cos(drop), rng.uniform(-0.2, 0.1), -np.sin(drop)]))
        shoulder = np.array([side * width, 0, -0.115])
        cloth = _attach_sleeve(cloth, index[6:17, column - 5 : column + 6], shoulder, direction)
        elbow = shoulder + 0.3 * direction
        wrist = elbow + 0.3 * normalize_vector(np.array([side * rng.uniform(-0.1, 0.4), -0.3, -1]))
        body += [make_capsule(shoulder, elbow, 0.046, 0.04), make_capsule(elbow, wrist, 0.04, 0.028)]

    coordinates = np.zeros_like(cloth.vertices)
    coordinates[: index.size] = np.stack(front, axis=-1).reshape(-1, 3)
    pins = np.zeros(len(cloth.vertices))
    is_pinned = np.cos(angles - rng.uniform(-1.5, 1.5)) > rng.uniform(-1.2, 0.7)
    pins[index[0]] = pins[index[-1, is_pinned]] = 1
    target_vertices, hem = cloth.vertices.copy(), index[-1]
    target_vertices[hem] = Rotation.from_euler("z", rng.uniform(-0.8, 0.8)).apply(target_vertices[hem])
    target_vertices[hem, 2] += rng.uniform(0.02, 0.2) + rng.uniform(-0.35, 0.35) * target_vertices[hem, 0]
    bending = np.exp(rng.uniform(np.log(0.05), np.log(4)))
    return Garment(
        cloth, coordinates, pins, target_vertices, bending, rng.uniform(0.1, 0.7), join_meshes(body)
    )


def make_sheet(rng: np.random.Generator) -> Garment:
    """Cloth or paper, optionally creased, pinned at two edges or corners that converge and twist."""
    steps = np.linspace(-SHEET_MARGIN, 1 + SHEET_MARGIN, 44)
    u, v = np.meshgrid(steps, steps)
    flat = make_grid(np.stack([u - 0.5, np.zeros_like(u), 0.5 - v], axis=-1) * PRINT_SIDE)
    vertices, crease_count = flat.vertices.copy(), rng.choice([0, 0, 1, 2, 3])
    crease_angle = rng.uniform(0, np.pi)
    line, normal = (
        np.array([np.cos(crease_angle), 0, np.sin(crease_angle)]),
        np.array([-np.sin(crease_angle), 0, np.cos(crease_angle)]),
    )
    sign = rng.choice([-1, 1])
    for offset in np.sort(rng.uniform(-0.12, 0.12, crease_count))[::-1]:
        is_folded, sign = flat.vertices @ normal > offset, -sign
        fold = Rotation.from_rotvec(line * sign * rng.uniform(0.4, 1.4))
        vertices[is_folded] = fold.apply(vertices[is_folded] - offset * normal) + offset * normal

    half_width = 0.5 + SHEET_MARGIN - 1e-6
    along, other = (u - 0.5).ravel(), (v - 0.5).ravel()
    axis = np.array([1.0, 0, 0])
    if rng.random() < 0.4:
        along, other, axis = -other, along, np.array([0, 0, 1.0])
    grip = np.abs(other - rng.uniform(-0.6, 0.3)) < rng.uniform(0.1, 0.9)
    pins, target_vertices = (np.abs(along) > half_width) & grip, vertices.copy()
    compression, twist = rng.uniform(0.01, 0.05 if crease_count else 0.075), rng.uniform(-0.5, 0.5)
    for side in (-1, 1):
        is_pinned = pins & (along * side > 0)
        target_vertices[is_pinned] = (
            Rotation.from_rotvec(axis * side * twist).apply(vertices[is_pinned]) - side * compression * axis
        )
    bending = np.exp(rng.uniform(np.log(20 if crease_count else 0.1), np.log(150)))
    coordinates = np.stack([u, v, np.ones_like(u)], axis=-1).reshape(-1, 3)
    return Garment(
        Mesh(vertices, flat.faces), coordinates, pins * 1.0, target_vertices, bending, rng.uniform(0.02, 0.3)
    )


GARMENTS = {"shirt": make_shirt, "sheet": make_sheet}
