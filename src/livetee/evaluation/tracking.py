"""Scores detection and tracking on synthetic photos at any rotation and size, with no box given."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from livetee.datasets.tracking_samples import sample_view
from livetee.geometry.surface import Surface
from livetee.geometry.texture import Texture
from livetee.synth.augmentation import sample_log_uniform
from livetee.synth.camera_model import CaptureParameters
from livetee.synth.layers import Layers
from livetee.synth.procedural_textures import generate_artwork
from livetee.synth.scenes import Scene

SIZE = 512


@dataclass(frozen=True)
class TrackingTestCase:
    photo: np.ndarray
    negative_image: np.ndarray  # the same scene with other artwork instead of the print
    layers: Layers
    capture: CaptureParameters
    extent: np.ndarray

    @property
    def print_mask(self) -> np.ndarray:
        return self.layers.compute_print_mask(self.extent) > 0.5


def generate_tracking_cases(
    scenes: Iterable[Path],
    print_texture: Texture,
    seed: int,
    max_blur: float = 1,
    cloth_color: np.ndarray | None = None,
) -> Iterator[TrackingTestCase]:
    """`cloth_color` is sRGB from 0 to 1; by default it is random."""
    rng = np.random.default_rng([seed, 4])
    for path in scenes:
        side = sample_log_uniform(rng, 110, 330)
        layers = sample_view(
            Layers.from_scene(Scene.read_npz(path)), rng, print_texture.aspect, side, SIZE, (SIZE - side) / 3
        )
        capture, extent = CaptureParameters.sample_random(rng, max_blur), print_texture.compute_extent(side)
        capture = capture if cloth_color is None else replace(capture, cloth=cloth_color)
        photo, negative_image = (
            capture.add_sensor_noise(capture.expose_texture(layers, texture, extent), rng)
            for texture in (print_texture, Texture(generate_artwork(rng)))
        )
        yield TrackingTestCase(photo, negative_image, layers, capture, extent)


def score_surface(surfaces: list[Surface], uv: np.ndarray, print_mask: np.ndarray) -> dict[str, float]:
    """Score the best surface against the true uv and mask. A missed print gets the worst scores."""
    if not (surfaces and print_mask.any()):
        return {"found": 0, "uv_error_percent": 100, "within_half_percent": 0, "mask_iou": 0}
    error, mask = np.linalg.norm(surfaces[0].uv - uv, axis=-1)[print_mask], surfaces[0].mask > 0.5
    return {
        "found": 1,
        "uv_error_percent": 100 * float(np.median(error)),
        "within_half_percent": float(np.mean(error < 0.005)),
        "mask_iou": float((mask & print_mask).sum() / (mask | print_mask).sum()),
    }


def summarize_scores(scores: list[dict[str, float]]) -> dict[str, float]:
    """The mean of each metric, except the median for the UV error."""
    columns = {name: [score[name] for score in scores] for name in scores[0]}
    return {
        name: float(np.median(values) if name == "uv_error_percent" else np.mean(values))
        for name, values in columns.items()
    }


def score_tracking(
    track: Callable[[np.ndarray], list[Surface]], cases: Iterable[TrackingTestCase]
) -> dict[str, float]:
    return summarize_scores(
        [
            score_surface(track(case.photo), case.layers.uv, case.print_mask)
            | {"found_in_other_artwork": bool(track(case.negative_image))}
            for case in cases
        ]
    )
