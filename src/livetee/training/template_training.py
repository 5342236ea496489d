"""Trains the template networks on samples that are synthesized on the training device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from fastai.callback.core import Callback
from fastai.callback.training import GradientClip
from torch import Tensor, nn

from livetee.models.device import select_device
from livetee.models.template_refinement import TemplateNetworks
from livetee.training.history import Curve, RowCallback
from livetee.training.optimizer import autocast_bfloat16
from livetee.training.template_objective import (
    BatchSource,
    TemplateObjective,
    make_training_inputs,
    vary_training_inputs,
)
from livetee.training.trainer import fit_model, freeze_statistics
from livetee.workspace.training_config import TrainingConfig

CHUNK_STEPS = {"cuda": 8}  # steps that are synthesized together; 2 on other devices
MAX_GRADIENT_NORM = 20


@dataclass
class _SyntheticBatches:
    """The content of a step depends only on its index and `seed`."""

    synthesizer: BatchSource
    seed: list[int]
    steps: int
    batch_size: int
    has_search_views: bool
    echo: int = 1  # uses of each sample
    start: int = 0  # steps to skip when resuming

    def __len__(self) -> int:
        return self.steps - self.start

    def __iter__(self) -> Iterator[tuple[tuple[Tensor, ...], int]]:
        chunk_steps, chunk = CHUNK_STEPS.get(select_device().type, 2), list[tuple[Tensor, ...]]()
        for step in range(self.start, self.steps):
            chunk_index, chunk_step = divmod(step, chunk_steps * self.echo)
            if chunk_step == 0 or not chunk:
                torch.manual_seed(np.random.default_rng([*self.seed, chunk_index]).integers(2**62))
                chunk = make_training_inputs(
                    self.synthesizer, chunk_steps, self.batch_size, self.has_search_views
                )
            use_index, index = divmod(chunk_step, chunk_steps)
            yield vary_training_inputs(chunk[index], use_index), 0  # the objective needs no target


class TemplateData:
    def __init__(
        self,
        train: BatchSource,
        valid: BatchSource,
        seed: int,
        config: TrainingConfig,
        has_search_views: bool = True,
    ) -> None:
        """Omit the search views after `freeze_for_tuning`."""
        self._train, self._seed, self._has_search_views = train, seed, has_search_views
        valid_steps = min(max(config.steps // 12, 2), 8)
        self.valid = list(_SyntheticBatches(valid, [seed, 0], valid_steps, config.batch, has_search_views))

    def create_train_batches(self, config: TrainingConfig) -> _SyntheticBatches:
        seed = [self._seed, 1]
        return _SyntheticBatches(
            self._train, seed, config.steps, config.batch, self._has_search_views, config.echo
        )


def freeze_normalization(networks: TemplateNetworks) -> None:
    """Freezes the statistics and the scale of batch normalization, but not its bias.

    A step calls each network on several kinds of input. With batch statistics, each kind would be normalized
    differently from the exported network.
    """
    for module in networks.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.weight.requires_grad_(False)


def freeze_for_tuning(networks: TemplateNetworks) -> None:
    """Freezes the descriptor, the coarse matcher and batch normalization."""
    freeze_normalization(networks)
    for module in (networks.descriptor, networks.coarse):
        module.requires_grad_(False)


def fit_template_networks(
    networks: TemplateNetworks,
    data: TemplateData,
    config: TrainingConfig,
    label: str,
    callbacks: Sequence[Callback] = (),
    on_row: RowCallback = lambda row: None,
) -> Curve:
    """Trains the parameters of `networks` that require gradients, in place."""
    device, objective = select_device(), TemplateObjective(networks).train()
    objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if device.type == "cuda":  # a step has thousands of small kernels, which a graph launches at once
        torch.backends.cudnn.benchmark = True
        freeze_statistics(objective)
        with autocast_bfloat16(device):
            example: Any = tuple(values.clone() for values in data.valid[0][0])
            torch.cuda.make_graphed_callables(objective, (example,))
    callbacks = [GradientClip(MAX_GRADIENT_NORM), *callbacks]
    return fit_model(objective, lambda loss, _: loss, data, config, label, callbacks=callbacks, on_row=on_row)
