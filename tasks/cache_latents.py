"""Trains the diffusion model's autoencoder, and encodes its samples once."""

import torch
from torch.nn import functional as F

from livetee.datasets.latent_cache import write_latents
from livetee.datasets.loader import Batch, Batches, DataModule
from livetee.datasets.mockup_samples import InpaintingSamples
from livetee.models.device import select_device
from livetee.models.diffusion import Autoencoder, Reference, apply_mask
from livetee.models.weights import load_weights, save_weights
from livetee.runtime.inpainting import DESIGN
from livetee.synth.scenes import list_scene_files
from livetee.training.history import TrainingHistory
from livetee.training.optimizer import autocast_bfloat16
from livetee.training.trainer import fit_model
from livetee.utils.progress import create_progress_bar
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params

BATCH_SIZE = 32
MAX_VALIDATION_BATCHES = 12


def _compute_loss(predicted: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    return F.smooth_l1_loss(predicted / 255, expected / 255, beta=0.05) * 10


def cache_latents(workspace: Workspace, preset: str) -> None:
    params, scenes, device = (
        Params.from_workspace(workspace),
        workspace.get_scene_directory(preset),
        select_device(),
    )
    config, history = (
        params.get_preset(preset).latents,
        TrainingHistory(workspace.get_latent_directory(preset)),
    )
    torch.manual_seed(params.seed)
    autoencoder, samples = Autoencoder(), InpaintingSamples(config.size)
    data = DataModule(samples.images, scenes, params.seed, config)
    fit_model(
        autoencoder,
        _compute_loss,
        data,
        config,
        "training the autoencoder",
        on_row=history.open_phase("autoencoder"),
    )
    save_weights(autoencoder, history.directory / "autoencoder.safetensors")
    load_weights(history.directory / "autoencoder.safetensors", autoencoder)  # rounded, as when served
    reference, batch_count = Reference(config.size).to(device), -(-config.samples // BATCH_SIZE)
    counts = {"valid": min(batch_count, MAX_VALIDATION_BATCHES), "train": batch_count}

    @torch.no_grad()
    def encode_batch(batch: Batch) -> Batch:
        pixels, target_image = batch
        bar.update()
        with autocast_bfloat16(device):
            clean, source = autoencoder.encode(target_image), autoencoder.encode(apply_mask(pixels))
            return clean, source, pixels[:, DESIGN.start :], reference(pixels)

    with create_progress_bar("encoding samples", sum(counts.values())) as bar:
        for split, count in counts.items():
            batches = Batches(samples, list_scene_files(scenes, split), [params.seed, 9], count, BATCH_SIZE)
            write_latents(history.directory / f"{split}.npy", map(encode_batch, batches), count * BATCH_SIZE)
