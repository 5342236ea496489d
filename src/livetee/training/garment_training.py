"""Trains the garment network on renders, and then also on photos that it has labelled itself."""

from collections.abc import Sequence

import numpy as np

from livetee.datasets.garment_samples import GarmentBatches, GarmentData, LabeledGarment
from livetee.datasets.garment_textures import GarmentTextures
from livetee.models.garment_network import GarmentNetwork, compute_garment_loss
from livetee.synth.garment_scenes import GarmentScene
from livetee.training.history import RowCallback
from livetee.training.trainer import fit_model
from livetee.workspace.training_config import TrainingConfig


def fit_garment_network(
    network: GarmentNetwork,
    scenes: dict[str, list[GarmentScene]],
    textures: GarmentTextures,
    photos: Sequence[LabeledGarment],
    seed: list[int],
    config: TrainingConfig,
    on_row: RowCallback,
) -> None:
    """`scenes` has the splits "train" and "valid". Validation uses renders only."""
    valid_steps = int(np.clip(config.steps // 100, 1, 10))
    valid = list(GarmentBatches(scenes["valid"], [], textures, [seed[0], 0], valid_steps, config.batch))
    data = GarmentData(scenes["train"], valid, photos, textures, seed)
    fit_model(network, compute_garment_loss, data, config, "training the garment network", on_row=on_row)
