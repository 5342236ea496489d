"""Retrains a registered version from its snapshot, and measures the difference."""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from prefect import flow
from safetensors.numpy import load_file

from livetee.errors import LiveteeError
from livetee.flows.training import train_model
from livetee.model_kinds import ModelKind, get_final_target, parse_model_name
from livetee.orchestration.stage_task import StageRunner
from livetee.registry import flavor
from livetee.registry.client import SNAPSHOT_DIRECTORY, Registry, open_registry
from livetee.registry.provenance import list_changed_sources
from livetee.registry.snapshot import SOURCE_ARCHIVE, read_data_hashes
from livetee.workspace.catalog import Catalog
from livetee.workspace.dvc_adapter import read_stage_graph, restore_tracked_directory, share_cache
from livetee.workspace.layout import LOCK_FILE, Workspace
from livetee.workspace.migrations import adopt_recorded_outputs, migrate_workspace
from livetee.workspace.scaffold import create_workspace


@dataclass(frozen=True)
class RebuildReport:
    changed_source_files: list[str]
    changed_data_paths: list[str]
    max_weight_difference: float
    metrics: dict[str, dict[str, float]]  # under "registered" and "rebuilt"


def _restore_snapshot(registry: Registry, name: str, version: int, replica: Workspace) -> Path:
    """Fills the empty directory `replica`. Returns the directory of the version's exported files."""
    kind, key = parse_model_name(name)
    create_workspace(replica.root)
    snapshot = registry.download_artifact(name, version, replica.state_directory, SNAPSHOT_DIRECTORY)
    shutil.copytree(snapshot, replica.root, dirs_exist_ok=True)
    model = registry.download_artifact(name, version, replica.state_directory, "model")
    catalog = Catalog.from_workspace(migrate_workspace(replica))
    adopt_recorded_outputs(replica)  # the stored data is used even if the code that renders it has changed
    if kind == ModelKind.DESIGN:
        print_directory = replica.get_champion_directory(ModelKind.PRINT, catalog.designs[key].print)
        shutil.copytree(model / flavor.PRINT_DIRECTORY, print_directory)
    for image in model.glob(f"{flavor.EXPORT_DIRECTORY}/*.png"):
        shutil.copyfile(image, replica.get_image_path(kind, catalog.get_image_name(kind, key)))
    return model / flavor.EXPORT_DIRECTORY


def _read_tensors(directory: Path) -> dict[str, np.ndarray]:
    if (directory / "detail.onnx").is_file():  # the template networks are stored as ONNX only
        return {
            f"{file.stem}.{tensor.name}": numpy_helper.to_array(tensor)
            for file in directory.glob("*.onnx")
            for tensor in onnx.load(file).graph.initializer
        }
    files = directory.glob("*.safetensors")
    return {f"{file.stem}.{name}": tensor for file in files for name, tensor in load_file(file).items()}


def _compute_weight_difference(expected_directory: Path, actual_directory: Path) -> float:
    """The maximum absolute difference, or infinity if the tensors' names or shapes differ."""
    expected, actual = _read_tensors(expected_directory), _read_tensors(actual_directory)
    if expected.keys() != actual.keys() or any(expected[name].shape != actual[name].shape for name in actual):
        return np.inf
    return max(
        (float(np.abs(expected[name].astype(float) - actual[name]).max()) for name in actual), default=0
    )


@flow(name="rebuild", flow_run_name="{name} v{version}")
def rebuild_flow(root: Path, name: str, version: int) -> RebuildReport:
    """Uses the installed code, in a temporary workspace that shares the DVC cache of `root`."""
    workspace, (kind, key) = Workspace(root), parse_model_name(name)
    registry = open_registry(workspace)
    details = registry.get_version(name, version)
    if not details["rebuildable"]:
        raise LiveteeError(f"{name} version {version} was registered without its source")
    with tempfile.TemporaryDirectory(dir=workspace.staging_directory) as directory:
        replica = Workspace(Path(directory))
        registered_directory = _restore_snapshot(registry, name, version, replica)
        registered_hashes = read_data_hashes(replica.root / LOCK_FILE)
        share_cache(root, replica.root, list(registered_hashes.values()))
        for path in registered_hashes:
            if (dvc_file := replica.root / f"{path}.dvc").is_file():
                restore_tracked_directory(replica.root, dvc_file)
        stages = read_stage_graph(replica.root).plan_stages(get_final_target(kind, key))
        train_model(replica, StageRunner(replica.root), kind, key, stages[:-1], force=True)

        model_directory, rebuilt_hashes = (
            replica.get_model_directory(kind, key),
            read_data_hashes(replica.root / LOCK_FILE),
        )
        rebuilt_metrics = json.loads((model_directory / "metrics.json").read_text())
        return RebuildReport(
            list_changed_sources(replica.root / SOURCE_ARCHIVE),
            [path for path, value in registered_hashes.items() if rebuilt_hashes.get(path, value) != value],
            _compute_weight_difference(registered_directory, model_directory / "export"),
            {"registered": details["metrics"], "rebuilt": rebuilt_metrics},
        )
