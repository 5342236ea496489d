"""Renders a design in a material: on simulated cloth, and lying flat."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import bpy
import cv2
import numpy as np

from livetee.media.color import to_bytes, to_linear, to_srgb
from livetee.media.image_io import read_rgba
from livetee.model_kinds import Material
from livetee.runtime.compositing import FIXED_POINT_SCALE, to_uint8
from livetee.synth.augmentation import sample_shirt_color
from livetee.synth.blender.ink_shaders import UV_MAP, InkShader
from livetee.synth.blender.materials import add_node
from livetee.synth.blender.objects import add_object, set_mesh
from livetee.synth.blender.render import render_layers
from livetee.synth.blender.scene_renderer import SceneRenderer, get_color_pass
from livetee.synth.garments import PRINT_SIDE
from livetee.synth.layers import Layers, make_centering_matrix, mix_images
from livetee.synth.material_maps import MaterialMaps, compute_map_size, derive_material_maps
from livetee.synth.material_pairs import RELIEF_UNIT, MaterialPair
from livetee.synth.meshes import make_grid
from livetee.synth.scene_sampling import Shot, make_view_matrix, sample_material_shot
from livetee.synth.simulations import Simulation

PIXEL_FILTER = 1.5
MAX_SKY_RADIANCE = 1.5
# Toward the lamps of the relief's red, green and blue channel: x is right, y up and z off the cloth.
RELIEF_LAMPS = ((-0.8, 0.55, 1), (0.8, 0.55, 1), (0, 0.25, 1))


class MaterialRenderer(SceneRenderer):
    def __init__(self, maps: MaterialMaps, material: str) -> None:
        super().__init__()
        self.maps, self.aspect = maps, maps.coverage.shape[1] / len(maps.coverage)
        self._plain_material, self._ink_material = self.cloth.active_material, bpy.data.materials.new("ink")
        self._shader, self._is_raised = (
            InkShader(self._ink_material, maps, material),
            material != Material.FOIL,
        )
        self._dicing = self.cloth.modifiers.new("dicing", "SUBSURF")
        self._dicing.subdivision_type, self._dicing.use_adaptive_subdivision = "SIMPLE", True
        self._dicing.show_render = False
        self.cloth.shadow_terminator_geometry_offset = 0  # it would erase the shadows of thin relief
        self.scene.cycles.offscreen_dicing_scale = 16

    def arrange_scene(self, simulation: Simulation, shot: Shot) -> None:
        """The panorama loses its sun, so that the shot's lamp is the main light."""
        super().arrange_scene(simulation, shot)
        tree = self.scene.world.node_tree
        color = tree.nodes["Background"].inputs["Color"]
        inputs = {0: 1, 1: color.links[0].from_socket, 2: (MAX_SKY_RADIANCE,) * 4}
        tree.links.new(add_node(tree, "MixRGB", inputs, blend_type="DARKEN").outputs[0], color)

    def render_ink(
        self,
        coordinates: np.ndarray,
        cloth_color: np.ndarray,
        wrinkles: float,
        size: tuple[int, int],
        samples: int,
    ) -> np.ndarray:
        """Linear RGB of the arranged scene. `coordinates` are the cloth's, and `cloth_color` is linear."""
        mesh = self.cloth.data
        uv = cv2.transform(coordinates[None, :, :2], make_centering_matrix(self.aspect)[:2])[0]
        vertex_indices = np.empty(len(mesh.loops), np.int32)
        mesh.loops.foreach_get("vertex_index", vertex_indices)
        corner_uv = (uv * [1, -1] + [0, 1])[vertex_indices]
        is_printable = coordinates[vertex_indices, 2].reshape(-1, 4).all(axis=1).repeat(4)
        corner_uv[~is_printable] = -1
        layer = mesh.uv_layers.get(UV_MAP) or mesh.uv_layers.new(name=UV_MAP)
        layer.uv.foreach_set("vector", corner_uv.ravel())
        self._shader.set_cloth(cloth_color, wrinkles)
        self._dicing.adaptive_pixel_size = max(1.5, max(size) / 400)
        self.cloth.active_material, self._dicing.show_render = self._ink_material, self._is_raised
        passes = self.render_passes(size[0], samples, PIXEL_FILTER, size[1])
        self.cloth.active_material, self._dicing.show_render = self._plain_material, False
        return get_color_pass(passes, "Combined")

    def arrange_flat_cloth(self, world_strength: float) -> np.ndarray:
        """Fills the view with the design, under a white sky. Returns the cloth's coordinates."""
        u, v = np.meshgrid(*[np.linspace(-0.1, 1.1, 13)] * 2)
        set_mesh(self.cloth, make_grid(np.dstack([u - 0.5, 0.5 - v, 0 * u]) * PRINT_SIDE))
        camera = self.scene.camera
        camera.location, camera.data.type, camera.data.ortho_scale = (0, 0, 1), "ORTHO", PRINT_SIDE
        self.lamp.data.energy = 0
        (tree := self.scene.world.node_tree).nodes.clear()
        sky = add_node(tree, "Background", {"Color": (1, 1, 1, 1), "Strength": world_strength})
        add_node(tree, "OutputWorld", {0: sky.outputs[0]})
        return np.dstack([u, v, 1 + 0 * u]).reshape(-1, 3)


