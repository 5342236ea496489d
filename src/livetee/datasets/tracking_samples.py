"""Training samples for the locator and the tracker. Each is a tuple of arrays, with the input first."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from livetee.geometry.crop import SPAN, Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, compute_coverage
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import (
    center_transform,
    invert_matrix,
    make_rotation,
    make_scaling,
    make_translation,
    warp_image,
)
from livetee.runtime import detection
from livetee.runtime.onnx_session import to_chw
from livetee.runtime.uv_estimation import CROP_SIZE
from livetee.synth.augmentation import augment_background, sample_log_uniform, sample_print_placement
from livetee.synth.camera_model import CaptureParameters
from livetee.synth.layers import Layers

Sample = tuple[np.ndarray, ...]
INNER_LANDMARKS = (np.indices((detection.LANDMARKS - 2,) * 2).reshape(2, -1).T[:, ::-1] + 1) / (
    detection.LANDMARKS - 1
)


def sample_view(
    layers: Layers, rng: np.random.Generator, aspect: float, side: float, size: int, max_shift: float
) -> Layers:
    """A randomly rotated view of `size` px, with a print of about `side` px up to `max_shift` off center."""
    to_uv = sample_print_placement(rng, aspect)
    crop = layers.fit_crop(to_uv)
    while crop.side > 1.7 * side:
        layers = layers.half_resolution
        crop = layers.fit_crop(to_uv)
    scale, anisotropy = crop.side / side, np.exp(rng.normal(0, 0.06))
    mirror = -1 if crop.is_mirrored else 1  # a print flipped on the cloth flips the scene instead
    rotation = make_rotation(rng.uniform(0, 2 * np.pi), scale * anisotropy * mirror, scale / anisotropy)
    return layers.warp_view(
        to_uv,
        make_translation(*crop.center_point)
        @ rotation
        @ make_translation(*rng.uniform(-max_shift, max_shift, 2) - size / 2),
        size,
    )


def perturb_crop(crop: Crop, rng: np.random.Generator, amount: float) -> Crop:
    """Add a random pose error, like that of the locator or of the previous frame, scaled by `amount`."""
    error = make_rotation(
        rng.normal(0, 0.2 * amount), *np.exp(rng.normal(0, 0.1 * amount, 2) + rng.normal(0, 0.08 * amount))
    )
    return Crop(crop.matrix @ center_transform(make_translation(*rng.normal(0, 0.08 * amount, 2)) @ error))


@dataclass
class LocatorSamples:
    print_texture: Texture
    size = detection.LOCATOR_SAMPLE_SIZE
    samples_per_scene = 16
    positive_fraction = 0.87

    def __call__(
        self, scene: Layers, rng: np.random.Generator, artworks: list[np.ndarray]
    ) -> Iterator[Sample]:
        for _ in range(self.samples_per_scene):
            side = sample_log_uniform(rng, detection.MIN_PRINT_SIDE, detection.MAX_PRINT_SIDE)
            is_positive, extent = (
                rng.random() < self.positive_fraction,
                self.print_texture.compute_extent(side),
            )
            layers = augment_background(
                sample_view(scene, rng, self.print_texture.aspect, side, self.size, 36), rng, artworks, extent
            )
            capture = CaptureParameters.sample_random(rng, max_blur=0.8)
            image = self.print_texture if is_positive else Texture(artworks[rng.integers(len(artworks))])
            photo = capture.add_sensor_noise(capture.expose_texture(layers, image, extent), rng)
            yield (
                to_chw(photo),
                self.make_label(layers.uv, layers.compute_print_mask(extent) * is_positive).astype(
                    np.float32
                ),
            )

    def make_label(self, uv: np.ndarray, print_mask: np.ndarray) -> np.ndarray:
        """(h, w, LANDMARKS ** 2 + 1) heat maps, with the background last."""
        coverage, u, v = (
            cv2.resize(values, (self.size // detection.STRIDE,) * 2, interpolation=cv2.INTER_AREA)
            for values in (print_mask, print_mask * uv[..., 0], print_mask * uv[..., 1])
        )
        landmarks = detection.compute_landmark_weights(np.dstack([u, v]) / (coverage[..., None] + 1e-6))
        return np.dstack([landmarks * coverage[..., None], 1 - coverage])


class LandmarkSamples(LocatorSamples):
    positive_fraction = 1

    def make_label(self, uv: np.ndarray, print_mask: np.ndarray) -> np.ndarray:
        """For each inner landmark: the x and y of its pixel, and 1 if it is visible."""
        rows, complex_uv = (
            [],
            np.where(print_mask[..., None] > 0.5, uv, np.float32(9)).view(np.complex64)[..., 0],
        )
        for u, v in INNER_LANDMARKS:
            distance, _, nearest, _ = cv2.minMaxLoc(np.abs(complex_uv - np.complex64(u + 1j * v)))
            rows.append([*nearest, distance < 0.03])
        return np.array(rows)


def sample_crops(
    scene: Layers,
    rng: np.random.Generator,
    artworks: list[np.ndarray],
    aspect: float,
    size: int,
    error_scales: tuple,
) -> tuple[Layers, np.ndarray, np.ndarray]:
    """A crop perturbed by one of `error_scales`: its layers, the print's extent, and uv at twice `size`."""
    to_uv, is_halved = sample_print_placement(rng, aspect), size < scene.side_length / 2
    source = scene.half_resolution if is_halved else scene
    true_crop = source.fit_crop(to_uv)
    crop = perturb_crop(true_crop, rng, rng.choice(error_scales))
    extent = Crop(invert_matrix(crop.to_frame(size)) @ true_crop.matrix).extent
    layers = augment_background(source.warp_view(to_uv, crop.to_frame(size), size), rng, artworks, extent)
    to_scene = make_scaling(1 + is_halved, 1 + is_halved) @ crop.to_frame(2 * size)
    uv = cv2.transform(warp_image(scene.uv, to_scene, (2 * size,) * 2, cv2.BORDER_REFLECT), to_uv[:2])
    return layers, extent, uv


@dataclass
class TrackerSamples:
    print_texture: Texture
    samples_per_scene = 12

    def __call__(
        self, scene: Layers, rng: np.random.Generator, artworks: list[np.ndarray]
    ) -> Iterator[Sample]:
        for _ in range(self.samples_per_scene):
            layers, extent, uv = sample_crops(
                scene, rng, artworks, self.print_texture.aspect, CROP_SIZE, (0.2, 0.5, 1)
            )
            capture = CaptureParameters.sample_random(rng, max_blur=1.3)
            photo = capture.add_sensor_noise(
                capture.expose_texture(layers, self.print_texture, extent, uv), rng
            )

            uv, front = (cv2.resize(values, (MAP_SIZE, MAP_SIZE)) for values in (uv, layers.front))
            visible = front * compute_coverage(
                (uv - 0.5) / 1.16 + 0.5, np.full(2, 20)
            )  # the print and a band around it
            supervised = (front > 0.6) * compute_coverage(
                (uv - 0.5) / 1.07 + 0.5, np.full(2, MAP_SIZE / SPAN)
            )
            ground_truth = [
                uv,
                uv - make_uv_grid(MAP_SIZE),
                visible,
                supervised,
                capture.compute_light_map(layers, MAP_SIZE),
            ]
            yield to_chw(photo), np.dstack(ground_truth)
