"""`livetee models`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from livetee.cli.onboard import (
    ForceOption,
    PresetOption,
    apply_champion_aliases,
    open_pipeline_workspace,
    print_training_result,
)
from livetee.errors import LiveteeError
from livetee.media.image_io import write_photo
from livetee.model_kinds import ModelKind, get_model_name, parse_model_name
from livetee.utils.paths import expand_path
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.layout import Method, Workspace
from livetee.workspace.names import BASE_PRINT, validate_name

if TYPE_CHECKING:
    from livetee.registry.promotion import Gate

SUMMARY_METRICS = (
    "psnr",
    "psnr_gain",
    "ssim",
    "perceptual_distance",
    "latency_ms",
    "found",
    "uv_error_percent",
    "mask_iou",
)
COLUMNS = {
    "psnr": ("PSNR, dB", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "perceptual_distance": ("Perceptual distance", ".4f"),
    "uv_error_percent": ("UV error, %", ".3f"),
    "mask_iou": ("Mask IoU", ".4f"),
    "landmark_error_px": ("Mean error, px", ".1f"),
    "median_landmark_error_px": ("Median error, px", ".1f"),
    "latency_ms": ("Latency, ms", ".1f"),
    "size_mb": ("Size, MB", ".1f"),
    "train_seconds": ("Training, s", ".0f"),
    "train_steps": ("Steps", ".0f"),
}
NAME_HELP = "As in `models list`; the part before the first dot may be omitted."
NameArgument = Annotated[str, typer.Argument(help=NAME_HELP)]

app = typer.Typer(help="The workspace's registered models.")


def _print_table(scores: dict[str, dict[str, float]]) -> None:
    from tabulate import tabulate

    displayed = {
        name: column for name, column in COLUMNS.items() if any(name in row for row in scores.values())
    }
    headings, formats = zip(("Model", ""), *displayed.values(), strict=True)
    rows = [[label, *map(row.get, displayed)] for label, row in scores.items()]
    print(tabulate(rows, headings, "github", floatfmt=formats))


def _find_gate(workspace: Workspace, name: str) -> Gate:
    from livetee.registry.client import open_registry
    from livetee.registry.promotion import Gate

    name = ".".join(map(validate_name, name.split(".")))
    full_names = {name, *(get_model_name(kind, name) for kind in ModelKind)}
    matches = sorted(full_names.intersection(open_registry(workspace).list_model_names()))
    if len(matches) != 1:
        problem = f"{name!r} could be {' or '.join(matches)}" if matches else f"there is no model {name!r}"
        raise LiveteeError(f"{problem}; see `livetee models list`")
    return Gate(workspace, *parse_model_name(matches[0]))


def _open_synced_workspace() -> Workspace:
    apply_champion_aliases(workspace := open_pipeline_workspace())
    return workspace


@app.command("list")
def list_models(
    as_json: Annotated[bool, typer.Option("--json", help="One object for each version.")] = False,
) -> None:
    """List every registered version."""
    from livetee.registry.client import open_registry

    apply_champion_aliases(workspace := Workspace.require_enclosing())
    versions = open_registry(workspace).list_versions()
    if as_json:
        print(json.dumps(versions, indent=1))
        return
    if not versions:
        print("No models yet. Train one with: livetee onboard DESIGN")
    for version in versions:
        summary = "  ".join(
            f"{name} {version['metrics'][name]:.3g}" for name in SUMMARY_METRICS if name in version["metrics"]
        )
        name, aliases = f"{version['name']} v{version['version']}", ",".join(version["aliases"])
        print(f"{name:30} {aliases:9} {version['title']:26} {summary}")


@app.command("compare")
def compare_versions(
    name: Annotated[str | None, typer.Argument(help=f"{NAME_HELP} By default, every design.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", parser=expand_path, metavar="PATH", help="For one design's contact sheet."
        ),
    ] = None,
) -> None:
    """Score a design's versions on the same held-out scenes, and write a contact sheet."""
    from livetee.flows.commands import compare_design_versions
    from livetee.registry.client import open_registry

    workspace = _open_synced_workspace()
    names = [_find_gate(workspace, name).name] if name else open_registry(workspace).list_model_names()
    keys = [key for kind, key in map(parse_model_name, names) if kind == ModelKind.DESIGN]
    if not keys:
        raise LiveteeError("there is no design to compare; `livetee models list` has other models' scores")
    if output and len(keys) > 1:
        raise LiveteeError("--output takes one design's sheet; name that design")
    for key in keys:
        comparison = compare_design_versions(workspace, key)
        sheet_path = output or workspace.get_report_directory("compare", f"{key}.png")
        print(f"\n{key}, with * on what serves\n")
        baseline = PromotionResult.read_file(workspace.get_champion_directory(ModelKind.DESIGN, key)).baseline
        serving_label = (
            comparison.champion_label or baseline or ("" if comparison.skipped_versions else "general")
        )
        _print_table(
            {label + " *" * (label == serving_label): row for label, row in comparison.scores.items()}
        )
        if comparison.skipped_versions:
            skipped = ", ".join(map(str, comparison.skipped_versions))
            print(f"\nSkipped versions of another image or material: {skipped}")
        write_photo(sheet_path, comparison.sheet)
        print(f"\nContact sheet: {sheet_path}")


