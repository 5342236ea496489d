"""Writes the metrics and sample sheets of exported models."""

import json
from collections.abc import Sequence
from itertools import batched, islice
from pathlib import Path

import numpy as np

from livetee.evaluation.clip import write_looping_clip
from livetee.evaluation.contact_sheet import make_contact_sheet
from livetee.evaluation.design import score_designs
from livetee.evaluation.material import MaterialComparison
from livetee.evaluation.mockup import PASTES, load_mockup_function, score_on_test_scenes
from livetee.evaluation.paired_gain import PairedGain
from livetee.evaluation.print_models import generate_print_cases, score_print_models
from livetee.evaluation.template_models import HeldOutSet
from livetee.geometry.texture import make_checkerboard
from livetee.media.image_io import write_photo
from livetee.model_kinds import ModelKind
from livetee.resources import BUNDLED_MOCKUP_DIRECTORY, BUNDLED_TEMPLATE_DIRECTORY
from livetee.runtime.material import read_material_name
from livetee.tee import Tee
from livetee.training.history import TrainingHistory
from livetee.workspace.layout import Workspace

PRINT_SHEET_ROWS = 8
BEFORE_AFTER_HEADINGS = ["before (rendered)", "after"]


def _write_results(
    model_directory: Path,
    metrics: dict[str, float],
    before_after: np.ndarray,
    history_directories: Sequence[str] = ("trained",),
) -> None:
    write_photo(model_directory / "samples" / "before-after.png", before_after)
    for name in history_directories:
        TrainingHistory(model_directory / name).write_plot_files(model_directory / "samples")
    (model_directory / "metrics.json").write_text(json.dumps(metrics, indent=1))


def _prefix_metrics(scores: dict[str, dict[str, float]]) -> dict[str, float]:
    return {f"{name}_{metric}": value for name, row in scores.items() for metric, value in row.items()}


def evaluate_print(workspace: Workspace, name: str) -> None:
    model_directory = workspace.get_model_directory(ModelKind.PRINT, name)
    metrics, tee = (
        score_print_models(workspace, name, model_directory / "export"),
        Tee(model_directory / "export"),
    )
    cases = islice(generate_print_cases(workspace, name), PRINT_SHEET_ROWS)
    rows = [[case.photo, tee.apply(case.photo, make_checkerboard())] for case in cases]
    sheet = make_contact_sheet(BEFORE_AFTER_HEADINGS, rows)
    _write_results(model_directory, metrics, sheet, ("locator", "tracker", "finisher"))


def _evaluate_template_networks(workspace: Workspace, kind: str, key: str) -> None:
    """Beside the shipped networks, on test scenes. The gate decides on validation scenes."""
    model_directory = workspace.get_model_directory(kind, key)
    held_out = HeldOutSet.from_workspace(workspace, kind, key, "test")
    trained = held_out.score_models(model_directory / "export")
    shipped = held_out.score_models(BUNDLED_TEMPLATE_DIRECTORY)
    gain = PairedGain.from_scores(trained.psnr_values, shipped.psnr_values)
    metrics = trained.summarize_metrics() | _prefix_metrics({"shipped": shipped.summarize_metrics()})
    metrics |= {"psnr_gain": gain.mean, "psnr_gain_error": gain.standard_error}
    metrics["found_in_other_artwork"] = held_out.measure_false_find_rate(model_directory / "export")
    if held_out.footage_files:
        metrics["footage_correlation_gain"] = (
            metrics["footage_correlation"] - metrics["shipped_footage_correlation"]
        )
    rows = [
        [case.view.photo, *images, case.ground_truth]
        for case, *images in zip(held_out.cases, shipped.images, trained.images, strict=False)
    ]
    headings = ["before (rendered)", "shipped networks", "trained networks", "ground truth"]
    _write_results(model_directory, metrics, make_contact_sheet(headings, rows))


def evaluate_tuned_print(workspace: Workspace, name: str) -> None:
    _evaluate_template_networks(workspace, ModelKind.PRINT, name)


def evaluate_tracker(workspace: Workspace, key: str) -> None:
    _evaluate_template_networks(workspace, ModelKind.TRACKER, key)


def _measure_training(model_directory: Path) -> dict[str, float]:
    curves = TrainingHistory(model_directory / "generator").phase_curves
    return {
        "train_seconds": sum(curve[-1]["seconds"] for curve in curves.values()),
        "train_steps": curves["generator"][-1]["step"],
    }


def evaluate_material(workspace: Workspace, key: str) -> None:
    model_directory = workspace.get_model_directory(ModelKind.DESIGN, key)
    comparison = MaterialComparison(workspace, key, {"trained": model_directory / "export"})
    scores = comparison.score_test_pairs()
    write_photo(model_directory / "samples" / "sheet.png", scores.make_sheet())
    write_looping_clip(model_directory / "samples" / "clip.mp4", comparison.draw_clip())
    metrics = scores.means.pop("trained")
    metrics |= {
        f"change_from_{name}": metrics["perceptual_distance"] / baseline["perceptual_distance"] - 1
        for name, baseline in scores.means.items()
    }
    metrics |= _measure_training(model_directory) | _prefix_metrics(scores.means)
    rows = [
        [row[1], row[-2], zoomed[1], zoomed[-2]] for row, zoomed in batched(scores.rows[:6], 2, strict=True)
    ]
    headings = ["flat", read_material_name(model_directory / "export")] * 2
    _write_results(model_directory, metrics, make_contact_sheet(headings, rows), ("generator",))


def evaluate_design(workspace: Workspace, key: str) -> None:
    model_directory = workspace.get_model_directory(ModelKind.DESIGN, key)
    scores = score_designs(workspace, key, {"onboarded": model_directory / "export"})
    metrics = scores.means["onboarded"] | _measure_training(model_directory) | scores.list_flat_baselines()
    write_photo(model_directory / "samples" / "sheet.png", scores.make_sheet())
    rows = [[row[0], row[-2]] for row in scores.rows[:6:2]]
    _write_results(model_directory, metrics, make_contact_sheet(BEFORE_AFTER_HEADINGS, rows), ("generator",))


def evaluate_mockup(workspace: Workspace, method: str) -> None:
    model_directory = workspace.get_model_directory(ModelKind.MOCKUP, method)
    functions = PASTES | {
        "shipped": load_mockup_function(BUNDLED_MOCKUP_DIRECTORY),
        method: load_mockup_function(model_directory / "export"),
    }
    scores, sheet = score_on_test_scenes(workspace, method, functions)
    metrics = scores.pop(method)
    _write_results(model_directory, metrics | _prefix_metrics(scores), sheet)
