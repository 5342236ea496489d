"""Reads a print's drift reference, after running its stage if that is stale."""

import json
import sys

from livetee.errors import LiveteeError
from livetee.monitoring.feature_log import DriftFeatures
from livetee.workspace.catalog import Catalog
from livetee.workspace.dvc_adapter import is_stage_stale, read_stage_graph
from livetee.workspace.layout import Workspace
from livetee.workspace.lock import lock_workspace
from livetee.workspace.stage_code import update_code_file

STAGE_NAME = "measure_drift_reference"
BASE_PRINT_TARGET = "unpack_base"  # it writes to champions/, so no other target implies it


def _list_reference_keys(workspace: Workspace, print_name: str) -> list[str]:
    """The base print has one for each preset in use."""
    return [
        key
        for key, entry in Catalog.from_workspace(workspace).drift_references.items()
        if entry.print == print_name and workspace.get_scene_directory(entry.preset).is_dir()
    ]


def _is_reference_stale(workspace: Workspace, print_name: str) -> bool:
    keys = _list_reference_keys(workspace, print_name)
    return any(is_stage_stale(workspace.root, f"{STAGE_NAME}@{key}") for key in keys)


def update_drift_reference(workspace: Workspace, print_name: str) -> None:
    """The caller must hold the workspace's lock."""
    from livetee.orchestration.environment import enter_environment
    from livetee.orchestration.stage_execution import update_stage

    enter_environment(workspace)
    graph = read_stage_graph(workspace.root, ())
    update_stage(workspace.root, graph.get_stage(BASE_PRINT_TARGET))
    for key in _list_reference_keys(workspace, print_name):
        if is_stage_stale(workspace.root, f"{STAGE_NAME}@{key}"):
            print(f"  measuring the drift reference of {key}", file=sys.stderr)
            update_stage(workspace.root, graph.get_stage(f"{STAGE_NAME}@{key}"))


def load_drift_reference(workspace: Workspace, print_name: str) -> list[DriftFeatures]:
    """The features of the print in its training scenes. Takes the workspace's lock only if they are stale."""
    update_code_file(workspace)
    if _is_reference_stale(workspace, print_name):
        with lock_workspace(workspace):
            update_drift_reference(workspace, print_name)
    return read_drift_reference(workspace, print_name)


def read_drift_reference(workspace: Workspace, print_name: str) -> list[DriftFeatures]:
    if not (keys := _list_reference_keys(workspace, print_name)):
        raise LiveteeError(
            "this workspace has no training scenes to compare with; onboard a flat design first"
        )
    rows = [row for key in keys for row in json.loads(workspace.get_drift_reference_path(key).read_text())]
    if not rows:
        raise LiveteeError(
            f"the print {print_name!r} is not detected in its training scenes; retrain its models"
        )
    return [DriftFeatures(**row) for row in rows]
