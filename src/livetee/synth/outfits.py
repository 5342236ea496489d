"""Whole garments with their landmarks: worn, on a hanger or laid flat. The neck's base is at the origin."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from livetee.geometry.garment_landmarks import Landmark
from livetee.synth.garment_scenes import Part
from livetee.synth.meshes import Mesh, join_meshes, make_capsule, make_grid, make_tube, normalize_vector

TORSO_DEPTHS = np.array([0, 0.025, 0.06, 0.11, 0.21, 0.4, 0.56, 0.85])  # metres below the neck's base
ARMPIT_DEPTH = 0.21
ANGLES = np.linspace(-np.pi, np.pi, 64, endpoint=False)  # 0 is the middle of the front
FLATTENING = {"worn": 1.0, "hanger": 0.3, "flat": 0.08}  # the scale of y, for each display
Parts = defaultdict[Part, list[Mesh]]


@dataclass(frozen=True)
class Outfit:
    display: str  # a key of FLATTENING
    parts: dict[Part, Mesh]
    landmarks: np.ndarray  # (len(Landmark), 3)


@dataclass(frozen=True)
class _Torso:
    half_widths: np.ndarray  # at TORSO_DEPTHS
    half_thicknesses: np.ndarray
    bust: float

    def compute_points(self, depth: np.ndarray | float, angle: np.ndarray | float, ease: float) -> np.ndarray:
        """Points at a distance `ease` outside the torso. `depth` and `angle` broadcast."""
        sine, cosine = np.sin(angle), np.cos(angle)
        radius = (np.abs(sine) ** 2.4 + np.abs(cosine) ** 2.4) ** (-1 / 2.4)
        x = (np.interp(depth, TORSO_DEPTHS, self.half_widths) + ease) * radius * sine
        y = -(np.interp(depth, TORSO_DEPTHS, self.half_thicknesses) + ease) * radius * cosine
        y = y - self.bust * (cosine > 0) * np.exp(
            -(((depth - 0.23) / 0.07) ** 2) - ((abs(x) - 0.07) / 0.08) ** 2
        )
        return np.stack(np.broadcast_arrays(x, y, -np.asarray(depth)), axis=-1)

    def make_section(self, top: np.ndarray | float, bottom: np.ndarray | float, ease: float) -> Mesh:
        """The surface between two depths, each a constant or one value for each of ANGLES."""
        depths = top + (bottom - top) * np.linspace(0, 1, 44)[:, None] ** 1.4
        return make_grid(self.compute_points(depths, ANGLES, ease), closed=True)


def _sample_torso(rng: np.random.Generator, is_worn: bool) -> _Torso:
    chest = rng.uniform(0.135, 0.195) if is_worn else rng.uniform(0.19, 0.28)
    shoulder = chest * (rng.uniform(0.98, 1.15) if is_worn else rng.uniform(0.85, 1.03))
    waist = chest * rng.uniform(0.76 if is_worn else 0.86, 1.04)
    hips, neck = max(waist, chest * rng.uniform(0.92, 1.2)), 0.055 if is_worn else rng.uniform(0.06, 0.09)
    slope = rng.uniform(0.75, 1) if is_worn else 1
    half_widths = [neck, neck + (shoulder - neck) * rng.uniform(0.25, 0.55), shoulder * slope, shoulder]
    thickness = rng.uniform(0.09, 0.125)
    return _Torso(
        np.array([*half_widths, chest, waist, hips, hips * rng.uniform(1, 1.1)]),
        np.r_[0.05, 0.06, 0.07, thickness * np.array([0.85, 1, rng.uniform(0.85, 1.1), 1, 1])],
        rng.uniform(0, 0.04) * rng.integers(2) * is_worn,
    )


def _sample_neckline(rng: np.random.Generator, torso: _Torso) -> np.ndarray:
    """The depth of the shirt's top edge at each of ANGLES: a crew, V, scoop or boat neck."""
    is_crew = rng.random() < 0.5
    half_width = torso.half_widths[0] + (rng.uniform(0.012, 0.03) if is_crew else rng.uniform(0.02, 0.065))
    front = rng.uniform(0.035, 0.075) if is_crew else rng.uniform(0.06, 0.16)
    exponent = 2 if is_crew else rng.choice([1.1, 2, 2.6])
    depths = np.linspace(0, 0.2, 200)[:, None]
    x, limit = torso.compute_points(depths, ANGLES, 0.008)[..., 0], np.where(np.cos(ANGLES) > 0, front, 0.02)
    is_cloth = np.abs(x / half_width) ** exponent + (depths / limit) ** exponent >= 1
    return depths[is_cloth.argmax(axis=0), 0]


