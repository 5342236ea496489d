"""Trains the networks that put designs on plain shirts."""

import shutil
import tempfile
from pathlib import Path

import torch
from torch.nn import functional as F

from livetee.datasets.garment_fabrics import extract_fabrics, read_shirt_photos
from livetee.datasets.latent_cache import LatentCache
from livetee.datasets.loader import DataModule
from livetee.datasets.mockup_samples import DraperSamples, MockupFinisherSamples
from livetee.model_kinds import ModelKind
from livetee.models.networks import Draper
from livetee.models.onnx_export import export_network
from livetee.models.weights import load_weights, save_weights
from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY
from livetee.training.history import TrainingHistory
from livetee.training.losses import FinisherLoss, compute_draper_loss
from livetee.training.trainer import fit_model
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Method, Workspace
from livetee.workspace.params import Params, Preset


def _train_surface(history: TrainingHistory, scenes: Path, preset: Preset, seed: int, photos: Path) -> None:
    """The draper also sees the fabric in `photos`. The finisher starts from the base print's general one."""
    fabrics = list(extract_fabrics(read_shirt_photos(photos)))
    draper, data = Draper(), DataModule(DraperSamples(fabrics), scenes, seed, preset.draper)
    fit_model(
        draper,
        compute_draper_loss,
        data,
        preset.draper,
        "training the draper",
        on_row=history.open_phase("draper"),
    )
    save_weights(draper, history.directory / "draper.safetensors")

    finisher, config = (
        load_weights(BUNDLED_WEIGHTS_DIRECTORY / "finisher.safetensors"),
        preset.mockup_finisher,
    )
    with tempfile.TemporaryDirectory() as directory:
        export_network(
            load_weights(history.directory / "draper.safetensors", Draper()), Path(directory, "draper.onnx")
        )
        data = DataModule(MockupFinisherSamples(Path(directory, "draper.onnx")), scenes, seed, config)
        fit_model(
            finisher,
            FinisherLoss(),
            data,
            config,
            "training the finisher",
            on_row=history.open_phase("finisher"),
        )
    save_weights(finisher, history.directory / "finisher.safetensors")


def _train_diffusion(
    history: TrainingHistory, latents: Path, preset: Preset, seed: int, has_hint: bool
) -> None:
    from livetee.models.diffusion import Denoiser  # loads diffusers

    denoiser, data = Denoiser(preset.diffusion.width, has_hint), LatentCache(latents, seed, preset.diffusion)
    fit_model(
        denoiser,
        F.mse_loss,
        data,
        preset.diffusion,
        "training the denoiser",
        on_row=history.open_phase("denoiser"),
    )
    append_row = history.open_phase("autoencoder")
    for row in TrainingHistory(latents).phase_curves["autoencoder"]:
        append_row(row)
    save_weights(denoiser, history.directory / "denoiser.safetensors")
    shutil.copyfile(latents / "autoencoder.safetensors", history.directory / "autoencoder.safetensors")


def train_mockup(workspace: Workspace, method: str) -> None:
    params, entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).mockups[method]
    torch.manual_seed(params.seed)
    history = TrainingHistory(workspace.get_model_directory(ModelKind.MOCKUP, method) / "trained")
    arguments = history, workspace.root / entry.data, params.get_preset(entry.preset), params.seed
    if method == Method.SURFACE:
        _train_surface(*arguments, workspace.root / entry.photos)
    else:
        _train_diffusion(*arguments, has_hint=method == Method.DIFFUSION)
