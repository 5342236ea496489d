"""Exports trained networks to ONNX, checked against torch, into the directory that gets registered."""

import shutil
from pathlib import Path

from torch import nn

from livetee.model_kinds import ModelKind
from livetee.models.networks import Draper, Finisher
from livetee.models.onnx_export import export_network
from livetee.models.template_export import export_template_networks
from livetee.models.template_refinement import TemplateNetworks
from livetee.models.weights import NETWORKS, create_generator, load_weights
from livetee.registry.print_files import copy_print_files
from livetee.resources import BUNDLED_MOCKUP_DIRECTORY
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Method, Workspace
from livetee.workspace.params import Params, Preset


def _export_networks(model_directory: Path, networks: dict[Path, nn.Module], **images: Path) -> None:
    directory = model_directory / "export"
    directory.mkdir(exist_ok=True)
    for name, image in images.items():
        shutil.copyfile(image, directory / f"{name}.png")
    for weights, network in networks.items():
        export_network(
            load_weights(Path(shutil.copy(weights, directory)), network), directory / f"{weights.stem}.onnx"
        )


def export_print(workspace: Workspace, name: str) -> None:
    model_directory = workspace.get_model_directory(ModelKind.PRINT, name)
    networks = {
        model_directory / network_name / f"{network_name}.safetensors": network()
        for network_name, network in NETWORKS.items()
    }
    _export_networks(model_directory, networks, print=workspace.get_image_path(ModelKind.PRINT, name))


def _export_trained_templates(model_directory: Path) -> Path:
    networks, directory = TemplateNetworks(), model_directory / "export"
    load_weights(model_directory / "trained" / "networks.safetensors", networks)
    directory.mkdir(exist_ok=True)
    export_template_networks(networks, directory)
    return directory


def export_tuned_print(workspace: Workspace, name: str) -> None:
    directory = _export_trained_templates(workspace.get_model_directory(ModelKind.PRINT, name))
    copy_print_files(workspace.get_image_path(ModelKind.PRINT, name), directory)


def export_tracker(workspace: Workspace, key: str) -> None:
    _export_trained_templates(workspace.get_model_directory(ModelKind.TRACKER, key))


def export_design(workspace: Workspace, key: str) -> None:
    model_directory, entry = (
        workspace.get_model_directory(ModelKind.DESIGN, key),
        Catalog.from_workspace(workspace).designs[key],
    )
    network = create_generator(
        entry.backbone, Params.from_workspace(workspace).get_preset(entry.preset).unet.sizes[-1]
    )
    weights = model_directory / "generator" / f"{entry.model}.safetensors"
    _export_networks(
        model_directory, {weights: network}, design=workspace.get_image_path(ModelKind.DESIGN, entry.design)
    )


def _export_diffusion(model_directory: Path, preset: Preset, has_hint: bool) -> None:
    from livetee.models.diffusion import (
        Autoencoder,
        Denoiser,
        Inpainter,  # loads diffusers
    )

    directory = model_directory / "export"
    autoencoder, denoiser = Autoencoder(), Denoiser(preset.diffusion.width, has_hint)
    directory.mkdir(exist_ok=True)
    for name, network in {"autoencoder": autoencoder, "denoiser": denoiser}.items():
        load_weights(Path(shutil.copy(model_directory / f"trained/{name}.safetensors", directory)), network)
    export_network(Inpainter(autoencoder, denoiser, preset.latents.size), directory / "inpainter.onnx")
    shutil.copy(BUNDLED_MOCKUP_DIRECTORY / "draper.onnx", directory)  # it segments occluders


def export_mockup(workspace: Workspace, method: str) -> None:
    model_directory, entry = (
        workspace.get_model_directory(ModelKind.MOCKUP, method),
        Catalog.from_workspace(workspace).mockups[method],
    )
    if method == Method.SURFACE:
        networks = {"draper": Draper(), "finisher": Finisher()}
        _export_networks(
            model_directory,
            {model_directory / f"trained/{name}.safetensors": network for name, network in networks.items()},
        )
    else:
        _export_diffusion(
            model_directory,
            Params.from_workspace(workspace).get_preset(entry.preset),
            method == Method.DIFFUSION,
        )
