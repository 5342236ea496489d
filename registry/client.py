"""The MLflow store: the workspace's local one, or the one at MLFLOW_TRACKING_URI."""

import hashlib
import json
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, RunTag, ViewType

from livetee.errors import LiveteeError, redact_credentials, report_warning
from livetee.model_kinds import ModelKind, parse_model_name
from livetee.registry import flavor
from livetee.registry.connection import MissingResourceError, StoreConnection, translate_errors
from livetee.registry.local_store import create_database, relocate_artifacts
from livetee.registry.run_logging import RunRecord, log_record
from livetee.utils.hashing import compute_digest
from livetee.workspace.layout import Workspace
from livetee.workspace.names import NAME_PATTERN

CHAMPION_ALIAS = "champion"
NO_CHAMPION = 0  # in a champion history: the fallback serves
FORMAT = "1"
EXPERIMENTS = (*ModelKind, "locators", "nightly")
SNAPSHOT_DIRECTORY = "source"
EXPORT_ARTIFACT = f"model/{flavor.EXPORT_DIRECTORY}"


def append_champion(champion_history: list[int], version: int) -> list[int]:
    current = champion_history[-1] if champion_history else NO_CHAMPION
    return champion_history if current == version else [*champion_history, version]


@dataclass(frozen=True)
class Candidate:
    directory: Path  # the exported files
    print_directory: Path | None  # the models of a design's print
    record: RunRecord
    snapshot: Path | None = None  # a workspace that rebuilds them
    run_id: str | None = None  # of the run that training opened


def _is_livetee_model(name: str) -> bool:
    """A shared store also has other programs' models, with arbitrary names."""
    kind, key = parse_model_name(name)
    return bool(kind) and all(map(NAME_PATTERN.fullmatch, key.split("+")))


