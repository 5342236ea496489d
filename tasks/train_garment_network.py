"""Trains the garment network and exports it."""

import numpy as np
import torch

from livetee.datasets.garment_fabrics import read_shirt_photos
from livetee.datasets.garment_labels import label_photos
from livetee.datasets.garment_textures import GarmentTextures
from livetee.models.garment_export import export_garment_network
from livetee.models.garment_network import BACKBONE, GarmentNetwork
from livetee.models.pretrained import fetch_backbone_weights
from livetee.runtime.garment_detection import GarmentDetector
from livetee.synth.garment_scenes import read_garment_scenes
from livetee.training.garment_training import fit_garment_network
from livetee.training.history import TrainingHistory
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params


def train_garment_network(workspace: Workspace, preset: str) -> None:
    """The second half of the steps also uses the photos, as labelled by the first half's network."""
    params, entry = (
        Params.from_workspace(workspace),
        Catalog.from_workspace(workspace).garment_networks[preset],
    )
    config, photos = (
        params.get_garment_configs(preset)[1].split(2),
        read_shirt_photos(workspace.root / entry.photos),
    )
    directory = workspace.get_garment_scene_directory(preset)
    scenes = {split: read_garment_scenes(directory, split) for split in ("train", "valid")}
    history = TrainingHistory(workspace.get_model_directory("garments", preset) / "trained")
    textures, path = (
        GarmentTextures(photos, np.random.default_rng(params.seed)),
        history.directory / "garment.onnx",
    )
    torch.manual_seed(params.seed)
    network = GarmentNetwork(**fetch_backbone_weights(BACKBONE))
    for phase in (1, 2):
        labels = list(label_photos(GarmentDetector(path), photos)) if phase == 2 else []
        fit_garment_network(
            network, scenes, textures, labels, [params.seed, phase], config, history.open_phase("garment")
        )
        export_garment_network(network, path)
