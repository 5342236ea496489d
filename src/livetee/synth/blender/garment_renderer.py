"""Renders whole garments for the garment network."""

from functools import cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from scipy.spatial.transform import Rotation

from livetee.media.color import to_bytes, to_srgb
from livetee.synth.blender.materials import add_node, build_world_material
from livetee.synth.blender.objects import add_mesh, set_mesh
from livetee.synth.blender.scene_renderer import SceneRenderer, get_color_pass
from livetee.synth.garment_scenes import WHITE_LEVEL, GarmentScene, Part
from livetee.synth.meshes import make_grid, normalize_vector
from livetee.synth.outfits import Outfit, sample_outfit
from livetee.synth.scene_sampling import PANORAMAS, make_view_matrix

WALL_DISTANCES = {"worn": 0.6, "hanger": 0.08, "flat": 0.025}  # metres behind the garment


def _build_gray_material(material: Any, part: Part, rng: np.random.Generator) -> None:
    """Cloth has wrinkles along a random direction; skin and hair have highlights."""
    tree = material.node_tree
    tree.nodes.clear()
    inputs: dict[str | int, Any] = {"Base Color": (0.4, 0.4, 0.4, 1), "Roughness": 0.9}
    if part in (Part.SHIRT, Part.TROUSERS):
        mapping: dict[str | int, Any] = {
            "Vector": add_node(tree, "NewGeometry").outputs["Position"],
            "Scale": (1, 1, rng.uniform(1.5, 5)),
            "Rotation": (0, rng.normal(0, 0.7), 0),
        }
        position = add_node(tree, "Mapping", mapping, vector_type="TEXTURE").outputs[0]
        noise = add_node(
            tree, "TexNoise", {"Vector": position, "Scale": rng.uniform(10, 30), "Detail": 1, "Distortion": 1}
        )
        bump = add_node(tree, "Bump", {"Height": noise.outputs[0], "Distance": 0.025 * rng.random() ** 2})
        inputs["Normal"] = bump.outputs[0]
    elif part != Part.WALL:
        inputs["Roughness"] = rng.uniform(0.3, 0.6)
    add_node(tree, "OutputMaterial", {0: add_node(tree, "BsdfPrincipled", inputs).outputs[0]})


class GarmentRenderer(SceneRenderer):
    def __init__(self) -> None:
        super().__init__()
        self.part_objects = {part: add_mesh(part.name) for part in Part if part != Part.WORLD}
        for part, blender_object in self.part_objects.items():
            blender_object.pass_index = part
            blender_object.data.materials.append(bpy.data.materials.new(part.name))

    def arrange_outfit(self, outfit: Outfit, rng: np.random.Generator) -> None:
        meshes, y = dict(outfit.parts), WALL_DISTANCES[outfit.display]
        if outfit.display != "worn" or rng.random() < 0.5:
            meshes[Part.WALL] = make_grid(np.array([[(x, y, z) for x in (-3, 3)] for z in (2, -2)], float))
        for part, blender_object in self.part_objects.items():
            set_mesh(blender_object, meshes.get(part))
            _build_gray_material(blender_object.active_material, part, rng)
        directory = Path(bpy.utils.system_resource("DATAFILES", path="studiolights/world"))
        panorama = bpy.data.images.load(str(directory / f"{rng.choice(PANORAMAS)}.exr"), check_existing=True)
        build_world_material(self.scene.world, panorama, rng.uniform(0, 2 * np.pi))
        direction = normalize_vector(np.array([rng.normal(0, 0.6), -1, rng.uniform(0, 0.9)]))
        self.lamp.matrix_world = make_view_matrix(np.zeros(3), direction).T.tolist()
        self.lamp.data.energy, self.lamp.data.angle = rng.uniform(1, 6), rng.uniform(0.1, 1.2)

    def position_camera(self, outfit: Outfit, rng: np.random.Generator) -> np.ndarray:
        """Aims the camera at the garment, and returns its landmarks as fractions of the image's side."""
        is_worn = outfit.display == "worn"
        angles = rng.normal(0, [0.08, 0.33]) if is_worn else rng.normal([0.08, 0], [0.18, 0.08])
        view = Rotation.from_euler("xz", angles.clip(-0.8, 0.8)).apply([0, -1, 0])
        distance = rng.uniform(1.5, 4) if is_worn else rng.uniform(1, 2)
        field = rng.uniform(0.85, 1.4) if is_worn else rng.uniform(0.95, 1.25)  # metres
        camera = make_view_matrix(np.array([0, 0, -0.36]) + view * distance, view)
        self.scene.camera.matrix_world = camera.T.tolist()
        self.scene.camera.data.angle = 2 * np.arctan(field / 2 / distance)
        points = (outfit.landmarks - camera[:3, 3]) @ camera[:3, :3]
        return 0.5 + points[:, :2] / points[:, 2:] * [-1, 1] * distance / field


_get_renderer = cache(GarmentRenderer)


def render_garment(seed: list[int], size: int, samples: int, output: str) -> None:
    rng, renderer = np.random.default_rng(seed), _get_renderer()
    outfit = sample_outfit(rng)
    renderer.arrange_outfit(outfit, rng)
    landmarks = renderer.position_camera(outfit, rng) * size - 0.5
    passes = renderer.render_passes(size, samples)
    light, parts = (
        np.maximum(get_color_pass(passes, "Combined"), 0),
        passes["Object Index.X"].astype(np.uint8),
    )
    # Auto exposure on the shirt, and a partial white balance.
    color_cast = light[parts == Part.SHIRT].mean(axis=0)
    light *= (color_cast.mean() / color_cast) ** 0.8
    light *= (WHITE_LEVEL / 255) ** 2.2 / np.percentile(light[parts == Part.SHIRT], 75)
    GarmentScene(to_bytes(to_srgb(light)), parts, landmarks.astype(np.float32)).write_npz(Path(output))
