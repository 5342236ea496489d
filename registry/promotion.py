"""The promotion gate: selects the version that serves, and installs it in champions/."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from livetee.errors import LiveteeError
from livetee.model_kinds import ModelKind, get_model_name
from livetee.registry.client import (
    EXPORT_ARTIFACT,
    NO_CHAMPION,
    Candidate,
    Registry,
    append_champion,
    open_registry,
)
from livetee.registry.print_files import copy_untuned_print, has_shipped_files
from livetee.registry.run_logging import RunRecord
from livetee.runtime.material import BASELINE_FILE, read_baseline_name, read_material_name
from livetee.utils.atomic_write import write_atomically
from livetee.utils.hashing import compute_digest
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.images import is_same_image
from livetee.workspace.layout import Method, Workspace


class Gate:
    """For one registered model: a design, a print, a mock-up method or the tracker."""

    def __init__(self, workspace: Workspace, kind: str, key: str) -> None:
        self._workspace = workspace
        self.name, self.kind, self.key = get_model_name(kind, key), kind, key
        self._directory = workspace.get_champion_directory(kind, key)
        self._lock = FileLock(workspace.state_directory / "gate.lock")
        self._has_fallback = kind != ModelKind.MOCKUP or key == Method.SURFACE
        self._image_path = workspace.get_image_path(kind, key.partition("+")[0])

    @property
    def registry(self) -> Registry:
        return open_registry(self._workspace)

    def read_result(self) -> PromotionResult:
        return PromotionResult.read_file(self._directory)

    def submit_candidate(self, candidate: Candidate, check: Callable[[Path | None], str | None]) -> None:
        """Registers `candidate`, and promotes it unless `check` returns a reason for rejection.

        `check` receives the champion's files, or None if none has the candidate's image and material. It is
        not called again for a version that passed, so that a rerun does not undo a manual rollback.
        """
        with self._lock, tempfile.TemporaryDirectory() as directory:
            result = self._import_external_champion(self.read_result(), candidate)
            version = self.registry.register_version(self.name, candidate)
            history = self.registry.get_champion_history(self.name)
            champion = history[-1] if history else NO_CHAMPION
            if version != champion and (version != result.latest or result.was_too_slow):
                baseline = self._download_baseline(champion, candidate, Path(directory))
                result = replace(result, objection=check(baseline))
                if not (result.objection and baseline):  # the champion of an outdated image stops serving
                    history = append_champion(history, NO_CHAMPION if result.objection else version)
            run_path = self.registry.get_run_path(self.name, version)
            self._install_champion(history, replace(result, latest=version, run=run_path))

    def _download_baseline(self, champion: int, candidate: Candidate, directory: Path) -> Path | None:
        if champion == NO_CHAMPION:
            return None
        baseline = self.registry.download_artifact(self.name, champion, directory)
        is_comparable = read_material_name(baseline) == read_material_name(candidate.directory) and all(
            is_same_image(file, candidate.directory / file.name) for file in baseline.glob("*.png")
        )
        return baseline if is_comparable else None

    def _import_external_champion(self, result: PromotionResult, candidate: Candidate) -> PromotionResult:
        """A clone's champion comes from another store. It stays the champion if this store has none."""
        if not result.run or self.registry.has_run(result.run):
            return result
        if result.champion and not (
            self.name in self.registry.list_model_names() and self.registry.get_champion_history(self.name)
        ):
            if compute_digest(self._directory) != compute_digest(candidate.directory):
                params, tags = {"recipe": "unknown"}, {"title": "inherited"}
                record = RunRecord(candidate.record.experiment, f"{self.name} inherited", params, tags, {})
                candidate = Candidate(self._directory, candidate.print_directory, record)
            version = self.registry.register_version(self.name, candidate)
            self.registry.set_champion_history(self.name, [version])
        return PromotionResult()

    def promote(self, version: int) -> dict[str, float]:
        """Returns the version's metrics."""
        with self._lock:
            metrics = self.registry.get_version(self.name, version)["metrics"]
            self._switch_champion(append_champion(self.registry.get_champion_history(self.name), version))
            return dict(metrics)

    def roll_back(self) -> int | None:
        """Returns the version that serves now, or None for the kind's fallback."""
        with self._lock:
            history = self.registry.get_champion_history(self.name)
            if len(history) < (1 if self._has_fallback else 2):
                raise LiveteeError(f"{self.name} has no earlier champion to roll back to")
            return self._switch_champion(history[:-1])

    def follow_alias(self) -> bool:
        """Installs the version that the alias names. Returns whether that changed the champion."""
        with self._lock:
            result = self.read_result()
            if not self.registry.knows_run(result.run):  # the champion comes from another store
                return False
            history = self.registry.get_champion_history(self.name)
            if (version := history[-1] if history else NO_CHAMPION) == (result.champion or NO_CHAMPION):
                return False
            if version:
                self.registry.get_version(self.name, version)  # raises for another program's version
            self._switch_champion(history)
            return True

    def renew_shipped_networks(self) -> bool:
        """For a print without a champion. Returns whether its copies were those of another release."""

        def is_outdated() -> bool:
            has_champion = self.read_result().champion
            return not has_champion and self._directory.is_dir() and not has_shipped_files(self._directory)

        if not is_outdated():  # checked first without the lock, which a registration holds for long
            return False
        with (
            self._lock,
            tempfile.TemporaryDirectory(dir=self._directory.parent, prefix=".writing-") as directory,
        ):
            if is_outdated():
                copy_untuned_print(self._directory / "print.png", Path(directory))
                self._replace_files(Path(directory))
            return True

    def _switch_champion(self, history: list[int]) -> int | None:
        champion = self._install_champion(history, self.read_result())
        if champion and self.kind in (ModelKind.DESIGN, ModelKind.PRINT):
            self._restore_champion_image()
        return champion

    def _restore_champion_image(self) -> None:
        """So that the next training uses it. An image of which no version has a copy is left in place."""
        (champion_image,) = self._directory.glob("*.png")
        if not self._image_path.is_file() or is_same_image(self._image_path, champion_image):
            return
        for version in reversed(self.registry.list_versions(self.name)):
            with tempfile.TemporaryDirectory() as directory:
                artifact = f"{EXPORT_ARTIFACT}/{champion_image.name}"
                image = self.registry.download_artifact(
                    self.name, version["version"], Path(directory), artifact
                )
                if is_same_image(self._image_path, image):
                    with write_atomically(self._image_path) as temporary_path:
                        shutil.copyfile(champion_image, temporary_path)
                    return

    def _copy_material_baseline(self, output_directory: Path) -> str:
        """From the last version of the design's image. Returns its name, or "" if that version is flat."""
        for version in reversed(self.registry.list_versions(self.name)) if self._image_path.is_file() else ():
            with tempfile.TemporaryDirectory() as directory:
                files = self.registry.download_artifact(self.name, version["version"], Path(directory))
                if not is_same_image(self._image_path, files / "design.png"):
                    continue
                if not (files / BASELINE_FILE).is_file():
                    break
                for name in ("design.png", BASELINE_FILE):
                    shutil.copy(files / name, output_directory)
                return read_baseline_name(files)
        return ""

    def _replace_files(self, source_directory: Path) -> None:
        installed = {file.replace(self._directory / file.name) for file in sorted(source_directory.iterdir())}
        for stale_file in sorted(set(self._directory.iterdir()) - installed, reverse=True):  # the image last
            stale_file.unlink()

    def _install_champion(self, history: list[int], result: PromotionResult) -> int | None:
        champion = history[-1] or None if history else None
        baseline = ""
        self._directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._directory.parent, prefix=".writing-") as temporary_path:
            directory = Path(temporary_path)
            if champion:
                directory = self.registry.download_artifact(self.name, champion, directory)
            elif self.kind == ModelKind.PRINT:  # its name keeps working
                image_path = self._image_path if self._image_path.is_file() else self._directory / "print.png"
                copy_untuned_print(image_path, directory)
            elif self.kind == ModelKind.DESIGN:
                baseline = self._copy_material_baseline(directory)
            self.registry.set_champion_history(self.name, history)
            self._replace_files(directory)
        replace(result, name=self.name, champion=champion, baseline=baseline).write_file(self._directory)
        return champion
