"""Scores a design's models on photos that are synthesized from held-out scenes, without Cycles."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from livetee.datasets.generator_samples import record_photo_pair
from livetee.evaluation.design import SHEET_SCENES, Scores, load_designs, measure_latency_ms
from livetee.evaluation.image_metrics import score_rows
from livetee.evaluation.tracking import TrackingTestCase, generate_tracking_cases, summarize_scores
from livetee.geometry.texture import Texture
from livetee.model_kinds import ModelKind
from livetee.runtime.design import Design
from livetee.synth.pairs import read_pairs
from livetee.synth.scenes import list_scene_files
from livetee.tee import Tee
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params

CASES_PER_PAIR = {"valid": 3, "test": 1}  # for each of the preset's test pairs


@dataclass(frozen=True)
class DesignValidation:
    workspace: Workspace
    key: str
    tee: Tee  # of the design's print

    @classmethod
    def from_workspace(cls, workspace: Workspace, key: str) -> Self:
        entry = Catalog.from_workspace(workspace).designs[key]
        return cls(workspace, key, Tee(workspace.get_champion_directory(ModelKind.PRINT, entry.print)))

    def _generate_cases(
        self, design: Texture, split: str
    ) -> Iterator[tuple[TrackingTestCase, np.ndarray, np.ndarray]]:
        """Yields each view, its photo, and the ground truth with `design`."""
        params = Params.from_workspace(self.workspace)
        preset = Catalog.from_workspace(self.workspace).designs[self.key].preset
        scenes = list_scene_files(self.workspace.get_scene_directory(preset), split)
        count, rng = (
            CASES_PER_PAIR[split] * params.get_preset(preset).pairs.count,
            np.random.default_rng([params.seed, 7]),
        )
        scenes = [scenes[index * len(scenes) // count] for index in range(count)]
        for view in generate_tracking_cases(scenes, self.tee.tracker.texture, params.seed):
            source, target = (
                view.capture.expose_texture(view.layers, texture, view.extent)
                for texture in (self.tee.tracker.texture, design)
            )
            if view.print_mask.any():
                mask = view.layers.compute_print_mask(view.extent)
                yield view, *record_photo_pair(view.capture, source, target, mask, rng)

    def _draw_cases(
        self, designs: dict[str, Design], split: str
    ) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
        """Yields the photo, each design's image and the ground truth, and the print's mask."""
        tracker = self.tee.tracker
        for view, photo, ground_truth in self._generate_cases(next(iter(designs.values())).texture, split):
            coarse_surface = tracker.fit_crop(photo, view.layers.fit_crop())
            surfaces = [tracker.refine_for_still_image(photo, coarse_surface)] if coarse_surface else []
            images = [self.tee.draw_design(photo, design, surfaces) for design in designs.values()]
            yield [photo, *images, ground_truth], view.print_mask

    def score_cases(self, designs: dict[str, Design]) -> dict[str, list[dict[str, float]]]:
        """The image metrics of each validation case, by design. All `designs` must have the same image."""
        return score_rows(list(designs), self._draw_cases(designs, "valid"))

    def score_test_scenes(self, versions: dict[str, Path]) -> Scores:
        """Like `score_designs`, for a design that has no pairs."""
        designs = load_designs(self.workspace, self.key, self.tee, versions)
        cases = list(self._draw_cases(designs, "test"))
        scores = Scores(rows=[row for row, _ in cases[:SHEET_SCENES]])
        for name, rows in score_rows(list(designs), cases).items():
            latency_ms = measure_latency_ms(self.tee, designs[name], scores.rows[0][0])
            scores.means[name] = summarize_scores(rows) | {"latency_ms": latency_ms}
        return scores

    def measure_latencies_ms(self, designs: list[Design]) -> list[float]:
        """The designs alternate, so that a change in the machine's load affects them alike."""
        photos = [pair.photo for pair in read_pairs(self.workspace.get_pair_directory(self.key))]
        latencies = [[measure_latency_ms(self.tee, design, photo) for design in designs] for photo in photos]
        return np.median(latencies, axis=0).tolist()