def _sample_arm(rng: np.random.Generator, shoulder: np.ndarray, pose: str) -> np.ndarray:
    """(4, 3): the shoulder, the elbow, the wrist and the knuckles."""
    side = np.sign(shoulder[0])
    directions = {
        "hanging": ([rng.uniform(0.08, 0.35), 0, -1], [rng.uniform(-0.25, 0.25), -0.35, -1]),
        "on_hip": ([rng.uniform(0.5, 1), 0.1, -1], [-rng.uniform(0.7, 1.3), -0.6, -0.9]),
        "crossed": ([0.12, -0.45, -1], [-1, -0.3, rng.uniform(-0.1, 0.4)]),
        "raised": ([rng.uniform(0.4, 1), -0.4, rng.uniform(-1, 0.4)], [rng.uniform(-0.9, 0.2), -0.4, 1]),
    }[pose]
    upper, lower = (normalize_vector(v * np.array([side, 1, 1]) + rng.normal(0, 0.05, 3)) for v in directions)
    return shoulder + np.cumsum([np.zeros(3), 0.28 * upper, 0.25 * lower, 0.09 * lower], axis=0)


def _add_arms(parts: Parts, rng: np.random.Generator, torso: _Torso) -> None:
    radius, sleeve_ease = rng.uniform(0.036, 0.058), rng.uniform(0.004, 0.02)
    sleeve_length = rng.choice([0, rng.uniform(0.05, 0.25), rng.uniform(0.3, 0.52)], p=[0.1, 0.75, 0.15])
    is_crossed, distances = rng.random() < 0.15, np.array([0, 0.28, 0.53, 0.62])
    for side in (-1, 1):
        pose = "crossed" if is_crossed else rng.choice(["hanging", "on_hip", "raised"], p=[0.7, 0.2, 0.1])
        joints = _sample_arm(rng, np.array([side * (torso.half_widths[3] - 0.015), 0, -0.06 - radius]), pose)
        for part, length, ease in ((Part.SKIN, 0.62, 0), (Part.SHIRT, sleeve_length, sleeve_ease)):
            if length:
                steps = np.linspace(0, length, 20)
                path = np.column_stack([np.interp(steps, distances, axis) for axis in joints.T])
                profile = np.interp(steps, [0, 0.14, 0.28, 0.36, 0.53, 0.58], [1, 1, 0.78, 0.85, 0.5, 0.7])
                radii = radius * profile + ease * np.minimum(0.4 + 6 * steps, 1)
                parts[part] += [make_tube(path, radii), make_capsule(path[0], path[1], radii[0])]
        direction = normalize_vector(joints[3] - joints[2])
        for offset in np.linspace(-0.025, 0.025, 4):
            knuckle = joints[3] + offset * normalize_vector(np.cross(direction, [0, 1, 0]))
            parts[Part.SKIN].append(
                make_capsule(knuckle, knuckle + rng.normal(0.07 * direction, 0.008), 0.009)
            )


