"""The training loop: a fastai Learner with a one-cycle schedule that keeps its best checkpoint."""

import copy
import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import cv2
import fastai.callback.schedule  # noqa: F401 (gives Learner its fit_one_cycle)
import torch
from fastai.callback.core import Callback, CancelTrainException, TrainEvalCallback
from fastai.data.core import DataLoaders
from fastai.learner import Learner
from torch import Tensor, nn

from livetee.datasets.loader import Batches
from livetee.errors import LiveteeError
from livetee.models.device import get_loader_worker_count, select_device
from livetee.training.checkpoints import Checkpoint
from livetee.training.history import Curve, RowCallback
from livetee.training.losses import ImageLoss
from livetee.training.optimizer import MuonAdam, autocast_bfloat16
from livetee.utils.progress import create_progress_bar
from livetee.workspace.training_config import TrainingConfig

# A run has diverged if its validation loss is this many times what it started with.
DIVERGENCE_FACTOR, FINAL_DIVERGENCE_FACTOR = 10, 1.5
# Above this, sample generation is a negligible fraction of the time, so training uses every core.
LARGE_MODEL_PARAMETER_COUNT = 3e6


class TrainingData(Protocol):
    """Batches are tuples: the model's input, then the loss function's targets."""

    @property
    def valid(self) -> Sequence[tuple]: ...

    def create_train_batches(self, config: TrainingConfig) -> Iterable[tuple]:
        """Sized, and resumable by setting its `start` to a step."""


