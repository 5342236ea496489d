"""Trains a design's finisher or U-Net, and pretrains the encoder that U-Nets share."""

from collections.abc import Callable
from functools import partial

import torch

from livetee.datasets.generator_samples import FinisherSamples, TemplateFinisherSamples, UnetSamples
from livetee.datasets.loader import DataModule, SampleGenerator
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgb, read_rgba
from livetee.model_kinds import ModelKind
from livetee.models.pretrained import fetch_backbone_weights
from livetee.models.weights import create_generator, load_weights, save_weights
from livetee.prints.base_print import draw_base_print
from livetee.training.history import TrainingHistory
from livetee.training.losses import FinisherLoss, ImageLoss, UnetLoss, to_nchw
from livetee.training.recipes import RECIPES, TrainingSetup
from livetee.training.trainer import fit_model
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params


def pretrain_encoder(workspace: Workspace, key: str) -> None:
    """From ImageNet's weights, by autoencoding crops of the base print and of random artwork."""
    from livetee.models.unet import Autoencoder, create_encoder

    params, entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).encoders[key]
    config = params.get_preset(entry.preset).encoder
    history = TrainingHistory(workspace.get_model_directory("encoders", key))
    torch.manual_seed(params.seed)
    model = Autoencoder(create_encoder(entry.backbone, **fetch_backbone_weights(entry.backbone)))
    for size in config.sizes:
        samples, size_config = (
            UnetSamples(Texture(draw_base_print()), None, size),
            config.split(len(config.sizes)),
        )
        data = DataModule(samples, workspace.get_scene_directory(entry.preset), params.seed, size_config)
        fit_model(
            model,
            ImageLoss(to_nchw),
            data,
            size_config,
            "pretraining the encoder",
            on_row=history.open_phase("encoder"),
        )
    save_weights(model.encoder, history.directory / "encoder.safetensors")


def train_design(workspace: Workspace, key: str) -> None:
    """A finisher starts as the print's general one, and a U-Net from its pretrained encoder.

    The general finisher must suit any design, so pixel losses dominate its training. Here, perceptual losses
    dominate.
    """
    params, entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).designs[key]
    preset, print_directory = (
        params.get_preset(entry.preset),
        workspace.get_champion_directory(ModelKind.PRINT, entry.print),
    )
    torch.manual_seed(params.seed)
    is_template = (print_directory / "detail.onnx").is_file()
    print_texture = Texture((read_rgba if is_template else read_rgb)(print_directory / "print.png"))
    design = Texture(
        read_rgba(workspace.get_image_path(ModelKind.DESIGN, entry.design)), print_texture.aspect
    )
    model, config = create_generator(entry.backbone, preset.unet.sizes[-1]), getattr(preset, entry.model)
    samples: Callable[[int], SampleGenerator]
    loss: ImageLoss
    if entry.model == "unet":
        load_weights(workspace.root / entry.start, model.encoder)
        samples, loss = partial(UnetSamples, print_texture, design), UnetLoss()
    else:
        load_weights(workspace.root / entry.start, model)
        samples = (
            partial(TemplateFinisherSamples, print_texture, print_directory, design)
            if is_template
            else partial(FinisherSamples, print_texture, print_directory / "tracker.onnx", design)
        )
        loss = FinisherLoss(perceptual=4, every=8)
    if entry.frozen:
        model.freeze_for_design()

    data = [
        DataModule(samples(size), workspace.get_scene_directory(entry.preset), params.seed, config)
        for size in config.sizes
    ]
    history = TrainingHistory(workspace.get_model_directory(ModelKind.DESIGN, key) / "generator")
    RECIPES[entry.recipe](
        TrainingSetup(model, loss, data, config, preset.critic, preset.adversarial, entry.find_rate, history)
    )
    save_weights(model, history.directory / f"{entry.model}.safetensors")
