"""Cached diffusion latents. Each split is a file of records that is read one batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from livetee.datasets.loader import VALIDATION_BATCH_SIZE, Batch
from livetee.models.device import select_device
from livetee.models.latent_space import NOISE_STEPS
from livetee.workspace.training_config import TrainingConfig

FIELDS = ("clean", "source", "placed", "token")


def write_latents(path: Path, batches: Iterable[Batch], sample_count: int) -> None:
    """Write batches of FIELDS, which must total `sample_count` samples, as a .npy record array."""
    with path.open("wb") as file:
        for batch in batches:
            arrays = [(part.half() if part.is_floating_point() else part).cpu().numpy() for part in batch]
            fields = [(name, part.dtype, part.shape[1:]) for name, part in zip(FIELDS, arrays, strict=True)]
            records = np.rec.fromarrays(arrays, fields)
            if not file.tell():
                header = np.lib.format.header_data_from_array_1_0(records) | {"shape": (sample_count,)}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(records.tobytes())


@dataclass
class _NoisedLatentBatches:
    """The samples and noise of a step depend only on its index and the seed."""

    path: Path
    seed: int
    steps: int
    batch: int
    start: int = 0

    def __len__(self) -> int:
        return self.steps - self.start

    def __iter__(self) -> Iterator[tuple]:
        for step in range(self.start, self.steps):
            # Remap on every step, so that pages already read leave the resident set.
            records, rng = np.load(self.path, "r"), np.random.default_rng([self.seed, step])
            records = records[rng.integers(len(records), size=self.batch)]
            clean, source, masked_design, token = (records[name].astype(np.float32) for name in FIELDS)
            # The noisiest timesteps determine the content, so they are oversampled.
            timesteps = (NOISE_STEPS * rng.random(self.batch) ** (1 / 3)).astype(np.int64)
            arrays = (
                clean,
                rng.standard_normal(clean.shape, np.float32),
                timesteps,
                source,
                masked_design,
                token,
            )
            inputs = tuple(torch.from_numpy(array).to(select_device()) for array in arrays)
            yield inputs, inputs[0]


class LatentCache:
    def __init__(self, directory: Path, seed: int, config: TrainingConfig) -> None:
        self._directory, self._seed = directory, seed
        self.valid = list(
            _NoisedLatentBatches(directory / "valid.npy", seed, min(config.steps, 16), VALIDATION_BATCH_SIZE)
        )

    def create_train_batches(self, config: TrainingConfig) -> _NoisedLatentBatches:
        return _NoisedLatentBatches(self._directory / "train.npy", self._seed, config.steps, config.batch)
