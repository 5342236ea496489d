"""Compares candidates for the base print, each with the same short training from scratch.

python benchmarks/base_print.py SCENES    such as data/scenes/full
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

from livetee.datasets.loader import DataModule
from livetee.datasets.tracking_samples import LocatorSamples, TrackerSamples
from livetee.evaluation.tracking import generate_tracking_cases, score_surface, summarize_scores
from livetee.geometry.texture import Texture
from livetee.media.image_io import write_photo
from livetee.models.networks import Locator, Tracker
from livetee.models.onnx_export import export_network
from livetee.prints.base_print import Style, draw_base_print
from livetee.runtime.dedicated_tracker import DedicatedTracker
from livetee.synth.scenes import list_scene_files
from livetee.training.losses import compute_locator_loss, compute_tracker_loss
from livetee.training.trainer import fit_model
from livetee.workspace.training_config import TrainingConfig

CANDIDATES = {
    "8 tiles": Style(8, regions=True, lighten=0),
    "12 tiles": Style(12, regions=True, lighten=0),
    "12 tiles, scattered inks": Style(12, regions=False, lighten=0),
    "12 tiles, pastel": Style(12, regions=True, lighten=0.35),
    "12 tiles, dark": Style(12, regions=True, lighten=-0.6),
}


def train_tracker(image: np.ndarray, scenes: Path, directory: Path) -> DedicatedTracker:
    write_photo(directory / "print.png", image)
    for network, sample_class, loss, steps in (
        (Locator, LocatorSamples, compute_locator_loss, 300),
        (Tracker, TrackerSamples, compute_tracker_loss, 500),
    ):
        torch.manual_seed(0)
        model, name = network(), network.__name__.lower()
        config = TrainingConfig(steps=steps, rate=0.01)
        fit_model(model, loss, DataModule(sample_class(Texture(image)), scenes, 0, config), config, name)
        export_network(model.cpu(), directory / f"{name}.onnx")
    return DedicatedTracker(directory)


def score_tracker(tracker: DedicatedTracker, scenes: Path, max_blur: float) -> dict[str, float]:
    scores, shade_errors = [], []
    for case in generate_tracking_cases(
        list_scene_files(scenes, "valid"), tracker.texture, seed=0, max_blur=max_blur
    ):
        surfaces = tracker.search_frame(case.photo)
        scores.append(score_surface(surfaces, case.layers.uv, case.print_mask))
        for surface in surfaces[:1]:
            true_shade = case.capture.compute_light_map(case.layers, case.layers.side_length)[..., :3]
            shade_errors.append(255 * np.abs(surface.shade - true_shade)[case.print_mask].mean())
    return summarize_scores(scores) | {"shade_error_levels": float(np.mean(shade_errors))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    scenes = parser.parse_args().scenes
    for name, style in CANDIDATES.items():
        with tempfile.TemporaryDirectory() as directory:
            tracker = train_tracker(draw_base_print(style=style), scenes, Path(directory))
        for condition, max_blur in (("sharp", 0.5), ("blurred", 4)):
            metrics = ", ".join(
                f"{key} {value:.3f}" for key, value in score_tracker(tracker, scenes, max_blur).items()
            )
            print(f"{name}, {condition}: {metrics}", flush=True)


if __name__ == "__main__":
    main()