def _add_empty_sleeves(parts: Parts, rng: np.random.Generator, torso: _Torso, display: str) -> None:
    length = rng.choice([0, rng.uniform(0.12, 0.3), rng.uniform(0.4, 0.6)], p=[0.06, 0.86, 0.08])
    drop = rng.uniform(1.0, 1.4) if display == "hanger" or length > 0.3 else rng.uniform(0.35, 1.15)
    for side in (-1, 1) if length else ():
        angle, radius = drop + rng.normal(0, 0.1), rng.uniform(0.075, 0.09)
        direction, up = np.array([[np.cos(angle), 0, -np.sin(angle)], [np.sin(angle), 0, np.cos(angle)]])
        start = np.array([torso.half_widths[2], 0, -0.06]) - radius * up
        path = (start + np.linspace(0, length, 12)[:, None] * direction) * [side, 1, 1]
        parts[Part.SHIRT].append(make_tube(path, radius * np.linspace(1, rng.uniform(0.65, 1), 12)))


def _add_trousers(parts: Parts, rng: np.random.Generator, torso: _Torso, hem: float, is_tucked: bool) -> None:
    ease, radius = 0.016 if is_tucked else 0.002, torso.half_widths[6] * 0.53
    parts[Part.TROUSERS].append(torso.make_section(hem - 0.015, max(0.7, hem + 0.03), ease))
    if is_tucked and rng.random() < 0.4:
        parts[Part.ACCESSORY].append(torso.make_section(hem, hem + 0.03, 0.022))
    length, ankle_radius = rng.choice([rng.uniform(0.08, 0.35), 0.9], p=[0.25, 0.75]), rng.uniform(0.05, 0.11)
    for side in (-1, 1):
        hip, step = np.array([side * radius, 0, -0.66]), np.array([side * rng.normal(0.03, 0.06), 0, -1])
        parts[Part.SKIN].append(make_capsule(hip - [0, 0, 0.1], hip + 0.85 * step, radius * 0.8, 0.035))
        path = hip + np.linspace(0, length, 16)[:, None] * step
        radii = np.linspace(radius, radius + (ankle_radius - radius) * length, 16)
        parts[Part.TROUSERS].append(make_tube(path, radii))


def _add_head(parts: Parts, rng: np.random.Generator, torso: _Torso) -> None:
    chin = np.array([rng.normal(0, 0.008), -0.035, rng.uniform(0.07, 0.11)])
    crown = chin + np.array([rng.normal(0, 0.01), 0.025, 0.085])
    parts[Part.SKIN] += [
        make_capsule(np.array([0, 0, -0.02]), crown, 0.05),
        make_capsule(chin, crown, 0.055, 0.075),
    ]
    parts[Part.HAIR].append(
        make_capsule(crown + np.array([0, 0.02, 0]), crown + 0.015 * np.array([0, 1, 1]), 0.083)
    )
    for side in (-1, 1) if rng.random() < 0.45 else ():
        length, heading = rng.uniform(0.04, 0.36), rng.choice([rng.uniform(0.45, 0.9), 2.4], p=[0.75, 0.25])
        for _ in range(rng.integers(15, 50)):
            depths = np.linspace(0.03, 0.03 + length * rng.uniform(0.5, 1), 6)
            angles = side * (rng.normal(heading, 0.13) + rng.normal(0, 0.04, 6).cumsum() - 0.7 * depths)
            root = crown + np.array([side * 0.07, rng.normal(0, 0.02), 0.02])
            path = np.vstack([root, torso.compute_points(depths, angles, rng.uniform(0.02, 0.035))])
            parts[Part.HAIR].append(make_tube(path, np.linspace(rng.uniform(0.005, 0.014), 0.001, 7), 4))
    if rng.random() < 0.2:  # a necklace
        steps = np.linspace(-1, 1, 15)
        chain = torso.compute_points(
            rng.uniform(0.08, 0.24) * (1 - steps**2), 1.2 * steps**3 + 0.3 * steps, 0.016
        )
        pendant = make_capsule(chain[7], chain[7] - [0, 0, 0.012], rng.uniform(0.005, 0.018))
        parts[Part.ACCESSORY] += [make_tube(chain, np.full(15, 0.0025), 4), pendant]