@cache
def _create_renderer(design_file: str, material: str) -> MaterialRenderer:
    return MaterialRenderer(derive_material_maps(read_rgba(Path(design_file)), material), material)


def render_material_pair(
    simulation: str,
    seed: list[int],
    size: int,
    samples: int,
    design_file: str,
    material: str,
    output: str,
    clip_time: float | None = None,
) -> None:
    """`clip_time`, from 0 to 1, selects the pose; the rest of the shot then depends on `seed` alone."""

    def sample_shot(cloth: Simulation, rng: np.random.Generator) -> Shot:
        shot = sample_material_shot(cloth, rng, material, is_frontal=clip_time is not None)
        return shot if clip_time is None else replace(shot, pose=cloth.interpolate_pose(clip_time))

    renderer, cloth_color = (
        _create_renderer(design_file, material),
        sample_shirt_color(np.random.default_rng(seed)),
    )
    shot, scene, gain = render_layers(renderer, sample_shot, simulation, seed, size, max(1, samples // 3))
    coordinates = Simulation.read_npz(Path(simulation)).coordinates
    truth = renderer.render_ink(coordinates, to_linear(cloth_color), shot.wrinkles, (size, size), samples)
    layers = Layers.from_scene(scene).warp_view(make_centering_matrix(renderer.aspect), np.eye(3), size)
    plain = mix_images(layers.backdrop, layers.light * to_linear(cloth_color), layers.cloth)
    MaterialPair(
        uv=layers.uv,
        visible=to_bytes(layers.front),
        light=to_uint8(np.dstack([to_srgb(layers.light), 0 * layers.gloss]), FIXED_POINT_SCALE),
        plain=to_bytes(to_srgb(plain)),
        truth=to_bytes(to_srgb(truth * gain.astype(np.float32))),
        extent=layers.fit_crop().extent,
        simulation=np.array(scene.facts.simulation),
    ).write_npz(Path(output))


def bake_material(size: int, samples: int, design_file: str, material: str, output: str) -> None:
    """Writes RGBA under even light. Its alpha includes the shadows: it compares black and white cloth."""
    renderer = _create_renderer(design_file, material)
    coordinates, map_size = renderer.arrange_flat_cloth(1), compute_map_size(renderer.aspect, size)
    on_black, on_white = (
        renderer.render_ink(coordinates, np.full(3, level), 0, map_size, samples) for level in (0, 1)
    )
    # The margins remove the denoiser's residue from bare cloth and from solid ink.
    alpha = ((0.97 - (on_white - on_black).mean(axis=2)) / 0.95).clip(0, 1)
    rgb = to_srgb(on_black / np.maximum(alpha, 0.05)[..., None])
    # Designs are blended in sRGB, where a shadow takes less alpha than in linear light.
    coverage = cv2.resize(renderer.maps.coverage, map_size, interpolation=cv2.INTER_AREA)
    alpha = mix_images(1 - to_srgb(1 - alpha), alpha, cv2.dilate(coverage, np.ones((3, 3), np.uint8)))
    cv2.imwrite(output, to_bytes(np.dstack([rgb[..., ::-1], alpha])))


def bake_relief(size: int, samples: int, design_file: str, material: str, output: str) -> None:
    """Writes the relative brightness of white ink on white cloth under each of RELIEF_LAMPS."""
    maps = derive_material_maps(read_rgba(Path(design_file)), material)
    renderer = MaterialRenderer(replace(maps, color=np.ones_like(maps.color)), material)
    coordinates, map_size = renderer.arrange_flat_cloth(0.03), compute_map_size(renderer.aspect, size)
    for direction, color in zip(RELIEF_LAMPS, np.eye(3), strict=True):
        lamp = add_object("lamp", bpy.data.lights.new("lamp", "SUN"))
        lamp.matrix_world = make_view_matrix(np.zeros(3), np.array(direction)).T.tolist()
        lamp.data.color, lamp.data.energy, lamp.data.angle = color, 2, 0.4
    relief = to_srgb(renderer.render_ink(coordinates, np.ones(3), 0, map_size, samples))
    coverage = cv2.resize(maps.coverage, map_size, interpolation=cv2.INTER_AREA)
    ink_level, cloth_level = (
        np.median(relief[is_selected], axis=0)
        for is_selected in (coverage >= 0.9 * coverage.max(), coverage <= coverage.min())
    )
    level = cloth_level + coverage[..., None] * (ink_level - cloth_level)
    cv2.imwrite(output, to_uint8((relief / level).astype(np.float32), RELIEF_UNIT)[..., ::-1])
