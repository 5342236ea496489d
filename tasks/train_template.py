"""Trains the template networks on random prints, and fine-tunes the shipped ones on one print."""

import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from livetee.datasets.asset_bank import ArtworkBank, load_artwork_bank, load_scene_bank
from livetee.datasets.footage_samples import FootageMixer, LabeledFrame, create_footage_bank
from livetee.datasets.print_artwork import PrintArtwork
from livetee.datasets.template_samples import KnownPrint, TemplateSynthesizer
from livetee.errors import LiveteeError
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgb, read_rgba
from livetee.model_kinds import ModelKind
from livetee.models.device import select_device
from livetee.models.template_export import load_template_networks
from livetee.models.template_refinement import TemplateNetworks
from livetee.models.weights import save_weights
from livetee.prints.base_print import draw_base_print
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY
from livetee.runtime.template_tracker import TemplateTracker
from livetee.synth.scenes import list_scene_files
from livetee.tee import Tee
from livetee.training.history import TrainingHistory
from livetee.training.template_training import (
    TemplateData,
    fit_template_networks,
    freeze_for_tuning,
    freeze_normalization,
)
from livetee.workspace.catalog import Catalog
from livetee.workspace.footage import list_frame_files
from livetee.workspace.layout import ARTWORK_DIRECTORY, Workspace
from livetee.workspace.params import Params, TemplateConfig

TUNED_PRINT_PROBABILITY, BASE_PRINT_PROBABILITY = 0.9, 0.07  # of a sample
TUNING_ITEM_COUNT, MAX_ITEM_COUNT = 90, 3600  # drawn masks in the artwork bank
MIN_LABEL_CONFIDENCE = 0.6
WARM_UP_DIVISOR = 10  # of the steps and the time, for the phase that estimates the batch statistics


def _create_synthesizers(
    scene_directory: Path, config: TemplateConfig, artwork: ArtworkBank, known_print: KnownPrint
) -> tuple[TemplateSynthesizer, TemplateSynthesizer]:
    """For training and for validation."""
    train, valid = (
        load_scene_bank(list_scene_files(scene_directory, split), config.scenes, select_device())
        for split in ("train", "valid")
    )
    return TemplateSynthesizer(train, artwork, known_print), TemplateSynthesizer(valid, artwork, known_print)


def _fit_and_save(
    networks: TemplateNetworks, data: TemplateData, config: TemplateConfig, label: str, model_directory: Path
) -> None:
    history = TrainingHistory(model_directory / "trained")
    fit_template_networks(networks, data, config, label, on_row=history.open_phase("template"))
    save_weights(networks, history.directory / "networks.safetensors")


def _label_frames(tracker: TemplateTracker, files: list[Path]) -> Iterator[LabeledFrame]:
    """The photo path refines and aligns for much longer than one pass, so its result can teach a pass."""
    tee = Tee(tracker)
    for rgb in map(read_rgb, files):
        for surface in tee.find_surfaces(rgb)[:1]:
            if surface.confidence >= MIN_LABEL_CONFIDENCE:
                yield LabeledFrame(rgb, surface, tracker.templates[surface.template_index])


def _mix_in_footage(
    synthesizer: TemplateSynthesizer, tracker: TemplateTracker, directory: Path
) -> FootageMixer:
    files = list_frame_files(directory, "train")
    bank = create_footage_bank(_label_frames(tracker, files), select_device())
    if bank is None:
        raise LiveteeError(
            f"the print is in none of the {len(files)} training frames of --footage with a correlation of "
            f"{MIN_LABEL_CONFIDENCE} or more; give footage that shows it larger and sharper"
        )
    print(f"  labeled {len(bank.maps)} of {len(files)} training frames", file=sys.stderr)
    return FootageMixer(synthesizer, bank)


def tune_print(workspace: Workspace, name: str) -> None:
    params, entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).prints[name]
    config, device = params.get_preset(entry.preset).tune, select_device()
    pixels = read_rgba(workspace.get_image_path(ModelKind.PRINT, name))
    synthesizer, valid = _create_synthesizers(
        workspace.get_scene_directory(entry.preset),
        config,
        load_artwork_bank(None, TUNING_ITEM_COUNT, device),
        PrintArtwork.from_pixels(pixels).to_known_print(TUNED_PRINT_PROBABILITY, device),
    )
    train: TemplateSynthesizer | FootageMixer = synthesizer
    if entry.footage:
        tracker = TemplateTracker(pixels, BUNDLED_TEMPLATE_DIRECTORY)
        train = _mix_in_footage(synthesizer, tracker, workspace.root / entry.footage)
    networks = load_template_networks(BUNDLED_TEMPLATE_DIRECTORY)
    freeze_for_tuning(networks)
    data = TemplateData(train, valid, params.seed, config, has_search_views=False)
    _fit_and_save(networks, data, config, "fine-tuning", workspace.get_model_directory(ModelKind.PRINT, name))


def train_template_networks(workspace: Workspace, key: str) -> None:
    params, entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).trackers[key]
    config, device = params.get_preset(entry.preset).template_networks, select_device()
    artwork_directory = workspace.root / entry.artwork if entry.artwork == ARTWORK_DIRECTORY else None
    train, valid = _create_synthesizers(
        workspace.get_scene_directory(entry.preset),
        config,
        load_artwork_bank(artwork_directory, min(config.steps * config.batch, MAX_ITEM_COUNT), device),
        PrintArtwork(Texture(draw_base_print())).to_known_print(BASE_PRINT_PROBABILITY, device),
    )
    torch.manual_seed(params.seed)
    directory = workspace.get_model_directory(ModelKind.TRACKER, key)
    if entry.from_scratch:
        networks, warm_up = TemplateNetworks(), config.split(WARM_UP_DIVISOR)
        data = TemplateData(train, valid, params.seed + 1, warm_up)
        on_row = TrainingHistory(directory / "trained").open_phase("warm_up")
        fit_template_networks(networks, data, warm_up, "warming up the template networks", on_row=on_row)
    else:
        networks = load_template_networks(BUNDLED_TEMPLATE_DIRECTORY)
    freeze_normalization(networks)
    data = TemplateData(train, valid, params.seed, config)
    _fit_and_save(networks, data, config, "training the template networks", directory)
