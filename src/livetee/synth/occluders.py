"""Meshes that occlude the print. Each is centered near the origin and faces +z."""

import numpy as np

from livetee.synth.meshes import Mesh, join_meshes, make_capsule, make_grid


def make_hand(rng: np.random.Generator) -> Mesh:
    """A hand with its arm, fingers spread and curled at random."""
    wrist, spread, curl = np.array([0, -0.085, 0]), rng.uniform(0.03, 0.28), rng.uniform(0, 0.6)
    parts = [
        make_capsule(
            wrist + np.array([0, -0.015, 0]), np.array([rng.normal(0, 0.08), -0.5, 0.05]), 0.025, 0.046
        )
    ]
    fingers = [
        (np.array([0.019 * (k - 1.5), 0, 0]), spread * (k - 1.5), 0.034 - 0.004 * abs(k - 1.3))
        for k in range(4)
    ]
    for joint, heading, length in [*fingers, (np.array([-0.032, -0.06, 0]), -rng.uniform(0.4, 1.2), 0.027)]:
        parts.append(make_capsule(wrist + joint * [0.5, 0, 0], joint, 0.016, 0.0125))
        bend = 1.1 if rng.random() < 0.15 else curl * rng.uniform(0.5, 1)
        for bone in range(3):
            pitch = bend * (bone + 0.5)
            step = np.array(
                [np.sin(heading) * np.cos(pitch), np.cos(heading) * np.cos(pitch), -np.sin(pitch)]
            )
            tip = joint + step * length * (1 - 0.17 * bone)
            parts.append(make_capsule(joint, tip, 0.0098 - 0.0008 * bone, 0.009 - 0.0008 * bone))
            joint = tip
    return join_meshes(parts).scale_vertices(rng.uniform(0.85, 1.15))


def make_block(rng: np.random.Generator) -> Mesh:
    """A superellipsoid that approximates a phone, cup, pen or strap."""
    size = rng.uniform([0.004, 0.04, 0.004], [0.045, 0.2, 0.025])
    pitch, yaw = np.meshgrid(
        np.linspace(1.57, -1.57, 13), np.linspace(0, 2 * np.pi, 24, endpoint=False), indexing="ij"
    )
    sphere = np.stack([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)], axis=-1)
    return make_grid(np.sign(sphere) * np.abs(sphere) ** rng.uniform(0.15, 1) * size, closed=True)


def make_hair(rng: np.random.Generator) -> Mesh:
    """A lock of hair, or cords."""
    parts = []
    for _ in range(rng.integers(2, 14)):
        sway = rng.normal(0, 0.012) + rng.normal(0, 0.004, 7).cumsum()
        path = np.column_stack([sway, np.linspace(-0.25, rng.uniform(0, 0.1), 7), np.zeros(7)])
        radius = rng.uniform(0.0008, 0.003)
        parts += [make_capsule(path[k], path[k + 1], radius) for k in range(6)]
    return join_meshes(parts)
