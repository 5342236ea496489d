"""Training samples for finishers and U-Nets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from livetee.datasets.tracking_samples import Sample, perturb_crop, sample_crops, sample_view
from livetee.geometry.crop import Crop
from livetee.geometry.surface import Surface
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import downsample_image, make_scaling
from livetee.media.color import to_bytes
from livetee.media.image_io import read_rgba
from livetee.runtime.compositing import Canvas
from livetee.runtime.finisher import make_finisher_input
from livetee.runtime.lucas_kanade import DETECTION_PYRAMID, VIDEO_PYRAMID, refine_surface
from livetee.runtime.onnx_session import Network, to_chw
from livetee.runtime.template_tracker import TemplateTracker
from livetee.runtime.uv_estimation import estimate_surface
from livetee.synth.augmentation import add_fabric_noise, augment_background
from livetee.synth.camera_model import CaptureParameters
from livetee.synth.layers import Layers
from livetee.synth.procedural_textures import apply_elliptical_alpha


def record_photo_pair(
    capture: CaptureParameters,
    source_exposure: np.ndarray,
    target_exposure: np.ndarray,
    print_mask: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The uint8 photo and its ground truth. Outside the print, both have the same noise."""
    photo = capture.add_sensor_noise(source_exposure, rng)
    noise = (photo / np.float32(255) - source_exposure.clip(0, 1)) * (1 - print_mask[..., None])
    return photo, to_bytes(target_exposure.clip(0, 1) + noise)


@dataclass
class UnetSamples:
    """Whole crops. Without a `design`, the target is the input, which shows the print or random artwork."""

    print_texture: Texture
    design: Texture | None
    size: int
    samples_per_scene = 8
    valid_batches = 2

    def __call__(
        self, scene: Layers, rng: np.random.Generator, artworks: list[np.ndarray]
    ) -> Iterator[Sample]:
        """Yield the (3, S, S) photo and a (7, S, S) target: ground truth, print mask and photo."""
        for _ in range(self.samples_per_scene):
            layers, extent, uv = sample_crops(
                scene, rng, artworks, self.print_texture.aspect, self.size, (0.1, 0.2)
            )
            capture, print_mask = (
                CaptureParameters.sample_random(rng, max_blur=self.size / 320),
                layers.compute_print_mask(extent),
            )
            use_artwork = self.design is None and rng.random() < 0.5
            texture = Texture(artworks[rng.integers(len(artworks))]) if use_artwork else self.print_texture
            source_exposure, target_exposure = (
                capture.expose_texture(layers, image, extent, uv)
                for image in (texture, self.design or texture)
            )
            photo, ground_truth = record_photo_pair(
                capture, source_exposure, target_exposure, print_mask, rng
            )
            yield to_chw(photo), to_chw(ground_truth, to_bytes(print_mask), photo)


class RenderedExample(NamedTuple):
    photo: np.ndarray
    truth: np.ndarray
    printed: np.ndarray
    surface: Surface  # as estimated by the network
    print_texture: Texture
    design: Texture