def freeze_statistics(model: nn.Module) -> None:
    """Puts each batch normalization whose parameters are frozen in evaluation mode."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d) and module.affine and not module.weight.requires_grad:
            module.eval()


class _FrozenStatistics(Callback):
    def before_batch(self) -> None:
        freeze_statistics(self.model)


class _ValidationCallback(Callback):
    """Drives the schedule, validates at intervals, aborts on divergence and restores the best weights."""

    order = 55  # before the scheduler reads pct_train

    def __init__(
        self,
        label: str,
        config: TrainingConfig,
        compute_validation_row: Callable[[], dict[str, Any]],
        on_row: RowCallback,
    ) -> None:
        self.on_row = on_row
        self.label, self.schedule, self.compute_validation_row = label, config, compute_validation_row
        self.curve: Curve = []
        self.losses: list[float] = []
        self.best_loss, self.completed_fraction, self.start_time = math.inf, 0.0, time.monotonic()
        self.best_weights: dict[str, Tensor] = {}
        self.checkpoint = Checkpoint()

    def before_train(self) -> None:
        if saved := self.checkpoint.restore_state(self.learn):
            self.curve, self.best_loss, self.completed_fraction, self.best_weights = saved
            self.dl.start, self.start_time = (
                self.curve[-1]["step"],
                self.start_time - self.curve[-1]["seconds"],
            )
            for row in self.curve:
                self.on_row(row)
            print(f"  {self.label} resumes from step {self.dl.start}", file=sys.stderr)
        self.bar = create_progress_bar(
            self.label, self.schedule.steps, round(self.completed_fraction * self.schedule.steps)
        )
        if not saved:
            self._run_validation(0)
        if self.completed_fraction == 1:
            raise CancelTrainException

    def before_batch(self) -> None:
        self.learn.pct_train = self.completed_fraction

    def after_batch(self) -> None:
        step, validation_count = self.dl.start + self.iter + 1, self.schedule.checks
        self.losses.append(self.loss.item())
        self._require_stability(math.isfinite(self.losses[-1]), step)
        time_fraction = (time.monotonic() - self.start_time) / (self.schedule.seconds or math.inf)
        previous_fraction, self.completed_fraction = (
            self.completed_fraction,
            min(max(step / self.schedule.steps, time_fraction), 1),
        )
        self.bar.update(round(self.completed_fraction * self.schedule.steps) - self.bar.n)
        if int(self.completed_fraction * validation_count + 1e-9) > int(
            previous_fraction * validation_count + 1e-9
        ):
            self._run_validation(step)
            self.checkpoint.save_state(
                self.learn, (self.curve, self.best_loss, self.completed_fraction, self.best_weights)
            )
        if self.completed_fraction == 1:
            raise CancelTrainException

    def after_train(self) -> None:
        self._require_stability(
            self.best_loss < FINAL_DIVERGENCE_FACTOR * self.curve[0]["valid_loss"], self.curve[-1]["step"]
        )
        self.bar.close()
        self.model.load_state_dict(self.best_weights)

    def _require_stability(self, is_stable: bool, step: int) -> None:
        if not is_stable:
            self.bar.close()
            raise LiveteeError(f"{self.label} diverged by step {step}; lower its rate in params.yaml")

    def _run_validation(self, step: int) -> None:
        self.model.eval()
        row = self.compute_validation_row() | {"step": step, "seconds": time.monotonic() - self.start_time}
        self.model.train()
        if step:
            row["train_loss"] = sum(self.losses) / len(self.losses)
        self.curve.append(row)
        self.on_row(row)
        if step:
            self._require_stability(row["valid_loss"] < DIVERGENCE_FACTOR * self.curve[0]["valid_loss"], step)
            if row["valid_loss"] < self.best_loss:
                self.best_loss, self.best_weights = row["valid_loss"], copy.deepcopy(self.model.state_dict())
        self.losses.clear()


class _MixedLearner(Learner):
    def _do_one_batch(self) -> None:
        with autocast_bfloat16(select_device()):
            self.pred = self.model(*self.xb)
            self.loss = self.loss_grad = self.loss_func(self.pred, *self.yb)
        self._do_grad_opt()


def create_learner(
    model: nn.Module, loss: Callable[..., Tensor], batches: Iterable, callbacks: Sequence[Callback]
) -> Learner:
    device, cores = select_device(), cv2.getNumberOfCPUs()
    is_large = sum(parameter.numel() for parameter in model.parameters()) > LARGE_MODEL_PARAMETER_COUNT
    torch.set_num_threads(
        cores if is_large or not isinstance(batches, Batches) else max(1, cores - get_loader_worker_count())
    )
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if isinstance(loss, nn.Module):
        loss.to(device)
    loaders = DataLoaders(batches, [])
    loaders.n_inp = 1
    cbs = [TrainEvalCallback(), _FrozenStatistics(), *callbacks]
    return _MixedLearner(loaders, model, loss, MuonAdam, cbs=cbs, default_cbs=False, train_bn=False)


def fit_model(
    model: nn.Module,
    loss: Callable[..., Tensor],
    data: TrainingData,
    config: TrainingConfig,
    label: str,
    valid_loss: Callable[..., Tensor] | None = None,
    callbacks: Sequence[Callback] = (),
    on_row: RowCallback = lambda row: None,
) -> Curve:
    """Trains the parameters that require gradients, and leaves `model` at its lowest validation loss.

    `on_row` receives each row of the curve as it is computed, or restored from a checkpoint.
    """

    @torch.no_grad()
    def compute_validation_row() -> dict[str, Any]:
        row: dict[str, Any] = {}
        losses = []
        for pixels, *targets in data.valid:
            with autocast_bfloat16(select_device()):
                output = model(pixels)
                losses.append((valid_loss or loss)(output, *targets))
            if isinstance(loss, ImageLoss) and not row:
                row["image"] = loss.make_preview_grid(output, *targets)
        return row | {"valid_loss": torch.stack(losses).mean().item()}

    validation_callback = _ValidationCallback(label, config, compute_validation_row, on_row)
    learner = create_learner(
        model, loss, data.create_train_batches(config), [validation_callback, *callbacks]
    )
    try:
        learner.fit_one_cycle(1, config.rate, pct_start=0.08, div=10, moms=(0.9, 0.9, 0.9))
    except LiveteeError as error:  # fastai prepends a line about its callback
        raise LiveteeError(str(error).splitlines()[-1].strip()) from None
    model.eval()
    return validation_callback.curve
