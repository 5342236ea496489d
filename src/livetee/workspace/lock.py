"""The lock that serializes runs in a workspace. The operating system releases it if its holder is killed."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from livetee.errors import LiveteeError
from livetee.workspace.layout import Workspace

MIN_FREE_BYTES = 200e6  # with less, SQLite and DVC fail with errors that do not name the cause


def _get_lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.state_directory / "flow.lock")


def is_locked(workspace: Workspace) -> bool:
    try:
        with _get_lock(workspace).acquire(0):
            return False
    except Timeout:
        return True


def check_free_space(workspace: Workspace) -> None:
    if (free_bytes := shutil.disk_usage(workspace.root).free) < MIN_FREE_BYTES:
        raise LiveteeError(
            f"the disk that holds {workspace.root} is full: {free_bytes / 1e6:.0f} MB free, and the minimum "
            f"is {MIN_FREE_BYTES / 1e6:.0f} MB; free some space and run this again to resume"
        ) from None


@contextmanager
def lock_workspace(workspace: Workspace, needs_free_space: bool = True) -> Iterator[None]:
    if is_locked(workspace):
        print("waiting for another run in this workspace", file=sys.stderr)
    with _get_lock(workspace):
        if needs_free_space:
            check_free_space(workspace)
        if (run_marker := workspace.state_directory / "unended").exists():  # the last run was killed
            from livetee.workspace.dvc_adapter import remove_stale_locks

            remove_stale_locks(workspace.root)
        run_marker.touch()
        try:
            yield
        except Exception:
            check_free_space(workspace)
            raise
        finally:
            run_marker.unlink()
