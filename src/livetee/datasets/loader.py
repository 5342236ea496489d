"""Streams batches from scene files, so memory does not grow with the data set."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from livetee.datasets.tracking_samples import Sample
from livetee.models.device import get_loader_worker_count, select_device
from livetee.synth.layers import Layers
from livetee.synth.procedural_textures import generate_artwork
from livetee.synth.scenes import Scene, list_scene_files
from livetee.workspace.training_config import TrainingConfig

CHUNK_SIZE = 192  # samples, rounded up to whole batches
ECHO_GAP = 12  # chunks between two uses of a sample
VALIDATION_BATCH_SIZE = 16
# Linux's default, forkserver, imports torch again for each loader (8 s) and resets OpenCV's thread count.
START_METHOD = "fork" if sys.platform == "linux" else None
Batch = tuple[torch.Tensor, ...]
SampleGenerator = Callable[[Layers, np.random.Generator, list[np.ndarray]], Iterator[Sample]]


@dataclass
class _ChunkDataset(Dataset):
    """A chunk has the samples of a few scenes, and depends only on its index and the seed."""

    sample_generator: SampleGenerator
    files: list[Path]
    sample_count: int
    size: int
    seed: list[int]

    def __len__(self) -> int:
        return -(-self.sample_count // self.size)

    def __getitem__(self, chunk_index: int) -> list[np.ndarray]:
        rng = np.random.default_rng([*self.seed, chunk_index])
        artworks = [generate_artwork(rng) for _ in range(12)]

        def generate_samples() -> Iterator[Sample]:
            while True:
                yield from self.sample_generator(
                    Layers.from_scene(Scene.read_npz(self.files[rng.integers(len(self.files))])),
                    rng,
                    artworks,
                )

        count = min(self.size, self.sample_count - chunk_index * self.size)
        return [np.stack(arrays) for arrays in zip(*islice(generate_samples(), count), strict=True)]


@dataclass
class Batches:
    sample_generator: SampleGenerator
    files: list[Path]
    seed: list[int]
    steps: int
    batch: int
    echo: int = 1
    start: int = 0  # steps to skip when resuming

    def __len__(self) -> int:
        return self.steps - self.start

    def __iter__(self) -> Iterator[Batch]:
        # Thread pools do not survive the workers' fork. A worker hangs if it uses OpenCV's, or if it
        # collects a dead ONNX Runtime session and waits for that one's threads.
        cv2.setNumThreads(0)
        gc.collect()
        return islice(self._shuffle_batches(), len(self))

    def _shuffle_batches(self) -> Iterator[Batch]:
        """Shuffle each new chunk with the earlier chunks that data echoing repeats."""
        batches_per_chunk, history_length, device = (
            -(-CHUNK_SIZE // self.batch),
            (self.echo - 1) * ECHO_GAP,
            select_device(),
        )
        chunks = _ChunkDataset(
            self.sample_generator,
            self.files,
            self.steps * self.batch,
            batches_per_chunk * self.batch,
            self.seed,
        )
        first_chunk, skipped_steps = 0, self.start
        while skipped_steps >= (steps := batches_per_chunk * min(first_chunk // ECHO_GAP + 1, self.echo)):
            first_chunk, skipped_steps = first_chunk + 1, skipped_steps - steps
        chunk_indices, recent = (
            range(max(first_chunk - history_length, 0), len(chunks)),
            deque[Batch](maxlen=history_length + 1),
        )
        # Arrays come through a pipe. Tensors would need shared memory, and a short path for a socket.
        worker_count, torch_generator = min(get_loader_worker_count(), len(chunk_indices)), torch.Generator()
        loader = DataLoader(
            chunks,
            None,
            sampler=chunk_indices,
            num_workers=worker_count,
            collate_fn=list,
            multiprocessing_context=START_METHOD,
            generator=torch_generator,
        )
        for chunk_index, chunk in zip(chunk_indices, loader, strict=True):
            recent.appendleft(tuple(torch.from_numpy(array).to(device) for array in chunk))
            if chunk_index >= first_chunk:
                pool = [torch.cat(parts) for parts in zip(*list(recent)[::ECHO_GAP], strict=True)]
                order = np.random.default_rng([*self.seed, chunk_index, 1]).permutation(len(pool[0]))
                for indices in torch.from_numpy(order).to(device).split(self.batch)[skipped_steps:]:
                    yield tuple(tensor[indices] for tensor in pool)
                skipped_steps = 0


class DataModule:
    """One kind of sample, from the training and validation scenes in `directory`."""

    def __init__(
        self, sample_generator: SampleGenerator, directory: Path, seed: int, config: TrainingConfig
    ) -> None:
        """The number of validation batches grows with `config.steps`."""
        self._sample_generator, self._files, self._seed, self._phase_count = (
            sample_generator,
            list_scene_files(directory, "train"),
            seed,
            0,
        )
        valid_batches = min(max(config.steps // 40, 2), getattr(sample_generator, "valid_batches", 24))
        self.valid = list(
            Batches(
                sample_generator,
                list_scene_files(directory, "valid"),
                [seed, 0],
                valid_batches,
                VALIDATION_BATCH_SIZE,
            )
        )

    def create_train_batches(self, config: TrainingConfig) -> Batches:
        """Each call uses a new seed, and so gives different samples."""
        self._phase_count += 1
        seed = [self._seed, self._phase_count]
        return Batches(self._sample_generator, self._files, seed, config.steps, config.batch, config.echo)
