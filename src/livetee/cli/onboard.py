"""`livetee init`, `livetee onboard`, and the hidden `livetee stage` that dvc.yaml calls."""

import gc
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from livetee.cli.common import report_failure
from livetee.errors import LiveteeError
from livetee.model_kinds import Material, ModelKind
from livetee.tasks.dispatch import ERROR_FILE_VARIABLE, run_stage
from livetee.utils.determinism import DETERMINISTIC_ENV, PASSIVE_WAIT_ENV
from livetee.utils.paths import expand_path
from livetee.utils.shutdown import install_signal_handlers
from livetee.workspace.layout import Workspace, get_print_model_directory
from livetee.workspace.names import BASE_PRINT, derive_name, validate_name
from livetee.workspace.scaffold import create_workspace

if TYPE_CHECKING:
    from livetee.flows.commands import TrainingResult

DEFAULT_BACKBONE = "resnet18"
PresetOption = Annotated[str, typer.Option(help="quick, standard or full, as set in params.yaml.")]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Train and evaluate again, even if nothing has changed.")
]


class Recipe(StrEnum):
    PERCEPTUAL = "perceptual"
    NOGAN = "nogan"
    PIX2PIX = "pix2pix"


class Model(StrEnum):
    FINISHER = "finisher"
    UNET = "unet"


def open_pipeline_workspace(preset: str | None = None) -> Workspace:
    """Returns the current workspace, migrated to the latest format. Checks that it has `preset`."""
    gc.set_threshold(100_000)  # as in a stage, this halves the time that the libraries take to load
    from livetee.workspace.migrations import migrate_workspace
    from livetee.workspace.params import Params

    install_signal_handlers()
    workspace = migrate_workspace(Workspace.require_enclosing())
    if preset is not None:
        Params.from_workspace(workspace).get_preset(preset)
    return workspace


def apply_champion_aliases(workspace: Workspace) -> None:
    from livetee.registry.champion_sync import sync_champions

    for change in sync_champions(workspace):
        print(change, file=sys.stderr, flush=True)


def _validate_backbone(model: Model | None, backbone: str | None) -> str:
    from livetee.models.pretrained import fetch_backbone_weights

    if model == Model.FINISHER and backbone:
        raise LiveteeError("a finisher has no backbone; omit --backbone, or use --model unet")
    if model != Model.UNET and not backbone:
        return ""
    fetch_backbone_weights(backbone or DEFAULT_BACKBONE)
    return backbone or DEFAULT_BACKBONE


def print_training_result(result: TrainingResult) -> None:
    print(f"\n{result.promotion}\n{result.summary}")
    print(f"Before and after: {result.before_after_path}")
    if result.clip_path:
        print(f"In motion: {result.clip_path}")
    print("Open MLflow with: livetee ui")


def init_workspace(directory: Annotated[Path, typer.Argument(metavar="DIR", parser=expand_path)]) -> None:
    """Create a workspace for prints, designs, data and models."""
    create_workspace(directory)
    print(f"{directory} is a workspace. In it, run: livetee onboard DESIGN")


def onboard_designs(
    designs: Annotated[
        list[Path], typer.Argument(metavar="DESIGN...", parser=expand_path, help="Image files.")
    ],
    name: Annotated[str | None, typer.Option(help="By default, the file's stem.")] = None,
    print_name: Annotated[str, typer.Option("--print", help="The print that is on the shirt.")] = BASE_PRINT,
    preset: PresetOption = "standard",
    material: Annotated[
        Material | None, typer.Option(help="By default flat, or what the design was last onboarded in.")
    ] = None,
    recipe: Annotated[
        Recipe | None, typer.Option(help="By default perceptual. With it, a flat design is trained too.")
    ] = None,
    model: Annotated[
        Model | None, typer.Option(help="Train this network for a flat design; by default a finisher.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(help=f"A U-Net's timm encoder; by default {DEFAULT_BACKBONE}.")
    ] = None,
    frozen: Annotated[bool, typer.Option(help="Train the decoder only.")] = True,
    find_rate: Annotated[bool, typer.Option("--find-rate", help="Use the learning-rate finder.")] = False,
    force: ForceOption = False,
) -> None:
    """Validate, evaluate and register each design. Foil, embroidery and puff are rendered and learned."""
    workspace = open_pipeline_workspace(preset)
    from livetee.flows import commands
    from livetee.workspace.catalog import Catalog
    from livetee.workspace.images import prepare_import

    names = [derive_name(path) if name is None else validate_name(name) for path in designs]
    if len(set(names)) < len(names):
        raise LiveteeError(
            "two of these designs would get the same name; onboard them one at a time with --name"
        )
    backbone = _validate_backbone(model, backbone)
    options = {
        "recipe": recipe and recipe.value,
        "model": "unet" if backbone else model and model.value,
        "backbone": backbone or None,
        "frozen": None if frozen else False,
        "find_rate": find_rate or None,
    }
    training = {field: value for field, value in options.items() if value is not None}
    catalog, print_name = Catalog.from_workspace(workspace), validate_name(print_name)
    get_print_model_directory(workspace, print_name)
    entries = [
        catalog.choose_design_entry(design, print_name, preset, material and material.value, training)
        for design in names
    ]
    images = [
        prepare_import(workspace, path, ModelKind.DESIGN, design)
        for path, design in zip(designs, names, strict=True)
    ]
    results = commands.onboard_designs(workspace, images, entries, force)
    for key, result in results.items():
        if isinstance(result, Exception):
            report_failure(f"{key}: {result}" if len(results) > 1 else result)
        else:
            print_training_result(result)
    if any(isinstance(result, Exception) for result in results.values()):
        raise typer.Exit(1)


def execute_stage(name: str, key: str) -> None:
    """Run one stage of dvc.yaml."""
    if not DETERMINISTIC_ENV.items() <= os.environ.items():  # NumPy is already imported, so restart
        os.execve(
            sys.executable,
            [sys.executable, *sys.orig_argv[1:]],
            PASSIVE_WAIT_ENV | os.environ | DETERMINISTIC_ENV,
        )
    workspace = Workspace.require_enclosing()
    if ERROR_FILE_VARIABLE not in os.environ:  # under `dvc repro`, which then records the code that ran
        from livetee.workspace.stage_code import update_code_file

        update_code_file(workspace)
    run_stage(workspace, name, key)
