"""Random augmentation of print placement, shirt color, background and occlusion."""

from dataclasses import replace

import cv2
import numpy as np

from livetee.geometry.transforms import center_transform, make_rotation, make_translation, warp_image
from livetee.media.color import LINEAR
from livetee.synth.layers import Layers, make_centering_matrix, mix_images, tint_image
from livetee.synth.procedural_textures import SIZE as ARTWORK_SIZE


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_print_placement(rng: np.random.Generator, aspect: float) -> np.ndarray:
    """The 3x3 matrix from cloth coordinates to uv, with random rotation, flip, scale and translation."""
    scale = 1 / rng.uniform(0.8, 1.15)
    angle = rng.choice([0, 0, 0, 1, 2, 3]) * np.pi / 2 + rng.normal(0, 0.05)
    placement = make_translation(*rng.uniform(-0.06, 0.06, 2)) @ make_rotation(
        angle, scale * rng.choice([-1, 1]), scale
    )
    return make_centering_matrix(aspect) @ center_transform(placement)


def sample_shirt_color(rng: np.random.Generator) -> np.ndarray:
    """sRGB from 0 to 1. White, black and gray are as common as all other colors together."""
    gray = rng.choice([rng.uniform(0.85, 1), rng.uniform(0.08, 0.2), rng.uniform(0.2, 0.9)])
    return (gray + rng.normal(0, 0.02, 3) if rng.random() < 0.5 else rng.uniform(0.05, 1, 3)).clip(0, 1)


def _make_clutter(rng: np.random.Generator, artworks: list[np.ndarray], size: int) -> np.ndarray:
    scale = sample_log_uniform(rng, 0.3, 1.5)
    to_artwork = make_translation(*rng.uniform(0, ARTWORK_SIZE, 2)) @ make_rotation(
        rng.uniform(0, 7), scale, scale
    )
    return cv2.LUT(
        warp_image(artworks[rng.integers(len(artworks))], to_artwork, (size, size), cv2.BORDER_REFLECT),
        LINEAR,
    )


def _make_blob(rng: np.random.Generator, size: int, softness: float) -> np.ndarray:
    points = rng.uniform(0, size, 2) + rng.normal(0, size * rng.uniform(0.05, 0.25), (rng.integers(3, 7), 2))
    blob = np.zeros((size, size), np.uint8)
    cv2.fillPoly(blob, [cv2.convexHull(points.astype(np.int32))], (255,), cv2.LINE_AA)
    return cv2.blur(blob.astype(np.float32) / 255, (round(softness) * 2 + 1,) * 2)


def augment_background(
    layers: Layers, rng: np.random.Generator, artworks: list[np.ndarray], extent: np.ndarray
) -> Layers:
    """Randomize the backdrop and the props' color, and add shadows, occluders and a frame border."""
    size, light, occlusion = layers.side_length, layers.light, np.zeros_like(layers.cloth)
    props = tint_image(layers.backdrop, np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.1, 3)))
    background = layers.backdrop
    if rng.random() < 0.15:  # a sheet with little or no margin around the print
        margin = float(rng.choice([0, rng.uniform(0, 0.1)]))
        occlusion = np.clip(
            (np.abs(layers.uv - 0.5).max(axis=-1) - 0.5 - margin) * float(extent.mean()) + 0.5, 0, 1
        )
    if occlusion.any() or rng.random() < 0.5:
        background = _make_clutter(rng, artworks, size) * rng.uniform(0.2, 1)
    backdrop = mix_images(background, props, np.minimum(layers.prop / (1.0001 - layers.cloth), 1))
    if rng.random() < 0.2:
        shadow = tint_image(light, rng.uniform(0.25, 0.8) * np.exp(rng.normal(0, 0.08, 3)))
        light = mix_images(light, shadow, _make_blob(rng, size, sample_log_uniform(rng, 1, size / 10)))
    if rng.random() < 0.15:
        blob = _make_blob(rng, size, rng.uniform(0, 1.2))
        backdrop = mix_images(
            backdrop, _make_clutter(rng, artworks, size) * rng.uniform(0.2, 1), np.minimum(blob * 4, 1)
        )
        occlusion = np.maximum(occlusion, blob)
    if rng.random() < 0.15:
        out_of_frame = np.zeros_like(occlusion)
        out_of_frame[: int(size * rng.uniform(0.1, 0.5))] = 1
        out_of_frame = np.ascontiguousarray(np.rot90(out_of_frame, rng.integers(4)))
        backdrop, occlusion = (
            mix_images(backdrop, np.zeros_like(backdrop), out_of_frame),
            np.maximum(occlusion, out_of_frame),
        )
    return replace(
        layers,
        backdrop=backdrop,
        light=light,
        cloth=layers.cloth * (1 - occlusion),
        front=layers.front * (1 - occlusion),
    )


def add_fabric_noise(layers: Layers, rng: np.random.Generator) -> Layers:
    """Multiply the light by fabric grain, which a rendered design should reproduce."""
    grain_size = round(layers.side_length / rng.uniform(1, 3))
    grain = cv2.resize(rng.standard_normal((grain_size, grain_size), np.float32), (layers.side_length,) * 2)
    return replace(layers, light=layers.light * (1 + 0.08 * rng.random() ** 3 * grain)[..., None])
