"""Trains a print's locator, tracker and general finisher."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from livetee.datasets.generator_samples import FinisherSamples
from livetee.datasets.loader import DataModule, SampleGenerator
from livetee.datasets.tracking_samples import LocatorSamples, TrackerSamples
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgb
from livetee.model_kinds import ModelKind
from livetee.models.onnx_export import export_network
from livetee.models.weights import NETWORKS, load_weights, save_weights
from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY
from livetee.training.history import TrainingHistory
from livetee.training.losses import FinisherLoss, compute_locator_loss, compute_tracker_loss
from livetee.training.trainer import fit_model
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params
from livetee.workspace.training_config import TrainingConfig


class _PrintTraining:
    def __init__(self, workspace: Workspace, name: str) -> None:
        params, self.entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).prints[name]
        self.workspace, self.preset, self.seed = workspace, params.get_preset(self.entry.preset), params.seed
        self.directory = workspace.get_model_directory(ModelKind.PRINT, name)
        self.texture = Texture(read_rgb(workspace.get_image_path(ModelKind.PRINT, name)))
        torch.manual_seed(params.seed)

    def create_initial_model(self, network: str) -> nn.Module:
        """The shipped weights already model occluders, folds and lighting, so they train faster."""
        return (
            NETWORKS[network]()
            if self.entry.from_scratch
            else load_weights(BUNDLED_WEIGHTS_DIRECTORY / f"{network}.safetensors")
        )

    def train_network(
        self, network: str, samples: SampleGenerator, loss: Callable[..., Tensor], config: TrainingConfig
    ) -> None:
        model, history = self.create_initial_model(network), TrainingHistory(self.directory / network)
        data = DataModule(samples, self.workspace.get_scene_directory(self.entry.preset), self.seed, config)
        fit_model(model, loss, data, config, f"training the {network}", on_row=history.open_phase(network))
        save_weights(model, history.directory / f"{network}.safetensors")


def train_locator(workspace: Workspace, name: str) -> None:
    training = _PrintTraining(workspace, name)
    training.train_network(
        "locator", LocatorSamples(training.texture), compute_locator_loss, training.preset.locator
    )


def train_tracker(workspace: Workspace, name: str) -> None:
    training = _PrintTraining(workspace, name)
    training.train_network(
        "tracker", TrackerSamples(training.texture), compute_tracker_loss, training.preset.tracker
    )


def train_general_finisher(workspace: Workspace, name: str) -> None:
    training = _PrintTraining(workspace, name)
    with tempfile.TemporaryDirectory() as directory:
        tracker = Path(directory, "tracker.onnx")
        export_network(load_weights(training.directory / "tracker" / "tracker.safetensors"), tracker)
        samples = FinisherSamples(training.texture, tracker)
        training.train_network("finisher", samples, FinisherLoss(), training.preset.general_finisher)
