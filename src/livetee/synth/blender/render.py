"""Converts Cycles passes to scenes, and renders ground-truth pairs."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from livetee.geometry.texture import Texture
from livetee.media.color import to_bytes, to_linear, to_srgb
from livetee.media.image_io import read_rgba
from livetee.synth.augmentation import sample_shirt_color
from livetee.synth.blender.scene_renderer import CLOTH, PROP, SceneRenderer, get_color_pass
from livetee.synth.pairs import Pair
from livetee.synth.scene_sampling import Shot, sample_shot
from livetee.synth.scenes import Scene, SceneMetadata
from livetee.synth.simulations import Simulation

SHOT_ATTEMPTS = 20
SENSOR_NOISE = 1.5 / 255
_get_renderer = cache(SceneRenderer)


def _fill_from_nearest(layer: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Fill the pixels outside `is_valid` with the nearest valid pixel."""
    rows, columns = ndimage.distance_transform_edt(~is_valid, return_distances=False, return_indices=True)
    return layer[rows, columns]


def _render_gloss(renderer: SceneRenderer, shot: Shot, size: int, samples: int) -> np.ndarray:
    """Black cloth shows the gloss alone. Cycles' own glossy pass is too noisy at so few samples."""
    renderer.set_cloth_material(shot, np.zeros(3), shot.gloss)
    black = renderer.render_passes(size // 3, samples)
    gloss = _fill_from_nearest(
        get_color_pass(black, "Combined").mean(axis=-1), black["Object Index.X"] == CLOTH
    )
    return cv2.resize(gloss, (size, size))


def render_layers(
    renderer: SceneRenderer,
    sample_shot: Callable[[Simulation, np.random.Generator], Shot],
    path: str,
    seed: list[int],
    size: int,
    samples: int,
) -> tuple[Shot, Scene, np.ndarray]:
    """The shot, its layers, and the camera's RGB gain. Resamples shots in which the print is hidden."""
    rng, simulation = np.random.default_rng(seed), Simulation.read_npz(Path(path))
    for _ in range(SHOT_ATTEMPTS):
        shot = sample_shot(simulation, rng)
        renderer.arrange_scene(simulation, shot)
        renderer.set_cloth_material(shot, np.ones(3), gloss=0)
        passes = renderer.render_passes(size, samples)
        labels, cloth = get_color_pass(passes, "labels"), passes["Object Index.X"] == CLOTH
        front = cloth & (labels[..., 2] > 0.999)
        printed = front & (np.abs(labels[..., :2] - 0.5).max(axis=-1) < 0.5)
        if printed.mean() > 0.06:
            break
    else:
        raise RuntimeError(f"the print is hidden in all {SHOT_ATTEMPTS} sampled shots of {path}")

    combined = np.maximum(get_color_pass(passes, "Combined"), 0)
    gloss = _render_gloss(renderer, shot, size, samples) if shot.gloss else np.zeros((size, size))
    # Auto exposure on the print, and a partial white balance.
    color_cast = combined[printed].mean(axis=0)
    gain = (color_cast.mean() / color_cast) ** 0.7
    gain *= 0.85 / np.percentile((combined[printed] * gain).mean(axis=-1), 90)
    scene = Scene(
        uv=_fill_from_nearest(labels[..., :2], front),
        cloth=cloth,
        front=front,
        prop=passes["Object Index.X"] == PROP,
        light=_fill_from_nearest(combined * gain, cloth).clip(0, 16).astype(np.float16),
        gloss=(gloss * gain.mean()).clip(0, 16).astype(np.float16),
        backdrop=_fill_from_nearest(combined * gain, ~cloth).clip(0, 16).astype(np.float16),
        facts=SceneMetadata(simulation.content_hash, simulation.kind, shot.view_angle, shot.fold_angle),
    )
    return shot, scene, gain


def render_scene(simulation: str, seed: list[int], size: int, samples: int, output: str) -> None:
    render_layers(_get_renderer(), sample_shot, simulation, seed, size, samples)[1].save(Path(output))


def render_pair(
    simulation: str, seed: list[int], size: int, samples: int, print_file: str, design_file: str, output: str
) -> None:
    shot, scene, gain = render_layers(
        _get_renderer(), sample_shot, simulation, seed, size, max(1, samples // 2)
    )
    rng = np.random.default_rng([*seed, 1])
    cloth, noise = sample_shirt_color(rng), rng.normal(0, SENSOR_NOISE, (size, size, 3))
    print_texture = Texture(read_rgba(Path(print_file)))
    photos = []
    for image in (print_texture, Texture(read_rgba(Path(design_file)), print_texture.aspect)):
        ink = image.flatten_alpha(image.get_resized_copy(2 * size, 2 * size), cloth)  # Cycles has no mip-maps
        _get_renderer().set_cloth_material(
            shot, to_linear(cloth), shot.gloss, to_linear(ink / 255), print_texture.aspect
        )
        linear = (
            get_color_pass(_get_renderer().render_passes(size, samples, pixel_filter=1.5), "Combined") * gain
        )
        photos.append(to_bytes(to_srgb(linear) + noise))
    Pair(photos[0], photos[1], cloth, print_texture.aspect, scene).save(Path(output))
