"""Renders the README's animation of a simulated shirt, or the app's sample photo.

python -m livetee.synth.blender_environment docs/teaser.py data/simulations/standard/test-000.npz [--sample]
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import livetee
from livetee.evaluation.contact_sheet import make_contact_sheet
from livetee.media.color import to_bytes, to_linear, to_srgb
from livetee.media.image_io import write_photo
from livetee.prints.base_print import draw_base_print
from livetee.synth.blender.scene_renderer import SceneRenderer, get_color_pass
from livetee.synth.meshes import Mesh, join_meshes
from livetee.synth.occluders import make_hand
from livetee.synth.scene_sampling import make_view_matrix, sample_shot
from livetee.synth.simulations import Simulation

CHECKOUT = Path(__file__).parents[1]
SAMPLE_POSE = 16


def render_photos(simulation_file: str, size: int, pose_index: int | None = None) -> Iterator[np.ndarray]:
    simulation, rng = Simulation.read_npz(Path(simulation_file)), np.random.default_rng(3)
    body, fingers = Mesh(simulation.body_vertices, simulation.body_faces), make_hand(rng)
    shot = replace(
        sample_shot(simulation, rng),
        field_of_view=0.4,
        panorama="courtyard",
        lamp=make_view_matrix(np.zeros(3), np.array([-0.8, -0.7, 0.6])),
        lamp_color=np.array([1.7, 1.6, 1.45]),
        lamp_softness=0.15,
        skin_color=np.array([0.5, 0.3, 0.21]),
        objects=None,
    )
    renderer, ink, gain = SceneRenderer(), to_linear(draw_base_print() / 255), None
    keyframes = list(zip(simulation.poses, np.linspace(0, 1, len(simulation.poses)), strict=True))
    for pose, time in keyframes if pose_index is None else [keyframes[pose_index]]:
        view = np.array([np.sin(0.6 * time - 0.3), -np.cos(0.6 * time - 0.3), 0.05])
        rotated_hand = fingers.vertices @ np.array([[0.6, 0, 0.8], [-0.8, 0, 0.6], [0, -1, 0]])
        waving = Mesh(rotated_hand + np.array([0.3 - 0.2 * time, -0.27, -0.5 + 0.14 * time]), fingers.faces)
        camera = make_view_matrix(np.array([0, -0.1, -0.27]) + 1.35 * view, view)
        shot = replace(shot, pose=pose, camera=camera, skin=join_meshes([body, waving]))
        renderer.arrange_scene(simulation, shot)
        renderer.set_cloth_material(shot, np.array([0.8, 0.8, 0.78]), 0.1, ink)
        linear = get_color_pass(renderer.render_passes(size, 6, pixel_filter=1.5), "Combined")
        collar = linear[size // 8 : size // 5, size * 2 // 5 : size * 3 // 5]
        gain = 0.72 / collar.mean(axis=(0, 1)) if gain is None else gain  # the shirt is white
        yield to_bytes(to_srgb(linear * gain))


def main(simulation_file: str, sample: str = "") -> None:
    if sample:
        write_photo(
            CHECKOUT / "src/livetee/web/static/sample.jpg",
            next(render_photos(simulation_file, 960, SAMPLE_POSE)),
        )
        return
    stream, headings = (
        livetee.load().stream(CHECKOUT / "designs/dune-sunrise.png"),
        ["before (rendered)", "after"],
    )
    frames = [
        Image.fromarray(make_contact_sheet(headings, [[rgb, stream(rgb)]]))
        for rgb in render_photos(simulation_file, 400)
    ]
    loop_frames = frames[1:] + frames[-2:0:-1]
    frames[0].save(
        CHECKOUT / "docs/teaser.webp",
        save_all=True,
        append_images=loop_frames,
        duration=70,
        loop=0,
        quality=85,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # bpy can hang in the interpreter's teardown
