"""The learning-rate finder."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from fastai.learner import Recorder
from matplotlib.figure import Figure
from torch import Tensor, nn

from livetee.training.trainer import TrainingData, create_learner
from livetee.workspace.training_config import TrainingConfig

STEPS, MIN_LEARNING_RATE, MAX_LEARNING_RATE = 50, 1e-6, 1.0
LOSS_TOLERANCE = 1.1


def select_rate_before_divergence(
    rates: Tensor, losses: Tensor, steps: int
) -> tuple[float, tuple[float, float]]:
    """A fastai suggestion: a tenth of the last rate whose loss is near the minimum, and that point.

    A pretrained model gives a flat curve, whose exact minimum is noise.
    """
    last_index = int((losses < LOSS_TOLERANCE * losses.min()).nonzero().max())
    return float(rates[last_index]) / 10, (float(rates[last_index]), float(losses[last_index]))


def find_rate(
    model: nn.Module, loss: Callable[..., Tensor], data: TrainingData, config: TrainingConfig, plot_path: Path
) -> float:
    """Run a learning-rate range test and return the suggested rate. The weights of `model` are restored."""
    batches = data.create_train_batches(config.model_copy(update={"steps": STEPS + 1}))
    learner = create_learner(model, loss, batches, [Recorder()])
    with tempfile.TemporaryDirectory() as directory:
        learner.path = Path(directory)
        (rate,) = learner.lr_find(
            MIN_LEARNING_RATE,
            MAX_LEARNING_RATE,
            STEPS,
            show_plot=False,
            suggest_funcs=[select_rate_before_divergence],
        )
    axes = Figure(figsize=(6, 4), layout="constrained").subplots()
    axes.semilogx(learner.recorder.lrs, learner.recorder.losses)
    axes.axvline(rate, color="gray", linestyle="--")
    axes.set(xlabel="learning rate", ylabel="smoothed training loss", title=f"Chosen: {rate:.2g}")
    axes.figure.savefig(plot_path)  # type: ignore[union-attr]
    return float(rate)
