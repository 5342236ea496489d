"""The shader graph of cloth that carries a design in foil, embroidery or puff ink."""

from typing import Any

import numpy as np

from livetee.model_kinds import Material
from livetee.synth.blender.materials import add_node, create_image
from livetee.synth.material_maps import MaterialMaps

UV_MAP = "design"
INDIRECT_CLOTH_COLOR = (0.45, 0.45, 0.45, 1)  # so that the light does not depend on the cloth's color
PRINCIPLED_INPUTS: dict[str, dict[str, float]] = {
    Material.FOIL: {"Metallic": 1, "Roughness": 0.48},
    Material.EMBROIDERY: {"Metallic": 0.35, "Roughness": 0.5, "Anisotropic": 0.8},
    Material.PUFF: {"Roughness": 0.9, "Specular IOR Level": 0.15},
}


class InkShader:
    """Replaces the nodes of a Blender material. Its mesh needs a UV map named UV_MAP, across the design."""

    def __init__(self, blender_material: Any, maps: MaterialMaps, material: str) -> None:
        blender_material.displacement_method = "DISPLACEMENT"
        self._tree = tree = blender_material.node_tree
        tree.nodes.clear()
        uv = add_node(tree, "UVMap", uv_map=UV_MAP).outputs[0]
        geometry = add_node(tree, "NewGeometry").outputs

        def sample_image(image: np.ndarray, **settings: str) -> Any:
            return add_node(tree, "TexImage", {0: uv}, image=create_image(image), **settings).outputs[0]

        def sample_map(values: np.ndarray, interpolation: str = "Linear") -> Any:
            return sample_image(np.dstack([values] * 3), extension="CLIP", interpolation=interpolation)

        noise_inputs = {"Vector": geometry["Position"], "Scale": 22, "Detail": 1, "Distortion": 1.2}
        self._wrinkles = add_node(
            tree, "Bump", {"Height": add_node(tree, "TexNoise", noise_inputs).outputs[0]}
        )
        is_camera_ray = add_node(tree, "LightPath").outputs["Is Camera Ray"]
        self._cloth_color = add_node(tree, "MixRGB", {0: is_camera_ray, 1: INDIRECT_CLOTH_COLOR})
        cloth_inputs = {"Color": self._cloth_color.outputs[0], "Normal": self._wrinkles.outputs[0]}
        cloth = add_node(tree, "BsdfDiffuse", cloth_inputs)

        bump_inputs = {"Height": sample_map(maps.bump, "Cubic"), "Normal": self._wrinkles.outputs[0]}
        ink_inputs = PRINCIPLED_INPUTS[material] | {
            "Base Color": sample_image(maps.color, extension="EXTEND"),
            "Normal": add_node(tree, "Bump", bump_inputs | {"Distance": 1}).outputs[0],
            "Tangent": add_node(tree, "Tangent", direction_type="UV_MAP", uv_map=UV_MAP).outputs[0],
            # In turns. A thread's highlight spreads across it, and Blender's v axis points up.
            "Anisotropic Rotation": sample_map((0.25 - maps.thread_angle / (2 * np.pi)) % 1, "Closest"),
        }
        ink = add_node(tree, "BsdfPrincipled", ink_inputs)
        coverage = add_node(
            tree, "Math", {0: sample_map(maps.coverage), 1: geometry["Backfacing"]}, operation="SUBTRACT"
        )
        mixed = add_node(tree, "MixShader", {0: coverage.outputs[0], 1: cloth.outputs[0], 2: ink.outputs[0]})
        height_inputs = {"Height": sample_map(maps.height), "Midlevel": 0, "Scale": 1}
        displacement = add_node(tree, "Displacement", height_inputs)
        add_node(tree, "OutputMaterial", {0: mixed.outputs[0], "Displacement": displacement.outputs[0]})

    def set_cloth(self, color: np.ndarray, wrinkles: float) -> None:
        """`color` is linear RGB, and `wrinkles` is as in Shot."""
        self._cloth_color.inputs[2].default_value = (*color, 1)
        self._wrinkles.inputs["Distance"].default_value = 0.012 * wrinkles