class PatchSamples(ABC):
    """Patches on which the finisher learns to correct the errors of a trained surface network."""

    network_path: Path
    size: int
    samples_per_scene = 16

    @cached_property
    def surface_network(self) -> Network:
        return Network(self.network_path, threads=1, gpu=False)

    @abstractmethod
    def render_example(
        self,
        scene: Layers,
        rng: np.random.Generator,
        artworks: list[np.ndarray],
        side: float,
        is_downscaled: bool,
    ) -> RenderedExample | None: ...

    def __call__(
        self, scene: Layers, rng: np.random.Generator, artworks: list[np.ndarray]
    ) -> Iterator[Sample]:
        """Yield the finisher's input, the target, and the target's 2x3 `affine_grid` matrix in the input.

        The target is at full resolution: ground truth, print mask, photo and rendered design.
        """
        is_downscaled = (
            rng.random() < 0.55
        )  # the finisher's input is downscaled, as for video and large photos
        example = self.render_example(
            scene, rng, artworks, rng.uniform(260 if is_downscaled else 110, 440), is_downscaled
        )
        if example is None:
            return
        photo, ground_truth, print_mask, surface, print_texture, design = example
        size = len(photo)
        cloth = surface.cloth_color
        input_size = round(size / rng.uniform(1.15, 2.5)) if is_downscaled else size
        scale = size / input_size
        canvas = Canvas.from_surface(surface, make_scaling(scale, scale), (input_size, input_size))
        full_canvas = Canvas.from_surface(surface, np.eye(3), (size, size)) if is_downscaled else canvas
        rendered = canvas.render_texture(print_texture), canvas.render_texture(design, cloth)
        pixels = make_finisher_input(
            downsample_image(photo, (input_size, input_size)), *rendered, canvas.mask
        )
        target = to_chw(
            ground_truth,
            to_bytes(print_mask),
            photo,
            full_canvas.render_texture(design, cloth) if is_downscaled else rendered[1],
        )
        # Oversample the small area in which the tracker's mask is wrong.
        sampling_weight = np.abs(print_mask - full_canvas.mask)[::2, ::2] + 0.06 * print_mask[::2, ::2]
        sampling_weight = sampling_weight.astype(float) + 1e-9
        center_indices = rng.choice(
            sampling_weight.size, self.samples_per_scene, p=sampling_weight.ravel() / sampling_weight.sum()
        )
        for center in 2 * np.column_stack(np.unravel_index(center_indices, sampling_weight.shape)):
            corner = np.clip(center - self.size // 2 + rng.integers(-16, 17, 2), 0, size - self.size)
            centered_corner = (corner + self.size / 2) / scale - self.size / 2
            start = centered_corner.round().clip(0, input_size - self.size).astype(int)
            shift_y, shift_x = 2 * (centered_corner - start) / self.size
            patch_transform = np.array([[1 / scale, 0, shift_x], [0, 1 / scale, shift_y]], np.float32)
            yield self._extract_patch(pixels, *start), self._extract_patch(target, *corner), patch_transform

    def _extract_patch(self, pixels: np.ndarray, top: int, left: int) -> np.ndarray:
        return pixels[:, top : top + self.size, left : left + self.size]


@dataclass
class FinisherSamples(PatchSamples):
    """For a print's own tracker.onnx. Without a `design`, each example uses random artwork."""

    print_texture: Texture
    network_path: Path
    design: Texture | None = None
    size: int = 80

    def estimate_surface(self, photo: np.ndarray, crop: Crop, steps: tuple) -> Surface:
        """As it is served: the network's estimate, aligned by the Lucas-Kanade `steps`."""
        surface = estimate_surface(self.surface_network, photo, crop)
        return refine_surface(surface, photo, self.print_texture, steps)

    def render_example(
        self,
        scene: Layers,
        rng: np.random.Generator,
        artworks: list[np.ndarray],
        side: float,
        is_downscaled: bool,
    ) -> RenderedExample:
        extent = self.print_texture.compute_extent(side)
        layers = sample_view(
            scene, rng, self.print_texture.aspect, side, int(min(extent.max() * 1.25, 448)), 10
        )
        crop = perturb_crop(layers.fit_crop(), rng, 0.15)
        layers, capture = (
            augment_background(add_fabric_noise(layers, rng), rng, artworks, extent),
            CaptureParameters.sample_random(rng, max_blur=1.5),
        )
        image = artworks[rng.integers(len(artworks))]
        design = self.design or Texture(apply_elliptical_alpha(image, rng) if rng.random() < 0.3 else image)
        source_exposure, target_exposure = (
            capture.expose_texture(layers, texture, extent) for texture in (self.print_texture, design)
        )
        print_mask = layers.compute_print_mask(extent)
        photo, ground_truth = record_photo_pair(capture, source_exposure, target_exposure, print_mask, rng)
        steps = (
            VIDEO_PYRAMID * rng.integers(1, 4)
            if is_downscaled and rng.random() < 0.8
            else DETECTION_PYRAMID[1::3]
        )
        surface = self.estimate_surface(photo, crop, steps)
        return RenderedExample(photo, ground_truth, print_mask, surface, self.print_texture, design)


class TemplateFinisherSamples(FinisherSamples):
    """For a print that the template networks track. `network_path` is the directory of its champion."""

    @cached_property
    def tracker(self) -> TemplateTracker:
        return TemplateTracker(read_rgba(self.network_path / "print.png"), self.network_path)

    def estimate_surface(self, photo: np.ndarray, crop: Crop, steps: tuple) -> Surface:
        models, is_video = self.tracker.models, steps[-1] == VIDEO_PYRAMID[-1]
        refiner = models.video_refiner if is_video else models.photo_refiner
        indices = range(len(self.tracker.templates))
        fits = [self.tracker.run_refiner(refiner, photo, crop, None, index, 3) for index in indices]
        surface, _ = max(fits, key=lambda fit: fit[1])
        return surface if is_video else self.tracker.refine_for_still_image(photo, surface)
