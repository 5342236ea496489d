"""Shader graphs for the cloth, the props and the world."""

from typing import Any

import bpy
import numpy as np

from livetee.synth.layers import make_centering_matrix


def add_node(tree: Any, kind: str, inputs: dict[Any, Any] | None = None, **settings: Any) -> Any:
    """Adds a shader node. `inputs` has, by name or index, a value or a socket to link from."""
    node = tree.nodes.new(f"ShaderNode{kind}")
    for setting, value in settings.items():
        setattr(node, setting, value)
    for name, value in (inputs or {}).items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, node.inputs[name])
        else:
            node.inputs[name].default_value = value
    return node


def create_image(image: np.ndarray) -> Any:
    """A Blender image of (H, W, 3) linear RGB."""
    blender_image = bpy.data.images.new("image", image.shape[1], image.shape[0], float_buffer=True)
    blender_image.pixels.foreach_set(
        np.dstack([image[::-1], np.ones(image.shape[:2])]).astype(np.float32).ravel()
    )
    return blender_image


def _clear_node_tree(owner: Any) -> Any:
    owner.use_nodes = True
    owner.node_tree.nodes.clear()
    return owner.node_tree


def _add_math_node(tree: Any, operation: str, first: Any, second: Any) -> Any:
    return add_node(tree, "Math", {0: first, 1: second}, operation=operation).outputs[0]


def _add_mix_node(tree: Any, factor: Any, first: Any, second: Any) -> Any:
    return add_node(tree, "MixRGB", {0: factor, 1: first, 2: second}).outputs[0]


def build_cloth_material(
    material: Any, gloss: float, roughness: float, wrinkles: float, color: Any, ink: Any, aspect: float
) -> None:
    """Diffuse cloth plus a clear gloss. `ink` is None, or an image for the cloth's unit square."""
    tree = _clear_node_tree(material)
    coordinates = add_node(tree, "Attribute", attribute_name="coordinates").outputs["Vector"]
    u, v, printable = add_node(tree, "SeparateXYZ", {0: coordinates}).outputs
    geometry = add_node(tree, "NewGeometry").outputs
    front = _add_math_node(
        tree, "GREATER_THAN", _add_math_node(tree, "SUBTRACT", printable, geometry["Backfacing"]), 0.999
    )
    labels = add_node(tree, "CombineXYZ", {0: u, 1: v, 2: front}).outputs[0]
    add_node(tree, "OutputAOV", {"Color": labels}, aov_name="labels")

    albedo = (*color, 1)
    if ink is not None:
        u, v = (
            _add_math_node(tree, "ADD", _add_math_node(tree, "MULTIPLY", axis, row[k]), row[2])
            for k, (axis, row) in enumerate(zip((u, v), make_centering_matrix(aspect), strict=False))
        )
        upright = add_node(tree, "CombineXYZ", {0: u, 1: _add_math_node(tree, "SUBTRACT", 1, v)}).outputs[0]
        texture = add_node(tree, "TexImage", {0: upright}, image=ink, extension="EXTEND").outputs
        inside = _add_math_node(
            tree,
            "MULTIPLY",
            *(
                add_node(tree, "Math", {0: axis, 1: 0.5, 2: 0.5}, operation="COMPARE").outputs[0]
                for axis in (u, v)
            ),
        )
        albedo = _add_mix_node(
            tree, _add_math_node(tree, "MULTIPLY", inside, front), albedo, texture["Color"]
        )
    # Indirect rays hit gray cloth, so that the light does not depend on the print.
    albedo = _add_mix_node(
        tree, add_node(tree, "LightPath").outputs["Is Camera Ray"], (0.45, 0.45, 0.45, 1), albedo
    )

    noise = add_node(
        tree, "TexNoise", {"Vector": geometry["Position"], "Scale": 22, "Detail": 1, "Distortion": 1.2}
    )
    bump = add_node(tree, "Bump", {"Height": noise.outputs[0], "Distance": 0.012 * wrinkles}).outputs[0]
    sheen = _add_math_node(tree, "MULTIPLY", add_node(tree, "Fresnel", {"IOR": 1.45}).outputs[0], gloss)
    sheen = _add_math_node(
        tree, "MULTIPLY", sheen, _add_math_node(tree, "SUBTRACT", 1, geometry["Backfacing"])
    )
    diffuse = add_node(tree, "BsdfDiffuse", {"Color": albedo, "Normal": bump})
    glossy = add_node(tree, "BsdfAnisotropic", {"Color": sheen, "Roughness": roughness, "Normal": bump})
    combined = add_node(tree, "AddShader", {0: diffuse.outputs[0], 1: glossy.outputs[0]})
    add_node(tree, "OutputMaterial", {0: combined.outputs[0]})


def build_occluder_material(material: Any, color: Any) -> None:
    """A mottled, slightly shiny surface for skin and objects."""
    tree = _clear_node_tree(material)
    position = add_node(tree, "NewGeometry").outputs["Position"]
    noise = add_node(tree, "TexNoise", {"Vector": position, "Scale": 45, "Detail": 1}).outputs[0]
    mottled = _add_mix_node(tree, noise, (*color * [0.85, 0.68, 0.68], 1), (*color * 1.15, 1))
    surface = add_node(tree, "BsdfPrincipled", {"Base Color": mottled, "Roughness": 0.5})
    add_node(tree, "OutputMaterial", {0: surface.outputs[0]})


def build_world_material(world: Any, panorama: Any, rotation: float) -> None:
    tree = _clear_node_tree(world)
    direction = add_node(tree, "TexCoord").outputs["Generated"]
    rotated = add_node(tree, "Mapping", {"Vector": direction, "Rotation": (0, 0, rotation)}).outputs[0]
    color = add_node(tree, "TexEnvironment", {0: rotated}, image=panorama).outputs[0]
    add_node(tree, "OutputWorld", {0: add_node(tree, "Background", {0: color}).outputs[0]})
