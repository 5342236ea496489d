"""Renders held-out 720p Cycles frames for the other benchmarks, under light that no training scene has.

    python -m livetee.synth.blender_environment benchmarks/frames.py SIMULATIONS OUTPUT
        [--count 24] [--split test] [--moving] [--prints DIRECTORY]

Every second frame has a hand over the print. With --moving they are one scene, as its cloth moves.
With --prints, the images in DIRECTORY replace the base print, in turn.
"""

import argparse
import itertools
import multiprocessing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from livetee.media.color import to_bytes, to_linear, to_srgb
from livetee.prints.base_print import draw_base_print
from livetee.synth.augmentation import sample_log_uniform, sample_shirt_color
from livetee.synth.garments import PRINT_SIDE
from livetee.synth.procedural_textures import generate_artwork
from livetee.synth.scene_sampling import sample_shot
from livetee.synth.scenes import SPLITS, list_scene_files
from livetee.synth.simulations import Simulation

WIDTH, HEIGHT, SAMPLES, SENSOR_NOISE = 1280, 720, 8, 2.5 / 255
PLAIN = np.full((64, 64, 3), (240, 236, 226), np.uint8)


def generate_room_panorama(rng: np.random.Generator) -> np.ndarray:
    """A panorama in linear light: patterned walls, a dark floor and a few bright windows."""
    walls = to_linear(np.hstack([generate_artwork(rng) for _ in range(4)]) / 255)
    walls = (0.3 * walls + 0.7 * walls.mean(axis=-1, keepdims=True) + 0.1) * np.linspace(1, 0.3, 320)[
        :, None, None
    ]
    for left, top, warmth in zip(
        rng.integers(1150, size=4), rng.integers(20, 120, 4), rng.normal(0, 0.2, 4), strict=True
    ):
        walls[top : top + 50, left : left + 120] = rng.uniform(1, 8) * np.exp([warmth, 0, -warmth])
    return walls


def render_frame(
    index: int, simulations: list[Path], seed: int, output: Path, moving: bool, prints: list[Path]
) -> None:
    from livetee.synth.blender import materials
    from livetee.synth.blender.scene_renderer import CLOTH, SceneRenderer, get_color_pass

    scene = 1 if moving else index
    rng, renderer = np.random.default_rng([seed, scene]), SceneRenderer()
    simulation = Simulation.read_npz(simulations[scene // 2 % len(simulations)])
    shots = (sample_shot(simulation, rng) for _ in itertools.count())
    shot = next(
        s for s in shots if (len(s.skin.faces if s.skin else ()) > len(simulation.body_faces)) == scene % 2
    )
    side, distance = sample_log_uniform(rng, 220, 520), np.linalg.norm(shot.camera[:3, 3] - shot.lamp[:3, 3])
    shot = replace(shot, field_of_view=2 * np.arctan(PRINT_SIDE * WIDTH / side / 2 / distance))
    if moving:
        shot = replace(shot, pose=simulation.poses[index % len(simulation.poses)])
    renderer.arrange_scene(simulation, shot)
    renderer.scene.camera.data.shift_x = rng.uniform(-0.2, 0.2)
    materials.build_world_material(
        renderer.scene.world, materials.create_image(generate_room_panorama(rng)), shot.panorama_rotation
    )

    cloth, design, print_image = sample_shirt_color(rng), generate_artwork(rng), draw_base_print()
    if prints:
        print_image = cv2.resize(cv2.imread(prints[scene % len(prints)], cv2.IMREAD_COLOR_RGB), (512, 512))
    renderer.set_cloth_material(shot, to_linear(cloth), shot.gloss)
    passes = renderer.render_passes(WIDTH, 1, height=HEIGHT)
    labels = get_color_pass(passes, "labels")
    print_mask = (
        (passes["Object Index.X"] == CLOTH)
        & (labels[..., 2] > 0.999)
        & (abs(labels[..., :2] - 0.5).max(-1) < 0.5)
    )
    renderer.set_cloth_material(shot, np.ones(3), shot.gloss)
    white = cv2.resize(
        get_color_pass(renderer.render_passes(WIDTH // 8, 4, height=HEIGHT // 8), "Combined"), (WIDTH, HEIGHT)
    )
    color_cast, exposure = white[print_mask].mean(axis=0), sample_log_uniform(rng, 0.35, 1.1)
    gain = (
        (color_cast.mean() / color_cast) ** 0.7
        * exposure
        / np.percentile(white[print_mask].mean(axis=-1), 90)
    )

    rng = np.random.default_rng([seed, index, 1]) if moving else rng
    # Only the print's surroundings get the full number of samples.
    left, top, width, height = cv2.boundingRect(
        cv2.dilate(print_mask.view(np.uint8), np.ones((61, 61), np.uint8))
    )
    render = renderer.scene.render
    render.use_border, render.border_min_x, render.border_max_x = True, left / WIDTH, (left + width) / WIDTH
    render.border_min_y, render.border_max_y = 1 - (top + height) / HEIGHT, 1 - top / HEIGHT
    print_region, photos = np.s_[top + 2 : top + height - 2, left + 2 : left + width - 2], {}
    for name, image in {
        "photo": print_image,
        "artwork_truth": design,
        "plain_truth": PLAIN,
        "bare": None,
    }.items():
        renderer.set_cloth_material(
            shot, to_linear(cloth), shot.gloss, None if image is None else to_linear(image / 255)
        )
        linear = get_color_pass(passes, "Combined")
        linear[print_region] = get_color_pass(
            renderer.render_passes(WIDTH, SAMPLES, 1.5, HEIGHT), "Combined"
        )[print_region]
        photos[name] = to_bytes(to_srgb(linear * gain) + rng.normal(0, SENSOR_NOISE, linear.shape))
    metadata = {
        "view_angle": shot.view_angle,
        "size": side,
        "exposure": exposure,
        "hand": scene % 2,
        "shirt": cloth.mean(),
    }
    np.savez(
        output / f"{index:03}",
        uv=labels[..., :2],
        printed=print_mask,
        artwork=design,
        plain=PLAIN,
        print_image=print_image,
        **photos,
        **metadata,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulations", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--split", choices=SPLITS[1:], default="test", help="tune on valid, report on test")
    parser.add_argument("--moving", action="store_true")
    parser.add_argument("--prints", type=Path)
    arguments = parser.parse_args()
    prints = sorted(arguments.prints.iterdir()) if arguments.prints else []
    arguments.output.mkdir(parents=True, exist_ok=True)
    simulations, seed = (
        list_scene_files(arguments.simulations, arguments.split),
        100 + SPLITS.index(arguments.split),
    )
    with multiprocessing.get_context("spawn").Pool() as pool:
        job = partial(
            render_frame,
            simulations=simulations,
            seed=seed,
            output=arguments.output,
            moving=arguments.moving,
            prints=prints,
        )
        pool.map(job, range(arguments.count), chunksize=1)


if __name__ == "__main__":
    main()
