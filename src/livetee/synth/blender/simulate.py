"""Blender's cloth solver, with wind and turbulence."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from livetee.synth.blender.objects import add_mesh, get_evaluated_vertices
from livetee.synth.garments import GARMENTS, Garment
from livetee.synth.simulations import Simulation

SCALE = 4  # the solver's defaults suit cloth that is a few metres wide
SETTLING_FRAMES = 5


def _add_cloth(garment: Garment, frames: int) -> Any:
    cloth = add_mesh("cloth", garment.cloth.scale_vertices(SCALE))
    cloth.vertex_groups.new(name="pins").add(np.flatnonzero(garment.pins).tolist(), 1, "REPLACE")
    cloth.shape_key_add(name="rest")
    pull = cloth.shape_key_add(name="pull")
    pull.data.foreach_set("co", (garment.target_vertices * SCALE).ravel())
    for frame, value in ((1, 0), (frames, 1)):
        pull.value = value
        pull.keyframe_insert("value", frame=frame)

    solver = cloth.modifiers.new("cloth", "CLOTH")
    solver.settings.vertex_group_mass = "pins"
    solver.settings.quality = 4
    solver.settings.mass = 0.1
    solver.settings.tension_stiffness = solver.settings.compression_stiffness = 40
    solver.settings.shear_stiffness = 6 + garment.bending
    solver.settings.bending_stiffness = garment.bending
    solver.settings.effector_weights.gravity = garment.gravity
    solver.collision_settings.collision_quality = 1
    solver.point_cache.frame_end = frames
    return cloth


def _add_force_fields(rng: np.random.Generator) -> None:
    bpy.ops.object.effector_add(type="WIND", rotation=(rng.choice([-1.57, 1.57]), 0, rng.normal(0, 0.6)))
    bpy.context.object.field.strength = rng.uniform(100, 900)
    bpy.ops.object.effector_add(type="TURBULENCE", location=rng.uniform(-9, 9, 3))
    bpy.context.object.field.strength = rng.uniform(300, 2500)
    bpy.context.object.field.size = rng.uniform(0.3, 1.2)
    for blender_object in bpy.data.objects:
        if blender_object.field:
            blender_object.field.seed = int(
                rng.integers(1, 128)
            )  # Blender's default seed depends on the clock


def simulate_cloth(kind: str, frames: int, seed: list[int], output: str) -> None:
    rng = np.random.default_rng(seed)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    garment = GARMENTS[kind](rng)
    cloth = _add_cloth(garment, frames)
    if garment.body:
        body = add_mesh("body", garment.body.scale_vertices(SCALE))
        body.modifiers.new("collision", "COLLISION")
        body.collision.cloth_friction = rng.uniform(2, 15)
    _add_force_fields(rng)

    poses = []
    for frame in range(1, frames + 1):
        bpy.context.scene.frame_set(frame)
        poses.append(get_evaluated_vertices(cloth) / SCALE)
    Simulation(
        poses=np.stack(poses[min(SETTLING_FRAMES, frames - 1) :]),
        faces=garment.cloth.faces,
        coordinates=garment.coordinates,
        body_vertices=garment.body.vertices if garment.body else np.empty((0, 3)),
        body_faces=garment.body.faces if garment.body else np.empty((0, 4), int),
    ).save(Path(output))
