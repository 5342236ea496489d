"""One Blender scene, rearranged for each shot and rendered with Cycles."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
import OpenEXR

from livetee.synth.blender import materials
from livetee.synth.blender.objects import add_mesh, add_object, set_mesh
from livetee.synth.meshes import Mesh
from livetee.synth.scene_sampling import Shot
from livetee.synth.simulations import Simulation

CLOTH, PROP = 1, 2  # values of the object index pass
POINT_FILTER = 0.01  # every sample at the pixel's center, so that labels are not anti-aliased


def get_color_pass(passes: dict[str, np.ndarray], name: str) -> np.ndarray:
    return np.dstack([passes[f"{name}.{channel}"] for channel in "RGB"])


class SceneRenderer:
    def __init__(self) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self.scene = scene = bpy.context.scene
        scene.render.engine = "CYCLES"
        scene.render.use_persistent_data = True
        scene.render.threads_mode, scene.render.threads = "FIXED", 1
        scene.render.image_settings.media_type = "MULTI_LAYER_IMAGE"
        scene.render.image_settings.use_exr_interleave = True  # one part that holds all channels
        scene.render.image_settings.exr_codec = "NONE"
        cycles = scene.cycles
        cycles.max_bounces, cycles.diffuse_bounces, cycles.glossy_bounces = 1, 1, 1
        cycles.use_adaptive_sampling = cycles.use_light_tree = False
        cycles.caustics_reflective = cycles.caustics_refractive = False
        cycles.sample_clamp_indirect = 2
        cycles.denoising_quality, cycles.denoising_prefilter = "FAST", "NONE"

        layer = bpy.context.view_layer
        layer.use_pass_object_index = layer.use_pass_z = True  # the index pass is empty without depth
        layer.aovs.add().name = "labels"

        scene.world = bpy.data.worlds.new("world")
        scene.world.cycles.sampling_method, scene.world.cycles.sample_map_resolution = "MANUAL", 256
        scene.camera = add_object("camera", bpy.data.cameras.new("camera"))
        scene.camera.data.clip_start = 0.02
        self.lamp = add_object("lamp", bpy.data.lights.new("lamp", "SUN"))
        self.cloth, self.skin, self.objects = (add_mesh(name) for name in ("cloth", "skin", "objects"))
        for blender_object, index in ((self.cloth, CLOTH), (self.skin, PROP), (self.objects, PROP)):
            blender_object.pass_index = index
            blender_object.data.materials.append(bpy.data.materials.new(blender_object.name))
        smoothing = self.cloth.modifiers.new("smooth", "SUBSURF")
        smoothing.render_levels, smoothing.use_limit_surface = 1, False
        smoothing.boundary_smooth = "PRESERVE_CORNERS"

    def arrange_scene(self, simulation: Simulation, shot: Shot) -> None:
        set_mesh(self.cloth, Mesh(shot.pose, simulation.faces))
        coordinates = self.cloth.data.attributes.new("coordinates", "FLOAT_VECTOR", "POINT")
        coordinates.data.foreach_set("vector", simulation.coordinates.ravel())
        set_mesh(self.skin, shot.skin)
        materials.build_occluder_material(self.skin.active_material, shot.skin_color)
        set_mesh(self.objects, shot.objects)
        materials.build_occluder_material(self.objects.active_material, shot.object_color)

        directory = Path(bpy.utils.system_resource("DATAFILES", path="studiolights/world"))
        panorama = bpy.data.images.load(str(directory / f"{shot.panorama}.exr"), check_existing=True)
        materials.build_world_material(self.scene.world, panorama, shot.panorama_rotation)
        self.scene.camera.matrix_world = shot.camera.T.tolist()  # Blender reads lists as columns
        self.scene.camera.data.angle = shot.field_of_view
        self.lamp.matrix_world = shot.lamp.T.tolist()
        self.lamp.data.energy = shot.lamp_color.max()
        self.lamp.data.color = shot.lamp_color / shot.lamp_color.max()
        self.lamp.data.angle = shot.lamp_softness

    def set_cloth_material(
        self,
        shot: Shot,
        color: np.ndarray,
        gloss: float,
        image: np.ndarray | None = None,
        aspect: float = 1,
    ) -> None:
        """Set the cloth's `color` and print the (H, W, 3) `image` on it. Both are linear RGB."""
        ink = None if image is None else materials.create_image(image)
        materials.build_cloth_material(
            self.cloth.active_material, gloss, shot.roughness, shot.wrinkles, color, ink, aspect
        )

    def render_passes(
        self, size: int, samples: int, pixel_filter: float = POINT_FILTER, height: int | None = None
    ) -> dict[str, np.ndarray]:
        """Float32 channels by name, such as `Combined.R`. Only `Combined` is denoised."""
        render, cycles = self.scene.render, self.scene.cycles
        render.resolution_x, render.resolution_y = size, height or size
        cycles.samples, cycles.filter_width = samples, pixel_filter
        with tempfile.TemporaryDirectory() as directory:
            render.filepath = str(Path(directory, "passes.exr"))
            bpy.ops.render.render(write_still=True)
            channels = OpenEXR.File(render.filepath, separate_channels=True).channels()
            return {
                name.split(".", 1)[1]: channel.pixels.astype(np.float32) for name, channel in channels.items()
            }
