"""Samples a scene's pose, camera, light and occluders, without Blender."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from livetee.model_kinds import Material
from livetee.synth import occluders
from livetee.synth.garments import PRINT_SIDE
from livetee.synth.meshes import Mesh, join_meshes, make_basis, normalize_vector
from livetee.synth.simulations import Simulation

PANORAMAS = ("city", "courtyard", "forest", "interior", "night", "studio", "sunrise", "sunset")
# Degrees above the print's normal. Foil must reflect the lamp, and relief must cast shadows.
LAMP_ELEVATIONS: dict[str, tuple[float, float]] = {
    Material.FOIL: (32, 40),
    Material.EMBROIDERY: (30, 44),
    Material.PUFF: (38, 52),
}


@dataclass(frozen=True)
class Shot:
    pose: np.ndarray  # (n, 3) cloth vertices
    camera: np.ndarray  # (4, 4) camera to world
    field_of_view: float  # radians
    panorama: str
    panorama_rotation: float
    lamp: np.ndarray  # (4, 4) lamp to world
    lamp_color: np.ndarray  # linear RGB times strength
    lamp_softness: float  # angular size, radians
    gloss: float
    roughness: float
    wrinkles: float
    skin: Mesh | None
    skin_color: np.ndarray
    objects: Mesh | None
    object_color: np.ndarray
    normal: np.ndarray  # the print's mean normal
    view_angle: float  # degrees between the camera and the print's mean normal
    fold_angle: float  # mean degrees between the print's normals and their mean


def _position_occluder(
    mesh: Mesh, position: np.ndarray, facing: np.ndarray, rng: np.random.Generator
) -> Mesh:
    rotation = Rotation.from_euler("xyz", [*rng.normal(0, 0.15, 2), rng.uniform(0, 2 * np.pi)]).as_matrix()
    return Mesh(mesh.vertices @ (make_basis(facing) @ rotation).T + position, mesh.faces)


def make_view_matrix(position: np.ndarray, backwards: np.ndarray) -> np.ndarray:
    """The 4x4 local-to-world matrix of a camera or lamp at `position` that points along `-backwards`."""
    return np.vstack([np.column_stack([make_basis(backwards), position]), [0, 0, 0, 1]])


def _sample_tilt(axis: np.ndarray, angle: float, heading: float) -> np.ndarray:
    return make_basis(axis) @ [
        np.sin(angle) * np.cos(heading),
        np.sin(angle) * np.sin(heading),
        np.cos(angle),
    ]


def sample_shot(simulation: Simulation, rng: np.random.Generator) -> Shot:
    pose = simulation.poses[rng.integers(len(simulation.poses))]
    u, v, printable = simulation.coordinates.T
    printed = (np.maximum(abs(u - 0.5), abs(v - 0.5)) < 0.5) & (printable > 0)
    corners = pose[simulation.faces[printed[simulation.faces].all(axis=1)]]
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    points, normal = pose[printed], normalize_vector(normals.mean(axis=0))
    center = points.mean(axis=0)

    is_shirt = simulation.kind == "shirt"
    angle = np.radians(rng.uniform(40, 66) if rng.random() < 0.3 else rng.uniform(0, 40))
    heading = rng.normal(rng.choice([0, np.pi]), 0.6) if is_shirt else rng.uniform(0, 2 * np.pi)
    view = _sample_tilt(normal, angle, heading)
    distance = np.exp(rng.uniform(np.log(0.42), np.log(3)))
    field_of_view = 2 * np.arctan(PRINT_SIDE * rng.uniform(0.72, 0.92) / distance)
    sun = _sample_tilt(
        normalize_vector(normal + np.array([0, 0, 0.5])), rng.uniform(0, 1.3), rng.uniform(0, 2 * np.pi)
    )

    def position_over_print(mesh: Mesh, gap: float) -> Mesh:
        anchor = points[rng.integers(len(points))]
        anchor = anchor + (anchor - center) * rng.uniform(0, 0.35)
        nearest_points = points[np.argsort(np.linalg.norm(points - anchor, axis=1))[:60]]
        return _position_occluder(
            mesh, anchor + normal * (((nearest_points - anchor) @ normal).max() + gap), normal, rng
        )

    skin = [Mesh(simulation.body_vertices, simulation.body_faces)] if is_shirt else []
    skin += [
        position_over_print(occluders.make_hand(rng), rng.uniform(0.02, 0.09))
        for _ in range(rng.choice([0, 0, 0, 1, 1, 1, 2]))
    ]
    objects = [
        position_over_print(make_mesh(rng), 0.025)
        for make_mesh in (occluders.make_block, occluders.make_hair)
        if rng.random() < 0.17
    ]
    if rng.random() < 0.3:  # close to the lamp, so that mostly its shadow is visible
        objects.append(
            _position_occluder(
                occluders.make_block(rng), center + sun * 0.9 + rng.normal(0, 0.06, 3), sun, rng
            )
        )

    warmth, tone = rng.normal(0, 0.2), rng.uniform(0, 1)
    return Shot(
        pose=pose,
        camera=make_view_matrix(center + view * distance, view),
        field_of_view=field_of_view,
        panorama=str(rng.choice(PANORAMAS)),
        panorama_rotation=rng.uniform(0, 2 * np.pi),
        lamp=make_view_matrix(center, sun),
        lamp_color=np.exp([warmth, 0, -warmth]) * rng.uniform(0.4, 2.2) ** 2,
        lamp_softness=np.exp(rng.uniform(np.log(0.01), np.log(0.7))),
        gloss=rng.uniform(0, 1) ** 2 * (0.7 if is_shirt else 1.2),
        roughness=rng.uniform(0.4 if is_shirt else 0.25, 0.8),
        wrinkles=rng.uniform(0, 1) ** 2 * (1 if is_shirt else 0.6),
        skin=join_meshes(skin) if skin else None,
        skin_color=np.array([0.72, 0.47, 0.36]) ** (1 - tone) * np.array([0.11, 0.05, 0.03]) ** tone,
        objects=join_meshes(objects) if objects else None,
        object_color=rng.uniform(0, 1, 3) * rng.uniform(0.1, 0.95) ** 2,
        normal=normal,
        view_angle=float(np.degrees(angle)),
        fold_angle=float(np.degrees(np.arccos(np.clip(normals @ normal, -1, 1)).mean())),
    )


def sample_material_shot(
    simulation: Simulation, rng: np.random.Generator, material: str, is_frontal: bool
) -> Shot:
    """A closer view with the main light in front and above, as in most photos of a shirt.

    Shading alone does not tell a ridge lit from above from a groove lit from below, so a network that
    trained on both would draw no relief. Few shots have occluders, and no frontal one does.
    """
    while (shot := sample_shot(simulation, rng)).view_angle > (15 if is_frontal else 25):
        pass
    elevation, azimuth = np.radians([rng.uniform(*LAMP_ELEVATIONS[material]), rng.uniform(-15, 15)])
    direction = [np.sin(azimuth) * np.cos(elevation), np.sin(elevation), np.cos(azimuth) * np.cos(elevation)]
    body = Mesh(simulation.body_vertices, simulation.body_faces) if simulation.kind == "shirt" else None
    has_occluders = not is_frontal and rng.random() < 0.3
    return replace(
        shot,
        field_of_view=0.74 * shot.field_of_view,
        lamp=make_view_matrix(shot.lamp[:3, 3], make_basis(shot.normal) @ direction),
        lamp_color=shot.lamp_color / shot.lamp_color.mean() * rng.uniform(4, 9),
        lamp_softness=rng.uniform(0.2, 0.6),
        gloss=0,
        skin=shot.skin if has_occluders else body,
        objects=shot.objects if has_occluders else None,
    )