@app.command("promote")
def promote_version(name: NameArgument, version: int) -> None:
    """Make a version the champion, overriding the gate."""
    from livetee.registry.champion_sync import record_champion
    from livetee.workspace.params import Params

    workspace = _open_synced_workspace()
    gate, budget = _find_gate(workspace, name), Params.from_workspace(workspace).latency_budget_ms
    latency = gate.promote(version).get("latency_ms", 0)
    record_champion(workspace, gate)
    print(f"{gate.name} version {version} is the champion.")
    if latency > budget:
        print(f"It takes {latency:.0f} ms a frame, over the budget of {budget:g} for live video.")


@app.command("rollback")
def roll_back_champion(name: NameArgument) -> None:
    """Restore the previous champion, and its image."""
    from livetee.registry.champion_sync import record_champion

    workspace = _open_synced_workspace()
    gate = _find_gate(workspace, name)
    version = gate.roll_back()
    record_champion(workspace, gate)
    print(
        f"{gate.name} version {version} is the champion."
        if version
        else f"{gate.read_result().describe_fallback().capitalize()}."
    )


@app.command("rebuild")
def rebuild_version(name: NameArgument, version: int) -> None:
    """Train a version again from its stored image, settings and data, and report the difference."""
    from livetee.orchestration.flow_session import open_flow_session

    workspace = open_pipeline_workspace()
    name = _find_gate(workspace, name).name
    with open_flow_session(workspace):
        from livetee.flows.rebuild import rebuild_flow

        report = rebuild_flow(workspace.root, name, version)
    print(f"\n{name} version {version}, rebuilt\n")
    for category, changed in (("Code", report.changed_source_files), ("Data", report.changed_data_paths)):
        displayed = ", ".join(changed[:5]) + f" and {len(changed) - 5} more" * (len(changed) > 5)
        print(f"{category}: differs in {displayed}" if changed else f"{category}: identical")
    print(
        f"Weights: differ by up to {report.max_weight_difference:.2g}\n"
        if report.max_weight_difference
        else "Weights: identical\n"
    )
    _print_table(report.metrics)


@app.command("locators")
def study_locators(
    print_name: Annotated[str, typer.Option("--print")] = BASE_PRINT,
    preset: PresetOption = "standard",
    force: ForceOption = False,
) -> None:
    """Train a plain CNN, a pretrained ResNet and heat maps, and compare them with the current locator."""
    from livetee.flows.commands import compare_locators

    workspace = open_pipeline_workspace(preset)
    directory = compare_locators(workspace, validate_name(print_name), preset, force)
    _print_table(json.loads((directory / "metrics.json").read_text()))
    print(f"\nBest and worst cases: {directory}\nLoss curves: livetee ui")


@app.command("mockups")
def train_mockup_method(
    method: Annotated[Method, typer.Argument()] = Method.SURFACE,
    preset: PresetOption = "standard",
    force: ForceOption = False,
) -> None:
    """Train a method of `livetee mockup`, and score it beside a flat and a multiplied paste."""
    workspace = open_pipeline_workspace(preset)
    from livetee.flows.commands import train_mockups

    print_training_result(train_mockups(workspace, method.value, preset, force))


@app.command("tracker")
def train_template_networks(
    preset: PresetOption = "standard",
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Do not start from the shipped weights.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Train the networks that track any print, on the preset's scenes and the workspace's artwork/."""
    workspace = open_pipeline_workspace(preset)
    from livetee.flows.commands import train_tracker

    print_training_result(train_tracker(workspace, preset, from_scratch, force))


@app.command("garments")
def train_garment_network(preset: PresetOption = "standard") -> None:
    """Train the network that finds a shirt's landmarks and mask, on renders and on artwork/shirts/."""
    workspace = open_pipeline_workspace(preset)
    from livetee.flows import commands

    directory = commands.train_garment_network(workspace, preset)
    print((directory / "metrics.json").read_text())
    print(f"Network: {directory / 'trained' / 'garment.onnx'}")
