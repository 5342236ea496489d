"""Pushes and cleans DVC's cache, taking into account the data of every registered version."""

import shutil
import tempfile
from pathlib import Path

from livetee.registry.client import SNAPSHOT_DIRECTORY, open_registry
from livetee.registry.snapshot import get_pin_path, read_data_hashes
from livetee.workspace.dvc_adapter import collect_garbage, push_objects
from livetee.workspace.layout import LOCK_FILE, Workspace

OUTPUT_DIRECTORIES = ("champions", "data", "designs", "listings", "models", "prints", "reports")


def update_pins(workspace: Workspace) -> set[str]:
    """Deletes the pins of versions that the store no longer has. Returns its versions' data hashes."""
    registry, hashes, used_pins = open_registry(workspace), set[str](), set[Path]()
    for version in registry.list_versions():
        if version["rebuildable"]:
            with tempfile.TemporaryDirectory() as directory:
                lock_file = registry.download_artifact(
                    version["name"], version["version"], Path(directory), f"{SNAPSHOT_DIRECTORY}/{LOCK_FILE}"
                )
                hashes.update(read_data_hashes(lock_file).values())
                used_pins.add(pin := get_pin_path(workspace, lock_file))
            if (unassigned_pin := workspace.pinned_locks_directory / pin.name).exists():  # from format 3
                pin.parent.mkdir(exist_ok=True)
                unassigned_pin.replace(pin)
    for pin in set(workspace.pinned_locks_directory.glob(f"{registry.store_id}/*.lock")) - used_pins:
        pin.unlink()
    return hashes


def _list_pinned_paths(workspace: Workspace) -> dict[str, str]:
    """By hash, the data of the versions that this workspace registered in any store."""
    return {
        value: path
        for lock_file in workspace.pinned_locks_directory.rglob("*.lock")
        for path, value in read_data_hashes(lock_file).items()
    }


def push_data(workspace: Workspace) -> int:
    """Pushes the current data and that of every version, and verifies the remote. Returns the file count."""
    version_hashes = update_pins(workspace)  # those of another workspace may be on another remote
    return push_objects(workspace.root, _list_pinned_paths(workspace), version_hashes)


def _measure_stored_bytes(workspace: Workspace) -> int:
    directories = (
        workspace.root / ".dvc",
        workspace.staging_directory,
        workspace.state_directory / "artifacts",
    )
    return sum(file.lstat().st_size for directory in directories for file in directory.rglob("*"))


def clean_cache(workspace: Workspace) -> int:
    """Keeps what the workspace, any git commit or any version refers to. Returns the bytes freed."""
    root, version_hashes = workspace.root, update_pins(workspace)
    initial_bytes = _measure_stored_bytes(workspace)
    collect_garbage(root, version_hashes | _list_pinned_paths(workspace).keys())
    open_registry(workspace).delete_unregistered_files()
    temporary_directories = [
        *root.glob(".writing-*"),
        *(path for name in OUTPUT_DIRECTORIES for path in root.glob(f"{name}/**/.writing-*")),
    ]
    for directory in (workspace.staging_directory, *temporary_directories):
        shutil.rmtree(directory, ignore_errors=True)
    return initial_bytes - _measure_stored_bytes(workspace)
