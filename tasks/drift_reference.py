"""Measures the drift features of a print in photos that are synthesized from its training scenes."""

import json

from livetee.evaluation.tracking import generate_tracking_cases
from livetee.model_kinds import ModelKind
from livetee.monitoring.footage_features import measure_frame
from livetee.synth.scenes import list_scene_files
from livetee.tee import Tee
from livetee.utils.atomic_write import write_atomically
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params

MAX_PHOTO_COUNT, MAX_PHOTOS_PER_SCENE = 160, 4
MAX_SLOW_PHOTO_COUNT = 48  # for the template networks, whose search takes several times as long


def measure_drift_reference(workspace: Workspace, key: str) -> None:
    entry = Catalog.from_workspace(workspace).drift_references[key]
    tee = Tee(workspace.get_champion_directory(ModelKind.PRINT, entry.print))
    scenes = list_scene_files(workspace.get_scene_directory(entry.preset), "train")
    max_count = MAX_SLOW_PHOTO_COUNT if tee.tracker.is_search_slow else MAX_PHOTO_COUNT
    photo_count = min(max_count, MAX_PHOTOS_PER_SCENE * len(scenes))
    sampled_scenes = [scenes[index * len(scenes) // photo_count] for index in range(photo_count)]
    cases = generate_tracking_cases(
        sampled_scenes, tee.tracker.texture, Params.from_workspace(workspace).seed
    )
    rows = [features._asdict() for case in cases for features in measure_frame(tee, case.photo)]
    with write_atomically(workspace.get_drift_reference_path(key)) as temporary_path:
        temporary_path.write_text(json.dumps(rows, default=float))
