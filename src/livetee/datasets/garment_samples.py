"""Samples for the garment network: recolored renders, model-labelled photos, and images with no shirt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from livetee.datasets.garment_textures import GarmentTextures, sample_hair, sample_skin
from livetee.geometry.garment_landmarks import MIRRORED_ORDER, Landmark
from livetee.geometry.transforms import (
    invert_matrix,
    make_rotation,
    make_translation,
    transform_points,
    warp_image,
)
from livetee.models.device import select_device
from livetee.runtime.garment_detection import INPUT_SIZE, MASK_SIZE, PADDING_LEVEL
from livetee.runtime.onnx_session import to_chw
from livetee.synth.garment_scenes import WHITE_LEVEL, GarmentScene, Part
from livetee.workspace.training_config import TrainingConfig

NEGATIVE_PROBABILITY, PHOTO_PROBABILITY = 0.1, 0.2
ABSENT = -1000  # the coordinates of the landmarks in an image with no shirt


@dataclass(frozen=True)
class LabeledGarment:
    rgb: np.ndarray
    mask: np.ndarray  # (H, W) uint8: 255 on the visible garment
    landmarks: np.ndarray  # (len(Landmark), 2) pixels


def _to_mask(is_selected: np.ndarray) -> np.ndarray:
    return is_selected.view(np.uint8) * np.uint8(255)


def _make_studio_background(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return np.full(shape, rng.choice([255, rng.integers(205, 250)]), np.uint8)


def _add_print(fabric: np.ndarray, artwork: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    width = np.ptp(points[[Landmark.LEFT_ARMPIT, Landmark.RIGHT_ARMPIT], 0]) * rng.uniform(0.2, 0.7)
    left, top = (points[Landmark.CHEST] - [width / 2, width / 4]).clip(0).astype(int)
    window = np.s_[top : top + int(width), left : left + int(width)]
    gray = artwork[window][..., :1]
    fabric[window] = np.where(gray >= rng.choice([0, 128]), artwork[window], fabric[window])


def recolor_scene(scene: GarmentScene, textures: GarmentTextures, rng: np.random.Generator) -> LabeledGarment:
    size, albedo = len(scene.parts), textures.sample_background(rng, len(scene.parts))
    fabric = textures.sample_fabric(rng, size)
    if rng.random() < 0.2:
        _add_print(fabric, textures.sample_artwork(rng, size), scene.landmarks, rng)
    colors = {
        Part.SHIRT: fabric,
        Part.SKIN: sample_skin(rng, size),
        Part.TROUSERS: textures.sample_trousers(rng, size),
        Part.HAIR: sample_hair(rng, size),
        Part.ACCESSORY: np.full_like(fabric, rng.integers(256) * rng.uniform([0.9, 0.7, 0.5], 1)),
    }
    background = albedo.copy()
    for part, color in colors.items():
        cv2.copyTo(color, _to_mask(scene.parts == part), albedo)
    shading_curve = WHITE_LEVEL * (np.arange(256) / WHITE_LEVEL) ** rng.uniform(0.4, 1.4)
    shading = cv2.LUT(scene.shading, shading_curve.clip(0, 255).astype(np.uint8))
    rgb = cv2.multiply(albedo, shading, scale=rng.uniform(0.88, 1.05) / WHITE_LEVEL)
    choice, is_worn = rng.random(), (scene.parts == Part.SKIN).any()
    if choice < (0.5 if is_worn else 0.15):
        cv2.copyTo(_make_studio_background(rng, rgb.shape), _to_mask(scene.parts <= Part.WALL), rgb)
    else:
        cv2.copyTo(scene.shading if choice < 0.85 else background, _to_mask(scene.parts == Part.WORLD), rgb)
    return LabeledGarment(rgb, _to_mask(scene.parts == Part.SHIRT), scene.landmarks)


def _make_negative(
    scene: GarmentScene, textures: GarmentTextures, rng: np.random.Generator
) -> LabeledGarment:
    """A background, with up to three objects that have a shirt's fabric and shading but not its shape."""
    size = len(scene.parts)
    rgb = (
        textures.sample_background(rng, size)
        if rng.random() < 0.7
        else _make_studio_background(rng, scene.shading.shape)
    )
    if rng.random() < 0.4:
        rgb = np.where((scene.parts == Part.WORLD)[..., None], scene.shading, rgb)
        rgb = warp_image(rgb[:, : size // 4], make_rotation(0, 0.5, 0.7), (size, size), cv2.BORDER_REFLECT)
    for _ in range(rng.integers(4)):
        shape, center = np.zeros((size, size), np.uint8), rng.normal(size / 2, size / 8, 2)
        box = (
            center.tolist(),
            (rng.uniform(0.1, 0.8, 2) * size).tolist(),
            float(rng.choice([0, 180 * rng.random()])),
        )
        if rng.random() < 0.5:
            cv2.ellipse(shape, box, (255,), -1)
        else:
            cv2.fillPoly(shape, [(cv2.boxPoints(box) + rng.normal(0, 8, (4, 2))).astype(np.int32)], (255,))
        albedo = sample_skin(rng, size) if rng.random() < 0.2 else textures.sample_fabric(rng, size)
        shading = cv2.resize(
            scene.shading[size * 2 // 5 : size * 3 // 5, size * 2 // 5 : size * 3 // 5], (size, size)
        )
        cv2.copyTo(cv2.multiply(albedo, shading, scale=1 / WHITE_LEVEL), shape, rgb)
    return LabeledGarment(rgb, np.zeros((size, size), np.uint8), scene.landmarks)


def _augment_photo(
    photo: LabeledGarment, textures: GarmentTextures, rng: np.random.Generator
) -> LabeledGarment:
    rgb = photo.rgb[..., rng.permutation(3)] if rng.random() < 0.4 else photo.rgb
    if rng.random() < 0.35:
        background = textures.sample_background(rng, max(rgb.shape))[: len(rgb), : rgb.shape[1]]
        background = _make_studio_background(rng, rgb.shape) if rng.random() < 0.4 else background
        rgb = np.where(photo.mask[..., None] > 127, rgb, background)
    return replace(photo, rgb=np.ascontiguousarray(rgb))


def _sample_view(garment: LabeledGarment, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The network's input, mask and landmarks in a random view, padded where a photo might end."""
    points, size = garment.landmarks, (INPUT_SIZE, INPUT_SIZE)
    extent = np.ptp(points, axis=0).max()
    zoom = (
        rng.uniform(1.25, 2)
        if rng.random() < 0.7
        else rng.choice([rng.uniform(0.8, 1.25), rng.uniform(2, 4)], p=[0.25, 0.75])
    )
    scale, flip, stretch = extent * zoom / INPUT_SIZE, rng.choice([-1, 1]), np.exp(rng.normal(0, 0.06))
    center = (points.min(axis=0) + points.max(axis=0)) / 2 + rng.normal(0, 0.06 * zoom * extent, 2)
    to_source = (
        make_translation(*center)
        @ make_rotation(rng.normal(0, rng.choice([0.04, 0.04, 0.2])), scale * flip * stretch, scale / stretch)
        @ make_translation(-INPUT_SIZE / 2, -INPUT_SIZE / 2)
    )
    source = cv2.GaussianBlur(garment.rgb, (3, 3), 0.3 + 0.25 * scale * rng.random())
    pixels = warp_image(source, to_source, size, cv2.BORDER_REPLICATE)
    mask = warp_image(garment.mask, to_source, size, cv2.BORDER_CONSTANT)
    gamma, gain = np.exp(rng.normal(0, 0.15)), np.exp(rng.normal(0, 0.02, 3) + rng.normal(0, 0.06))
    tone_curve = 255 * gain * (np.arange(256)[:, None, None] / 255) ** gamma
    pixels = cv2.LUT(pixels, tone_curve.clip(0, 255).astype(np.uint8))
    noise = rng.standard_normal(size, np.float32) * 4 * rng.random() ** 2
    pixels = cv2.add(pixels, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    points = transform_points(invert_matrix(to_source), points)[MIRRORED_ORDER if flip < 0 else slice(None)]

    is_padding = warp_image(np.ones_like(garment.mask), to_source, size, cv2.BORDER_CONSTANT) == 0
    is_padding &= rng.random() < 0.6
    if rng.random() < 0.45:  # product photos often end at the chin or at the collar
        shoulder_y = points[Landmark.LEFT_SHOULDER, 1]
        is_padding[: max(0, int(shoulder_y - rng.uniform(-0.06, 0.3) * INPUT_SIZE / zoom))] = True
    for edge in (is_padding[::-1], is_padding.T, is_padding.T[::-1]):
        edge[: rng.integers(30) * (rng.random() < 0.4)] = True
    pixels[is_padding], mask[is_padding] = PADDING_LEVEL, 0
    points = points if garment.mask.any() else np.full_like(points, ABSENT)
    return to_chw(pixels), cv2.resize(mask, (MASK_SIZE, MASK_SIZE)), points.astype(np.float32)


@dataclass
class GarmentBatches:
    """The content of a step depends only on its index and `seed`."""

    scenes: Sequence[GarmentScene]
    photos: Sequence[LabeledGarment]
    textures: GarmentTextures
    seed: list[int]
    steps: int
    batch_size: int
    start: int = 0  # steps to skip when resuming

    def __len__(self) -> int:
        return self.steps - self.start

    def _sample_garment(self, rng: np.random.Generator) -> LabeledGarment:
        choice, scene = rng.random(), self.scenes[int(rng.integers(len(self.scenes)))]
        if choice < NEGATIVE_PROBABILITY:
            return _make_negative(scene, self.textures, rng)
        if choice > 1 - PHOTO_PROBABILITY and self.photos:
            return _augment_photo(self.photos[int(rng.integers(len(self.photos)))], self.textures, rng)
        return recolor_scene(scene, self.textures, rng)

    def __iter__(self) -> Iterator[tuple[torch.Tensor, ...]]:
        for step in range(self.start, self.steps):
            rng = np.random.default_rng([*self.seed, step])
            samples = [_sample_view(self._sample_garment(rng), rng) for _ in range(self.batch_size)]
            yield tuple(torch.from_numpy(np.stack(a)).to(select_device()) for a in zip(*samples, strict=True))


@dataclass
class GarmentData:
    train_scenes: Sequence[GarmentScene]
    valid: list[tuple[torch.Tensor, ...]]
    photos: Sequence[LabeledGarment]
    textures: GarmentTextures
    seed: list[int]

    def create_train_batches(self, config: TrainingConfig) -> GarmentBatches:
        return GarmentBatches(
            self.train_scenes, self.photos, self.textures, self.seed, config.steps, config.batch
        )
