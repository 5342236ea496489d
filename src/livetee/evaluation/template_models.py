"""Scores template networks on held-out photos and footage, through the code that serves them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from livetee.datasets.asset_bank import draw_clipart
from livetee.datasets.generator_samples import record_photo_pair
from livetee.datasets.print_artwork import PrintArtwork
from livetee.errors import LiveteeError
from livetee.evaluation.image_metrics import compute_psnr, get_scored_region
from livetee.evaluation.tracking import (
    TrackingTestCase,
    generate_tracking_cases,
    score_surface,
    summarize_scores,
)
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgb, read_rgba
from livetee.model_kinds import ModelKind
from livetee.runtime.template import create_templates
from livetee.runtime.template_correlation import compute_correlation
from livetee.runtime.template_tracker import TemplateTracker
from livetee.synth.procedural_textures import apply_elliptical_alpha, generate_artwork
from livetee.synth.scenes import list_scene_files
from livetee.tee import Tee
from livetee.workspace.catalog import Catalog
from livetee.workspace.footage import list_frame_files
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params

SHEET_ROW_COUNT = 6


@dataclass(frozen=True)
class RedrawingCase:
    print_pixels: np.ndarray  # RGBA, as a user gives it
    view: TrackingTestCase
    design: np.ndarray
    ground_truth: np.ndarray  # the photo with `design` in place of the print


@dataclass
class ModelScores:
    case_scores: list[dict[str, float]] = field(default_factory=list)
    footage_correlations: list[float] = field(default_factory=list)
    images: list[np.ndarray] = field(default_factory=list)  # of the first cases

    @property
    def psnr_values(self) -> list[float]:
        return [scores["psnr"] for scores in self.case_scores]

    def summarize_metrics(self) -> dict[str, float]:
        metrics = summarize_scores(self.case_scores)
        if self.footage_correlations:
            metrics["footage_correlation"] = float(np.mean(self.footage_correlations))
        return metrics


def _generate_random_prints(rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Trackable RGBA prints: panels, and transparent artwork."""
    while True:
        rgba = (
            draw_clipart(rng)
            if rng.random() < 0.5
            else cv2.cvtColor(generate_artwork(rng), cv2.COLOR_RGB2RGBA)
        )
        try:
            create_templates(rgba, "the print")
        except LiveteeError:
            continue
        yield rgba


def _create_case(scene: Path, print_pixels: np.ndarray, rng: np.random.Generator) -> RedrawingCase:
    artwork, design = PrintArtwork.from_pixels(print_pixels), generate_artwork(rng)
    seed = int(rng.integers(2**32))
    (view,) = generate_tracking_cases([scene], artwork.texture, seed, cloth_color=artwork.cloth_color)
    design = apply_elliptical_alpha(design, rng) if rng.random() < 0.5 else design
    source, target = [
        view.capture.expose_texture(view.layers, texture, view.extent)
        for texture in (artwork.texture, Texture(design, artwork.texture.aspect))
    ]
    mask = view.layers.compute_print_mask(view.extent)
    return RedrawingCase(
        print_pixels, view, design, record_photo_pair(view.capture, source, target, mask, rng)[1]
    )


def _load_models(directory: Path, print_pixels: np.ndarray) -> Tee:
    """`directory` holds template networks, or a print's own."""
    return Tee(
        TemplateTracker(print_pixels, directory) if (directory / "detail.onnx").is_file() else directory
    )


@dataclass(frozen=True)
class HeldOutSet:
    cases: Sequence[RedrawingCase]
    footage_files: Sequence[Path]

    @classmethod
    def from_workspace(cls, workspace: Workspace, kind: str, key: str, split: str) -> Self:
        """For a print, or for the tracker, whose every case has another print."""
        params, entry = (
            Params.from_workspace(workspace),
            Catalog.from_workspace(workspace).get_entries(kind)[key],
        )
        preset, rng = (
            params.get_preset(entry.preset),
            np.random.default_rng([params.seed, 6, split == "test"]),
        )
        prints: Iterator[np.ndarray]
        if kind == ModelKind.PRINT:
            count, prints = preset.tune.cases, cycle([read_rgba(workspace.get_image_path(kind, key))])
            footage_files = list_frame_files(workspace.root / entry.footage, split) if entry.footage else []
        else:
            count, prints, footage_files = preset.template_networks.cases, _generate_random_prints(rng), []
        scenes = list_scene_files(workspace.get_scene_directory(entry.preset), split)
        cases = [
            _create_case(scenes[index * len(scenes) // count], next(prints), rng) for index in range(count)
        ]
        return cls([case for case in cases if case.view.print_mask.any()], footage_files)

    def measure_false_find_rate(self, directory: Path) -> float:
        """The fraction of the cases' scenes, with other artwork on the shirt, in which the print is found."""
        finds = [
            bool(_load_models(directory, case.print_pixels).tracker.search_frame(case.view.negative_image))
            for case in self.cases
        ]
        return float(np.mean(finds))

    def score_models(self, directory: Path) -> ModelScores:
        """A missed print stays in the photo, and so gets a low PSNR."""
        scores = ModelScores()
        for case in self.cases:
            tee, view = _load_models(directory, case.print_pixels), case.view
            surfaces = tee.find_surfaces(view.photo)
            image = tee.draw_design(view.photo, tee.design(case.design), surfaces)
            row = score_surface(surfaces, view.layers.uv, view.print_mask)
            row["psnr"] = compute_psnr(image, case.ground_truth, get_scored_region(view.print_mask))
            scores.case_scores.append(row)
            scores.images += [image] * (len(scores.images) < SHEET_ROW_COUNT)
        for file in self.footage_files:
            pixels = self.cases[0].print_pixels
            templates = create_templates(pixels, "the print")
            correlations = [
                compute_correlation(surface, templates[surface.template_index])
                for surface in _load_models(directory, pixels).find_surfaces(read_rgb(file))
            ]
            scores.footage_correlations.append(max(correlations, default=0))
        return scores
