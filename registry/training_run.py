"""The MLflow run that is open from the start of a model's training until its registration."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from livetee.errors import LiveteeError, format_message_line
from livetee.model_kinds import get_model_name
from livetee.registry.client import open_registry
from livetee.registry.run_description import create_run_record
from livetee.registry.run_logging import create_loss_metrics
from livetee.utils.shutdown import call_on_shutdown, shutdown_event
from livetee.workspace.layout import Workspace


def _get_marker_directory(workspace: Workspace) -> Path:
    """Holds the ID of each open run, in a file that is named for its model."""
    return workspace.state_directory / "open-runs"


def get_open_run_id(workspace: Workspace, kind: str, key: str) -> str | None:
    marker = _get_marker_directory(workspace) / get_model_name(kind, key)
    return marker.read_text() if marker.exists() else None


def close_abandoned_runs(workspace: Workspace) -> None:
    """Those of a process that was killed. The caller must hold the workspace's lock."""
    for marker in _get_marker_directory(workspace).glob("*"):
        open_registry(workspace).end_run(marker.read_text(), "KILLED")
        marker.unlink()


def select_data_hashes(hashes: dict[str, str]) -> dict[str, str]:
    """Omits a model's own intermediate files."""
    return {path: value for path, value in hashes.items() if not path.startswith(("models/", "reports/"))}


class TrainingRun:
    def __init__(self, workspace: Workspace, kind: str, key: str) -> None:
        self._workspace, self._kind, self._key = workspace, kind, key
        self._marker = _get_marker_directory(workspace) / get_model_name(kind, key)
        self._run_id: str | None = None
        self._logged_points: set[tuple[str, int]] = set()

    def start_stage(self, input_hashes: dict[str, str]) -> None:
        """The first call opens the run."""
        registry, record = (
            open_registry(self._workspace),
            create_run_record(self._workspace, self._kind, self._key),
        )
        if self._run_id is None:
            self._run_id = registry.start_run(record)
            self._marker.parent.mkdir(exist_ok=True)
            self._marker.write_text(self._run_id)
        registry.update_run(self._run_id, replace(record, input_hashes=select_data_hashes(input_hashes)))

    def log_row(self, phase: str, row: dict[str, Any]) -> None:
        """Registration logs any point that the store does not accept now."""
        if self._run_id and (phase, row["step"]) not in self._logged_points:  # a retry repeats rows
            self._logged_points.add((phase, row["step"]))
            with suppress(LiveteeError):
                open_registry(self._workspace).log_metrics(self._run_id, create_loss_metrics(phase, row))

    def end(self, status: str, **tags: str) -> None:
        with suppress(LiveteeError, OSError):
            if self._run_id:
                open_registry(self._workspace).end_run(self._run_id, status, **tags)
                self._run_id = None
                self._marker.unlink()


@contextmanager
def open_training_run(workspace: Workspace, kind: str, key: str) -> Iterator[TrainingRun]:
    """No run is created unless a training stage starts in the block."""
    run = TrainingRun(workspace, kind, key)
    try:
        with call_on_shutdown(lambda: run.end("KILLED"), after_timeout=True):
            yield run
    except BaseException as error:
        if isinstance(error, Exception) and not shutdown_event.is_set():
            run.end("FAILED", error=format_message_line(error)[:1000])
        run.end("KILLED")
        raise
    run.end("FINISHED")
