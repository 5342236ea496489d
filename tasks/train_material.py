"""Trains a design's neural texture and its network on the Cycles pairs of its material."""

import torch

from livetee.datasets.material_samples import MaterialData
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgb, read_rgba
from livetee.model_kinds import ModelKind
from livetee.models.material import MaterialGenerator, compute_texture_terms
from livetee.models.weights import save_weights
from livetee.synth.material_pairs import BAKED_FILE, RELIEF_FILE
from livetee.training.history import TrainingHistory
from livetee.training.material_loss import MaterialLoss
from livetee.training.recipes import RECIPES, TrainingSetup
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params


def train_material(workspace: Workspace, key: str) -> None:
    params, entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).designs[key]
    preset, (pair_config, config) = params.get_preset(entry.preset), params.get_material_configs(entry.preset)
    directory = workspace.get_material_directory(key)
    design = Texture(read_rgba(workspace.get_image_path(ModelKind.DESIGN, entry.design)))
    torch.manual_seed(params.seed)
    # The texture trains at about the resolution of the mipmap that the runtime selects for the pairs.
    model = MaterialGenerator(
        compute_texture_terms(
            read_rgba(directory / BAKED_FILE), read_rgb(directory / RELIEF_FILE), pair_config.size
        )
    )
    data = [MaterialData(directory, design, size, params.seed) for size in config.sizes]
    history = TrainingHistory(workspace.get_model_directory(ModelKind.DESIGN, key) / "generator")
    RECIPES[entry.recipe](
        TrainingSetup(
            model, MaterialLoss(), data, config, preset.critic, preset.adversarial, entry.find_rate, history
        )
    )
    save_weights(model, history.directory / "material.safetensors")
