"""Batches of patches from a material's pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from livetee.datasets.loader import Batch
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import invert_matrix, make_scaling, make_translation, warp_image
from livetee.models.device import select_device
from livetee.runtime.material_features import UNIT_LEVEL, compute_material_features
from livetee.runtime.onnx_session import to_chw
from livetee.synth.material_pairs import MaterialPair, read_material_pairs
from livetee.workspace.training_config import TrainingConfig

FEATURE_STEP = 2  # patch pixels between the features that the network sees in training
VALIDATION_PATCHES, VALIDATION_BATCH_SIZE = 48, 16
PLAIN, SHADE = slice(7, 10), slice(10, 13)  # planes of the target, after those that all generators have
FEATURE_NOISE = 0.35  # an offset for each plane of a patch, so that the network cannot memorize the views
MAX_LIGHT_BLUR = 1.5  # pixels; a tracker's light is smoother than a render's


@dataclass(frozen=True)
class _View:
    features: list[np.ndarray]  # each (h, w, CHANNELS), for one blur of the light
    target: np.ndarray  # (13, S, S) uint8: truth, visibility, the flat design, the plain shirt and shade
    uv: np.ndarray
    ink_positions: np.ndarray  # (n, 2) x and y

    @classmethod
    def from_pair(cls, pair: MaterialPair, design: Texture) -> _View:
        flat, alpha = pair.layers.composite_design(design, np.eye(3))
        features = [
            compute_material_features(pair.uv, light, pair.visible, np.eye(3), pair.extent).transpose(1, 2, 0)
            for light in (pair.light, cv2.GaussianBlur(pair.light, (0, 0), MAX_LIGHT_BLUR))
        ]
        target = to_chw(pair.truth, pair.visible, flat, pair.plain, np.ascontiguousarray(pair.light[..., :3]))
        positions = np.argwhere((alpha >= alpha.max() / 2) & pair.design_mask)[:, ::-1]
        return cls(list(map(np.ascontiguousarray, features)), target, pair.uv, positions)

    def sample_patch(self, size: int, rng: np.random.Generator, is_training: bool) -> tuple[np.ndarray, ...]:
        side, features = len(self.uv), self.features[rng.integers(len(self.features))]
        center = self.ink_positions[rng.integers(len(self.ink_positions))]
        x, y = (center - size // 2).clip(0, side - size)
        to_features = invert_matrix(make_scaling(side / features.shape[1], side / len(features)))
        to_features = to_features @ make_translation(x, y) @ make_scaling(FEATURE_STEP, FEATURE_STEP)
        features = warp_image(features, to_features, (size // FEATURE_STEP,) * 2, cv2.BORDER_REPLICATE)
        offsets = rng.normal(0, FEATURE_NOISE * UNIT_LEVEL, features.shape[2]) * is_training
        features = (features + offsets).clip(0, 255).round().astype(np.uint8)
        rows, columns = np.s_[y : y + size, x : x + size]
        return features.transpose(2, 0, 1), self.target[:, rows, columns], self.uv[rows, columns]


@dataclass
class _PatchBatches:
    views: list[_View]
    size: int
    seed: list[int]
    steps: int
    batch: int
    is_training: bool = True
    start: int = 0  # steps to skip when resuming

    def __len__(self) -> int:
        return self.steps - self.start

    def __iter__(self) -> Iterator[Batch]:
        for step in range(self.start, self.steps):
            rng = np.random.default_rng([*self.seed, step])
            indices = np.resize(rng.permutation(len(self.views)), self.batch)
            patches = [self.views[index].sample_patch(self.size, rng, self.is_training) for index in indices]
            yield tuple(
                torch.from_numpy(np.stack(arrays)).to(select_device())
                for arrays in zip(*patches, strict=True)
            )


class MaterialData:
    """Square patches of `size` pixels around the ink, from the training and validation pairs."""

    def __init__(self, directory: Path, design: Texture, size: int, seed: int) -> None:
        self._train_views, valid_views = (
            [_View.from_pair(pair, design) for pair in read_material_pairs(directory, split)]
            for split in ("train", "valid")
        )
        self._size, self._seed, self._phase_count = min(size, len(valid_views[0].uv)), seed, 0
        batch_count = -(-min(VALIDATION_PATCHES, 4 * len(valid_views)) // VALIDATION_BATCH_SIZE)
        self.valid = list(
            _PatchBatches(valid_views, self._size, [seed, 0], batch_count, VALIDATION_BATCH_SIZE, False)
        )

    def create_train_batches(self, config: TrainingConfig) -> _PatchBatches:
        """Each call uses a new seed, and so gives different patches."""
        self._phase_count += 1
        seed = [self._seed, self._phase_count]
        return _PatchBatches(self._train_views, self._size, seed, config.steps, config.batch)