class Registry:
    def __init__(self, workspace: Workspace, uri: str) -> None:
        self._artifacts = None if uri.startswith("http") else workspace.state_directory / "artifacts"
        self._is_local, database = uri == workspace.mlflow_uri, workspace.state_directory / "mlflow.db"
        address = redact_credentials(uri).rstrip("/")
        self.store_id = "local" if self._is_local else hashlib.sha256(address.encode()).hexdigest()[:16]
        if self._is_local:
            with translate_errors(uri):
                create_database(database)
        self._client: Any = StoreConnection(uri, self._is_local)
        for experiment in self._client.search_experiments(ViewType.ALL):
            location = self._get_artifact_location(experiment.name)
            if self._is_local and location and location != experiment.artifact_location:
                relocate_artifacts(database, experiment.artifact_location, location)

    def _get_artifact_location(self, experiment: str) -> str | None:
        """The URI of the experiment's artifacts, or None where a server chooses it."""
        return (
            (self._artifacts / experiment).as_uri() if self._artifacts and experiment in EXPERIMENTS else None
        )

    def ensure_experiment(self, name: str) -> str:
        """Creates or restores the experiment if necessary, and returns its ID."""
        if not (experiment := self._client.get_experiment_by_name(name)):
            return str(self._client.create_experiment(name, self._get_artifact_location(name)))
        if experiment.lifecycle_stage == "deleted":  # MLflow keeps its name reserved
            self._client.restore_experiment(experiment.experiment_id)
            report_warning(f"restored the deleted MLflow experiment {name!r}, to log to it")
        return str(experiment.experiment_id)

    def _search_models(self) -> list[Any]:
        page = self._client.search_registered_models()
        models = list(page)
        while page.token:
            page = self._client.search_registered_models(page_token=page.token)
            models += page
        return [model for model in models if _is_livetee_model(model.name)]

    def _search_versions(self, name: str) -> list[Any]:
        """Those that livetee registered."""
        versions = self._client.search_model_versions(f"name = '{name}'")  # its names hold no quotes
        versions = [version for version in versions if version.run_id and "livetee_format" in version.tags]
        return sorted(versions, key=lambda version: int(version.version))

    def _find_run(self, run_id: str) -> Any:
        with suppress(MissingResourceError):
            return self._client.get_run(run_id) if run_id.isalnum() else None
        return None

    def _is_running(self, run_id: str) -> bool:
        run = self._find_run(run_id)
        return bool(run) and (run.info.status, run.info.lifecycle_stage) == ("RUNNING", "active")

    def start_run(self, record: RunRecord) -> str:
        experiment = self.ensure_experiment(record.experiment)
        return str(self._client.create_run(experiment, tags=record.tags, run_name=record.title).info.run_id)

    def update_run(self, run_id: str, record: RunRecord) -> None:
        self._client.log_batch(run_id, tags=[RunTag(*item) for item in record.tags.items()])
        log_record(self._client, run_id, record)

    def log_metrics(self, run_id: str, metrics: list[Metric]) -> None:
        self._client.log_batch(run_id, metrics)

    def end_run(self, run_id: str, status: str = "FINISHED", **tags: str) -> None:
        """Does nothing to a run that has ended or was deleted."""
        if self._is_running(run_id):
            for name, value in tags.items():
                self._client.set_tag(run_id, name, value)
            self._client.set_terminated(run_id, status)

    def log_run(self, record: RunRecord, run_id: str | None = None, **directories: Path) -> str:
        """Completes the open run `run_id`, or else a new one. Returns its ID."""
        run_id = run_id or self.start_run(record)
        self.update_run(run_id, record)
        for name, directory in directories.items():
            self._client.log_artifacts(run_id, str(directory), name)
        self._client.set_terminated(run_id)
        return run_id

    def log_file(self, run_path: str, file: Path, directory: str) -> None:
        """Adds `file` to the artifacts of the run at `run_path`, as `get_run_path` returns it."""
        self._client.log_artifact(run_path.rpartition("/")[2], str(file), directory)

    def register_version(self, name: str, candidate: Candidate) -> int:
        """Returns the version number, which is the existing one if the same files were registered before."""
        record = candidate.record
        run_id = candidate.run_id if candidate.run_id and self._is_running(candidate.run_id) else None
        identity = {"fingerprint": compute_digest(candidate.directory), "recipe": record.params["recipe"]}
        for version in self._search_versions(name):
            if identity.items() <= version.tags.items() and self._find_run(version.run_id):
                if run_id:
                    self.log_run(replace(record, tags={"same_as_version": str(version.version)}), run_id)
                return int(version.version)
        attempt = "/".join([name, *identity.values()])
        for interrupted_run in self._client.search_runs(
            [self.ensure_experiment(record.experiment)], f"tags.attempt = '{attempt}'"
        ):
            if interrupted_run.info.run_id != run_id:
                self.end_run(interrupted_run.info.run_id, "KILLED")
        with tempfile.TemporaryDirectory() as directory:
            flavor.save_model(Path(directory), candidate.directory, candidate.print_directory)
            snapshot_artifact = {SNAPSHOT_DIRECTORY: candidate.snapshot} if candidate.snapshot else {}
            tags = record.tags | {"attempt": attempt, "trained_in_this_run": str(bool(run_id)).lower()}
            run_id = self.log_run(
                replace(record, tags=tags), run_id, model=Path(directory), **snapshot_artifact
            )
        if name not in self.list_model_names():
            self._client.create_registered_model(name)
        tags = identity | {"livetee_format": FORMAT}
        return int(self._client.create_model_version(name, f"runs:/{run_id}/model", run_id, tags).version)

    def delete_model(self, name: str) -> None:
        """With all its versions. Their runs stay."""
        with suppress(MissingResourceError):
            self._client.delete_registered_model(name)

    def delete_unregistered_files(self) -> None:
        """In the local store: the model and the snapshot of each run that no version refers to any more."""
        if self._is_local and self._artifacts:
            for directory in self._artifacts.glob("*/*/artifacts/model"):
                run = self._find_run(run_id := directory.parent.parent.name)
                if run and "attempt" in run.data.tags and not self.has_run(run_id):
                    for name in ("model", SNAPSHOT_DIRECTORY):
                        shutil.rmtree(directory.with_name(name), ignore_errors=True)

    def list_model_names(self) -> list[str]:
        return [model.name for model in self._search_models()]

    def list_champions(self) -> dict[str, int | None]:
        """The version that each model's alias names."""
        return {
            model.name: int(model.aliases.get(CHAMPION_ALIAS, NO_CHAMPION)) or None
            for model in self._search_models()
        }

    def get_champion_history(self, name: str) -> list[int]:
        """The versions that have served, the current one last."""
        model = self._client.get_registered_model(name)
        champion_history = json.loads(model.tags.get("champions", "[]"))
        current = int(model.aliases.get(CHAMPION_ALIAS, NO_CHAMPION))
        existing = {NO_CHAMPION, *(int(version.version) for version in self._search_versions(name))}
        champion_history = reduce(
            append_champion, filter(existing.__contains__, champion_history), list[int]()
        )
        return append_champion(champion_history, current)  # the alias may have been moved in MLflow's UI

    def set_champion_history(self, name: str, champion_history: list[int]) -> None:
        if champion_history and champion_history[-1]:
            self._client.set_registered_model_alias(name, CHAMPION_ALIAS, str(champion_history[-1]))
        else:
            self._client.delete_registered_model_alias(name, CHAMPION_ALIAS)
        self._client.set_registered_model_tag(name, "champions", json.dumps(champion_history))

    def get_run_path(self, name: str, version: int) -> str:
        run = self._client.get_run(str(self._client.get_model_version(name, str(version)).run_id)).info
        return f"experiments/{run.experiment_id}/runs/{run.run_id}"

    def has_run(self, run_path: str) -> bool:
        """Whether `run_path`, from `get_run_path`, belongs to a version in this store."""
        run_id = run_path.rpartition("/")[2]
        return run_id.isalnum() and bool(self._client.search_model_versions(f"run_id = '{run_id}'"))

    def knows_run(self, run_path: str) -> bool:
        """Whether `run_path` is in this store, even if its version was deleted."""
        return bool(self._find_run(run_path.rpartition("/")[2]))

    def download_artifact(
        self, name: str, version: int, output_directory: Path, artifact_path: str = EXPORT_ARTIFACT
    ) -> Path:
        """Returns the local path. By default, downloads the exported files."""
        run_id = self._client.get_model_version(name, str(version)).run_id
        return Path(self._client.download_artifacts(str(run_id), artifact_path, str(output_directory)))

    def get_version(self, name: str, number: int) -> dict[str, Any]:
        """Returns an item of `list_versions`."""
        for version in self.list_versions(name):
            if version["version"] == number:
                return version
        raise LiveteeError(f"{name} has no version {number}; see `livetee models list`")

    def list_versions(self, name: str | None = None) -> list[dict[str, Any]]:
        """The versions of one model, or of all."""
        versions = []
        for model in self._search_models():
            for version in self._search_versions(model.name) if name in (None, model.name) else ():
                if not (run := self._find_run(version.run_id)):
                    continue
                run, number = run.data, int(version.version)
                versions.append(
                    {
                        "name": model.name,
                        "version": number,
                        "aliases": [
                            alias
                            for alias, alias_version in model.aliases.items()
                            if int(alias_version) == number
                        ],
                        "recipe": version.tags.get("recipe"),
                        "title": run.tags.get("title", version.tags.get("recipe")),
                        "run_id": version.run_id,
                        "metrics": run.metrics,
                        "rebuildable": "source_format" in run.tags,
                    }
                )
        return versions


_connect_registry = cache(Registry)


def open_registry(workspace: Workspace) -> Registry:
    """Returns this process's single connection to the workspace's store."""
    return _connect_registry(workspace, os.environ.get("MLFLOW_TRACKING_URI") or workspace.mlflow_uri)
