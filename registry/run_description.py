"""The name, parameters and tags of a model's MLflow run, which are known before it trains."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from livetee.model_kinds import ModelKind, get_model_name
from livetee.registry.provenance import get_code_version, get_workspace_version
from livetee.registry.run_logging import RunRecord
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import ARTWORK_DIRECTORY, Workspace
from livetee.workspace.params import Params

RECIPE_PHASES = {"nogan": ["critic", "adversarial"], "pix2pix": ["adversarial"]}


@dataclass(frozen=True)
class RunDescription:
    title: str
    options: dict[str, Any]
    phases: list[str]  # the sections of the preset that the model uses
    inputs: dict[str, Path]  # their digests become the parameters NAME_hash
    history_directories: tuple[str, ...] = ("trained",)  # in the model's directory; each holds loss curves


def describe_run(workspace: Workspace, kind: str, key: str) -> RunDescription:
    entry = Catalog.from_workspace(workspace).get_entries(kind)[key]
    inputs = {"scenes": workspace.get_scene_directory(entry.preset)}
    if kind == ModelKind.DESIGN:
        inputs["design"] = workspace.get_image_path(kind, entry.design)
        inputs["print_models"] = workspace.get_champion_directory(ModelKind.PRINT, entry.print)
        options = entry.model_dump(exclude={"start"}) | {"material": entry.material}
        if entry.model == "none":
            return RunDescription(entry.run_title, options | {"recipe": "none"}, [], inputs, ())
        if entry.has_material:
            del inputs["scenes"]
        inputs["pairs"] = (
            workspace.get_material_directory if entry.has_material else workspace.get_pair_directory
        )(key)
        phases = [
            "material_pairs" if entry.has_material else "pairs",
            entry.model,
            *["encoder"] * bool(entry.backbone),
            *RECIPE_PHASES.get(entry.recipe, []),
        ]
        return RunDescription(entry.run_title, options, phases, inputs, ("generator",))
    if kind == ModelKind.PRINT:
        inputs["print"] = workspace.get_image_path(kind, key)
        if entry.footage:
            inputs["footage"] = workspace.root / entry.footage
        options = {
            "print": key,
            "recipe": "fine-tuning" if entry.tuned else "perceptual",
            **entry.model_dump(),
        }
        if entry.tuned:
            return RunDescription(f"{entry.preset} fine-tuned", options, ["tune"], inputs)
        phases = ["locator", "tracker", "general_finisher"]
        return RunDescription(entry.preset, options, phases, inputs, ("locator", "tracker", "finisher"))
    if kind == ModelKind.TRACKER:
        if entry.artwork == ARTWORK_DIRECTORY:
            inputs["artwork"] = workspace.root / entry.artwork
        options = {"recipe": "template", **entry.model_dump(exclude={"artwork"})}
        return RunDescription(entry.preset, options, ["template_networks"], inputs)
    options = {"method": key, "recipe": key, "preset": entry.preset}
    return RunDescription(entry.preset, options, entry.phases, inputs)


def create_run_record(workspace: Workspace, kind: str, key: str) -> RunRecord:
    params, description = Params.from_workspace(workspace), describe_run(workspace, kind, key)
    preset = params.get_preset(description.options["preset"]).model_dump(
        include={"simulate", "render", *description.phases}, exclude_none=True
    )
    settings = {
        f"{phase}.{name}": value for phase, values in preset.items() for name, value in values.items()
    }
    tags = {"title": description.title, "model": get_model_name(kind, key)}
    return RunRecord(
        experiment=str(kind),
        title=f"{key} {description.title}",
        params={**description.options, "seed": params.seed, **settings},
        tags=get_code_version() | get_workspace_version(workspace) | tags,
        metrics={},
    )