def _make_hanger(rng: np.random.Generator, torso: _Torso) -> list[Mesh]:
    turn = np.linspace(-1.5, 3.4, 12)
    hook = np.vstack(
        [[0, 0, 0], np.column_stack([0.025 * np.cos(turn), 0 * turn, 0.09 + 0.025 * np.sin(turn)])]
    )
    ends = [np.array([side * torso.half_widths[2] * 0.8, 0, -0.075]) for side in (-1, 1)]
    radius = rng.uniform(0.005, 0.014)
    return [make_tube(hook, np.full(13, 0.004)), *(make_capsule(np.zeros(3), end, radius) for end in ends)]


def sample_outfit(rng: np.random.Generator) -> Outfit:
    display = str(rng.choice(list(FLATTENING), p=[0.64, 0.12, 0.24]))
    is_worn = display == "worn"
    torso, parts = _sample_torso(rng, is_worn), Parts(list)
    is_tucked = is_worn and rng.random() < 0.35
    hem = rng.uniform(0.36, 0.52) if is_tucked else rng.uniform(0.48, 0.7) + 0.09 * (not is_worn)
    neckline = _sample_neckline(rng, torso)
    hemline = hem + rng.normal(0, 0.01) * np.sin(ANGLES) + rng.uniform(0, 0.02) * np.cos(2 * ANGLES)
    parts[Part.SHIRT].append(torso.make_section(neckline, hemline, 0.008))
    collar = torso.compute_points(np.r_[neckline, neckline[0]], np.r_[ANGLES, np.pi], 0.008)
    parts[Part.SHIRT].append(make_tube(collar, np.full(len(collar), rng.uniform(0.002, 0.008)), 6))
    if is_worn:
        parts[Part.SKIN].append(torso.make_section(0, 0.2, -0.002))
        _add_arms(parts, rng, torso)
        _add_trousers(parts, rng, torso, hem, is_tucked)
        _add_head(parts, rng, torso)
    else:
        _add_empty_sleeves(parts, rng, torso, display)
    if display == "hanger":
        parts[Part.ACCESSORY] += _make_hanger(rng, torso)

    side_angle = np.pi / 2
    positions = {
        Landmark.NECK: (neckline[len(ANGLES) // 2], 0),
        Landmark.CHEST: (ARMPIT_DEPTH, 0),
        Landmark.LEFT_SHOULDER: (0.06, -side_angle),
        Landmark.RIGHT_SHOULDER: (0.06, side_angle),
        Landmark.LEFT_ARMPIT: (ARMPIT_DEPTH, -side_angle),
        Landmark.RIGHT_ARMPIT: (ARMPIT_DEPTH, side_angle),
        Landmark.LEFT_HEM: (hem, -side_angle),
        Landmark.RIGHT_HEM: (hem, side_angle),
    }
    # A low-frequency displacement field bends all parts together, so that they do not intersect.
    frequencies, phases = rng.normal(0, 1, (12, 3)) * np.geomspace(3, 45, 12)[:, None], rng.uniform(0, 7, 12)
    amplitudes = rng.normal(0, 1, (12, 3)) * np.geomspace(0.012, 0.0015, 12)[:, None] * rng.uniform(0.4, 1.2)
    amplitudes[:, 1] *= 1 if is_worn else 0.5

    def deform_points(points: np.ndarray) -> np.ndarray:
        points = points * [1, FLATTENING[display], 1]
        return points + np.sin(points @ frequencies.T + phases) @ amplitudes

    meshes = {part: join_meshes(pieces) for part, pieces in parts.items()}
    return Outfit(
        display,
        {part: Mesh(deform_points(mesh.vertices), mesh.faces) for part, mesh in meshes.items()},
        deform_points(np.array([torso.compute_points(*positions[name], 0.008) for name in Landmark])),
    )
