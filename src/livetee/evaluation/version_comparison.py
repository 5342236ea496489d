"""Scores several versions of a design on the same held-out pairs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from livetee.evaluation.design import Scores, score_designs
from livetee.evaluation.design_validation import DesignValidation
from livetee.evaluation.material import MaterialComparison
from livetee.model_kinds import ModelKind
from livetee.runtime.material import read_material_name
from livetee.workspace.catalog import Catalog
from livetee.workspace.images import is_same_image
from livetee.workspace.layout import Workspace


@dataclass(frozen=True)
class Comparison:
    scores: dict[str, dict[str, float]]  # by label, then by metric
    champion_label: str | None
    skipped_versions: list[int]  # of another image or material, for which the pairs have no ground truth
    sheet: np.ndarray


def score_versions(workspace: Workspace, key: str, directories: dict[str, Path]) -> Scores:
    """On the test data that the design's catalog entry has, beside its baselines."""
    entry = Catalog.from_workspace(workspace).designs[key]
    if entry.has_material:
        return MaterialComparison(workspace, key, directories).score_test_pairs()
    if entry.model == "none":
        return DesignValidation.from_workspace(workspace, key).score_test_scenes(directories)
    return score_designs(workspace, key, directories)


def compare_versions(workspace: Workspace, key: str, versions: dict[Path, dict[str, Any]]) -> Comparison:
    """`versions` maps each export directory to its item of `Registry.list_versions`."""
    entry = Catalog.from_workspace(workspace).designs[key]
    image_path = workspace.get_image_path(ModelKind.DESIGN, entry.design)
    directories, training_metrics, skipped_versions, champion_label = {}, {}, [], None
    for directory, version in versions.items():
        if read_material_name(directory) != entry.material or not is_same_image(
            directory / "design.png", image_path
        ):
            skipped_versions.append(version["version"])
            continue
        label = f"v{version['version']} {version['title']}"
        directories[label] = directory
        training_metrics[label] = {
            name: value for name, value in version["metrics"].items() if name.startswith("train_")
        }
        if version["aliases"] == ["champion"]:
            champion_label = label
    scores = score_versions(workspace, key, directories)
    means = {label: training_metrics.get(label, {}) | metrics for label, metrics in scores.means.items()}
    return Comparison(means, champion_label, skipped_versions, scores.make_sheet())
