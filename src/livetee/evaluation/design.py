"""Scores a design's models on its held-out Cycles pairs, through the code that serves them."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from livetee.evaluation.contact_sheet import make_contact_sheet, zoom_image
from livetee.evaluation.image_metrics import ImageQualityMetrics
from livetee.model_kinds import ModelKind
from livetee.runtime.design import Design, find_trained_model
from livetee.synth.pairs import read_pairs
from livetee.tee import Tee
from livetee.utils.timing import measure_milliseconds
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace

SHEET_SCENES = 6
BASELINES = ("composite", "general")


def measure_latency_ms(tee: Tee, design: Design, photo: np.ndarray) -> float:
    """The minimum of four video frames: the first includes detection, and other processes add noise."""
    stream = tee.stream(design)
    return min(measure_milliseconds(stream, photo) for _ in range(4))


@dataclass
class Scores:
    means: dict[str, dict[str, float]] = field(default_factory=dict)  # by model, then by metric
    rows: list[list[np.ndarray]] = field(default_factory=list)  # photo, each model, truth; then zoomed

    def list_flat_baselines(self) -> dict[str, float]:
        """Their metrics, with prefixes. Flat ink is its own baked texture, so that is the plain composite."""
        names = {name: name for name in BASELINES} | {"baked": "composite"}
        return {
            f"{prefix}_{metric}": value
            for prefix, name in names.items()
            for metric, value in self.means[name].items()
        }

    def make_sheet(self) -> np.ndarray:
        return make_contact_sheet(["photo", *self.means, "truth"], self.rows)


def load_designs(workspace: Workspace, key: str, tee: Tee, versions: dict[str, Path]) -> dict[str, Design]:
    """The BASELINES, then the `versions`, which are export directories."""
    entry = Catalog.from_workspace(workspace).designs[key]
    general = tee.design(workspace.get_image_path(ModelKind.DESIGN, entry.design))
    return dict(zip(BASELINES, (replace(general, finisher=None), general), strict=True)) | {
        name: Design.from_version(path, general.texture.aspect, general.finisher)
        for name, path in versions.items()
    }


def score_designs(workspace: Workspace, key: str, versions: dict[str, Path]) -> Scores:
    """`versions` are export directories. The baselines are the plain composite and general finisher.

    All start from the true crop, so the scores compare these models independently of the locator.
    """
    entry, scores, pair_scores = Catalog.from_workspace(workspace).designs[key], Scores(), defaultdict(list)
    directory = workspace.get_champion_directory(ModelKind.PRINT, entry.print)
    tee, compute_metrics = Tee(directory), ImageQualityMetrics()
    designs = load_designs(workspace, key, tee, versions)
    for pair in read_pairs(workspace.get_pair_directory(key)):
        coarse_surface = tee.tracker.fit_crop(pair.photo, pair.crop)
        surfaces = [tee.tracker.refine_for_still_image(pair.photo, coarse_surface)] if coarse_surface else []
        images = [tee.draw_design(pair.photo, design, surfaces) for design in designs.values()]
        for name, score in zip(designs, compute_metrics(images, pair.truth, pair.print_mask), strict=True):
            pair_scores[name].append(
                score | {"latency_ms": measure_latency_ms(tee, designs[name], pair.photo)}
            )
        if len(scores.rows) < 2 * SHEET_SCENES:
            row, zoom_center = [pair.photo, *images, pair.truth], pair.crop.matrix[:2] @ [0.8, 0.55, 1]
            scores.rows += [row, [zoom_image(image, zoom_center) for image in row]]
    for name, rows in pair_scores.items():
        model_path = find_trained_model(versions.get(name, directory)) if name != "composite" else None
        scores.means[name] = {metric: float(np.mean([row[metric] for row in rows])) for metric in rows[0]}
        scores.means[name]["size_mb"] = model_path.stat().st_size / 1e6 if model_path else 0
    return scores
