"""The snapshot from which a version can be rebuilt: a workspace with only that version's entry."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from livetee.model_kinds import get_final_target
from livetee.registry.client import open_registry
from livetee.registry.provenance import write_source_archive
from livetee.synth.blender_environment import CONSTRAINTS_FILE
from livetee.utils.atomic_write import write_atomically
from livetee.utils.hashing import compute_digest
from livetee.utils.yaml_io import read_yaml
from livetee.workspace.catalog import Catalog
from livetee.workspace.dvc_adapter import read_stage_graph
from livetee.workspace.dvc_lock_file import read_entries
from livetee.workspace.layout import LOCK_FILE, MARKER, Workspace

SOURCE_FORMAT = 1
SOURCE_ARCHIVE = "code.zip"


def read_data_hashes(lock_file: Path) -> dict[str, str]:
    """DVC's hash of each output, by path."""
    stages = read_yaml(lock_file)["stages"].values()
    return {out["path"]: out["md5"] for stage in stages for out in stage.get("outs", ())}


def get_pin_path(workspace: Workspace, lock_file: Path) -> Path:
    """Of the copy of a snapshot's `lock_file` that protects its data, for the current store."""
    name = f"{compute_digest(lock_file)[:16]}.lock"
    return workspace.pinned_locks_directory / open_registry(workspace).store_id / name


def _write_catalog(workspace: Workspace, kind: str, key: str, snapshot: Workspace) -> None:
    catalog = Catalog.from_workspace(workspace)
    filtered = Catalog(
        shipped=catalog.shipped, shipped_tracker=catalog.shipped_tracker, scene_sets=[], prints={}, designs={}
    )
    filtered.add_entry(kind, key, catalog.get_entries(kind)[key])
    filtered.write_file(snapshot)


def _write_lock_file(workspace: Workspace, kind: str, key: str, path: Path) -> None:
    """Keeps the stages that produce the model's data, and pins their outputs against `livetee clean`.

    The .dvc file of a tracked input, such as footage, counts as a stage and is copied beside `path`.
    """
    stages = read_stage_graph(workspace.root, [key]).plan_stages(get_final_target(kind, key))[:-1]
    data_targets = [stage.target for stage in stages if not stage.writes_below("models", kind, key)]
    lock: dict[str, Any] = {"schema": "2.0", "stages": read_entries(workspace.root, data_targets)}
    for dvc_file in sorted({f"{source.as_posix()}.dvc" for stage in stages for source in stage.inputs}):
        if (workspace.root / dvc_file).is_file():
            (output,) = read_yaml(workspace.root / dvc_file)["outs"]
            outputs = [output | {"path": dvc_file.removesuffix(".dvc")}]
            lock["stages"][dvc_file] = {"cmd": "dvc add", "outs": outputs}
            (path.parent / dvc_file).parent.mkdir(exist_ok=True)
            shutil.copyfile(workspace.root / dvc_file, path.parent / dvc_file)
    YAML().dump(lock, path)
    with write_atomically(get_pin_path(workspace, path)) as pin:
        shutil.copyfile(path, pin)


def _write_package_lists(directory: Path) -> None:
    shutil.copyfile(CONSTRAINTS_FILE, directory / "packages-blender.txt")
    packages = {f"{package.name}=={package.version}\n" for package in distributions()}
    (directory / "packages.txt").write_text("".join(sorted(packages, key=str.lower)))


@contextmanager
def create_snapshot(workspace: Workspace, kind: str, key: str) -> Iterator[Path]:
    """Yields a temporary directory. It omits the image and the print's models, which the version has."""
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        for name in (MARKER, "params.yaml", "dvc.yaml"):
            shutil.copyfile(workspace.root / name, directory / name)
        _write_catalog(workspace, kind, key, Workspace(directory))
        _write_lock_file(workspace, kind, key, directory / LOCK_FILE)
        write_source_archive(directory / SOURCE_ARCHIVE)
        _write_package_lists(directory)
        yield directory
