"""Converts meshes between NumPy and Blender."""

from typing import Any

import bpy
import numpy as np

from livetee.synth.meshes import Mesh


def add_object(name: str, data: Any) -> Any:
    blender_object = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(blender_object)
    return blender_object


def add_mesh(name: str, mesh: Mesh | None = None) -> Any:
    blender_object = add_object(name, bpy.data.meshes.new(name))
    set_mesh(blender_object, mesh)
    return blender_object


def set_mesh(blender_object: Any, mesh: Mesh | None) -> None:
    blender_object.data.clear_geometry()
    if mesh is not None:
        blender_object.data.from_pydata(mesh.vertices.tolist(), [], mesh.faces.tolist())
        blender_object.data.shade_smooth()
    blender_object.data.update()


def get_evaluated_vertices(blender_object: Any) -> np.ndarray:
    vertices = blender_object.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices
    flat = np.empty(len(vertices) * 3, np.float32)
    vertices.foreach_get("co", flat)
    return flat.reshape(-1, 3)
