"""Scores mock-up methods and two paste baselines on held-out scenes and unseen artwork."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from livetee.datasets.mockup_samples import MockupTestCase, generate_mockup_cases
from livetee.errors import LiveteeError
from livetee.evaluation.contact_sheet import make_contact_sheet
from livetee.evaluation.image_metrics import ImageQualityMetrics, compute_detail_score
from livetee.runtime.mockup import Mockups
from livetee.synth.scenes import list_scene_files
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params

SHEET_ROWS = 8
MockupFunction = Callable[[np.ndarray, np.ndarray, tuple], np.ndarray]  # from a photo, a design and a box


def paste_design(photo: np.ndarray, design: np.ndarray, box: tuple, multiplied: bool = False) -> np.ndarray:
    """If `multiplied`, scales by the photo's luminance over its 90th percentile, which suits dark shirts."""
    (x, y, width, height), pasted = box, photo.copy()
    region = pasted[y : y + height, x : x + width]
    ink = cv2.resize(design, box[2:], interpolation=cv2.INTER_AREA)
    gray = cv2.cvtColor(region, cv2.COLOR_RGB2GRAY)[..., None] + 1.0
    region[:] = ink * np.minimum(gray / np.percentile(gray, 90), 1) if multiplied else ink
    return pasted


PASTES: dict[str, MockupFunction] = {
    "flat": paste_design,
    "multiplied": partial(paste_design, multiplied=True),
}


def load_mockup_function(directory: Path) -> MockupFunction:
    """The function stretches the design to the box, as a paste does. Without cloth, it returns the photo."""
    mockups = Mockups(directory)

    def render_mockup(photo: np.ndarray, design: np.ndarray, box: tuple) -> np.ndarray:
        with suppress(LiveteeError):
            filling = cv2.resize(design, (2 * box[2], 2 * box[3]), interpolation=cv2.INTER_CUBIC)
            return mockups.blank(photo, box).wearing(filling)
        return photo

    return render_mockup


def score_mockups(
    cases: Iterable[MockupTestCase], functions: dict[str, MockupFunction], every: int = 1
) -> tuple[dict[str, dict[str, float]], np.ndarray]:
    """Returns each function's metrics for all, light and dark shirts, and a sheet of one case in `every`."""
    compute_metrics, rows = ImageQualityMetrics(), []
    scores: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in functions}
    for index, case in enumerate(cases):
        images = [render_mockup(case.photo, case.design, case.box) for render_mockup in functions.values()]
        for name, image, score in zip(
            functions, images, compute_metrics(images, case.truth, case.printed), strict=True
        ):
            for metric, value in (
                score | {"detail": compute_detail_score(image, case.truth, case.printed)}
            ).items():
                scores[name][metric].append(value)
                scores[name][f"{metric}_{'dark' if case.dark else 'light'}"].append(value)
        if index % every == 0:
            rows.append([case.photo, *images, case.truth])
    if not rows:
        raise LiveteeError("no test scene shows enough cloth; raise `simulate.test` in params.yaml")
    means = {
        name: {metric: float(np.mean(values)) for metric, values in row.items()}
        for name, row in scores.items()
    }
    return means, make_contact_sheet(["photo (rendered)", *functions, "truth"], rows)


def score_on_test_scenes(
    workspace: Workspace, method: str, functions: dict[str, MockupFunction]
) -> tuple[dict, np.ndarray]:
    scenes = list_scene_files(
        workspace.get_scene_directory(Catalog.from_workspace(workspace).mockups[method].preset), "test"
    )
    every = len(scenes) // SHEET_ROWS | 1  # odd, so that both light and dark shirts are shown
    return score_mockups(
        generate_mockup_cases(scenes, Params.from_workspace(workspace).seed), functions, every
    )


def measure_validation_distances(
    workspace: Workspace, method: str, directories: dict[str, Path]
) -> dict[str, list[float]]:
    """The perceptual distance of each validation case, for the models in each of `directories`."""
    preset = Catalog.from_workspace(workspace).mockups[method].preset
    scenes = list_scene_files(workspace.get_scene_directory(preset), "valid")
    functions = [load_mockup_function(directory) for directory in directories.values()]
    compute_metrics, distances = ImageQualityMetrics(), {name: list[float]() for name in directories}
    for case in generate_mockup_cases(scenes, Params.from_workspace(workspace).seed):
        images = [render_mockup(case.photo, case.design, case.box) for render_mockup in functions]
        for name, score in zip(directories, compute_metrics(images, case.truth, case.printed), strict=True):
            distances[name].append(score["perceptual_distance"])
    return distances
