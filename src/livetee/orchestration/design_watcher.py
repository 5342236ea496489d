"""Decides which files in designs/ to onboard, with debouncing and retries."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from livetee.errors import LiveteeError
from livetee.media.designs import read_still
from livetee.media.formats import STILL_SUFFIXES
from livetee.model_kinds import Material, ModelKind, get_final_target
from livetee.utils.atomic_write import write_atomically
from livetee.utils.hashing import compute_digest
from livetee.workspace.catalog import Catalog, DesignEntry
from livetee.workspace.dvc_lock_file import read_entries
from livetee.workspace.images import is_same_image
from livetee.workspace.layout import Workspace
from livetee.workspace.names import derive_name
from livetee.workspace.params import Params

FORMAT = 1
RETRY_DELAYS_SECONDS = (60, 600, 3600, 4 * 3600)
UNREADABLE_DEBOUNCE_FACTOR = 6  # an undecodable file may be a stalled copy, so it gets a longer delay


@dataclass
class FileState:
    digest: str
    tries: int = 0
    due: float | None = 0  # Unix time of the next attempt; None for never


@contextmanager
def _edit_file_states(workspace: Workspace) -> Iterator[dict[str, FileState]]:
    """Yields the states by path in designs/, and saves them if the block changes them."""
    path = workspace.state_directory / "inbox.json"
    stored = json.loads(path.read_text())["files"] if path.exists() else {}
    yield (states := {name: FileState(**fields) for name, fields in stored.items()})
    if (files := {name: asdict(state) for name, state in states.items()}) != stored:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps({"format": FORMAT, "files": files}, indent=1))


def cancel_retries(workspace: Workspace, file_names: set[str]) -> None:
    with _edit_file_states(workspace) as states:
        for name in states.keys() & file_names:
            states[name].due = None


def list_inbox_files(workspace: Workspace) -> list[Path]:
    """The still images in designs/, and in its subdirectories that are named for a material."""
    directories = [workspace.root / "designs" / name for name in ("", *Material)]
    files = (file for directory in directories for file in sorted(directory.glob("[!.~]*")))
    return [file for file in files if file.suffix.lower() in STILL_SUFFIXES]


def list_design_entries(workspace: Workspace, file: Path) -> list[DesignEntry]:
    """The entries of `file`'s design, one for each print, or a new one with the schedule's defaults."""
    config, catalog = Params.from_workspace(workspace).schedule, Catalog.from_workspace(workspace)
    name, material = derive_name(file), file.parent.name if file.parent.name in list(Material) else None
    entries = [entry for entry in catalog.designs.values() if entry.design == name]
    # A material's entry serves every print, so it hides the design's other entries.
    entries = [entry for entry in entries if entry.has_material] or entries
    if not entries:
        return [catalog.choose_design_entry(name, config.print, config.preset, material, {})]
    if material in (None, entries[0].material):
        return entries
    return [catalog.choose_design_entry(name, entries[0].print, entries[0].preset, material, {})]


def _is_registered(workspace: Workspace, entry: DesignEntry, pixels: np.ndarray) -> bool:
    """Whether the champion has `pixels`, or the current export has them and was submitted to the gate."""
    key = entry.catalog_key
    if entry != Catalog.from_workspace(workspace).designs.get(key):
        return False
    champion_image = workspace.get_champion_directory(ModelKind.DESIGN, key) / "design.png"
    if champion_image.exists() and is_same_image(champion_image, pixels):
        return True
    registration, export = get_final_target(ModelKind.DESIGN, key), entry.export_target
    entries = read_entries(workspace.root, [registration, export])
    exported = [out["md5"] for out in entries.get(export, {}).get("outs", ())]
    return any(
        dep["md5"] in exported for dep in entries.get(registration, {}).get("deps", ())
    ) and is_same_image(
        workspace.get_model_directory(ModelKind.DESIGN, key) / "export" / "design.png", pixels
    )


def _is_onboarded(workspace: Workspace, file: Path) -> bool:
    """True for the copy that onboarding writes to designs/. Raises LiveteeError if `file` is undecodable."""
    pixels = read_still(file)
    with suppress(LiveteeError, OSError):
        return all(_is_registered(workspace, entry, pixels) for entry in list_design_entries(workspace, file))
    return False


@dataclass
class _Observation:
    signature: tuple[int, int, int]  # size, mtime and ctime
    unchanged_since: float
    is_hashed: bool = False


class DesignWatcher:
    def __init__(self, workspace: Workspace, debounce_seconds: float) -> None:
        self._workspace, self._debounce_seconds = workspace, debounce_seconds
        self._observations: dict[str, _Observation] = {}
        with _edit_file_states(workspace) as states:
            for state in states.values():
                state.due = state.due and 0  # a restart often follows a fix, so retry at once

    def _scan_directory(self, now: float) -> None:
        previous, self._observations = self._observations, {}
        for file in list_inbox_files(self._workspace):
            name = file.relative_to(self._workspace.root / "designs").as_posix()
            with suppress(OSError):
                if file.is_file():
                    status, observation = file.stat(), previous.get(name)
                    signature = status.st_size, status.st_mtime_ns, status.st_ctime_ns
                    if observation is None or observation.signature != signature:
                        observation = _Observation(signature, now)
                    self._observations[name] = observation

    def _update_state(self, states: dict[str, FileState], name: str, now: float) -> None:
        file, observation = self._workspace.root / "designs" / name, self._observations[name]
        unchanged_seconds = now - observation.unchanged_since
        if observation.is_hashed or unchanged_seconds < self._debounce_seconds:
            return
        digest = compute_digest(file)
        if name not in states or states[name].digest != digest:
            try:
                states[name] = FileState(digest, due=None if _is_onboarded(self._workspace, file) else 0)
            except LiveteeError:
                if unchanged_seconds < UNREADABLE_DEBOUNCE_FACTOR * self._debounce_seconds:
                    return
                states[name] = FileState(digest)
        observation.is_hashed = True

    def claim_due_files(self, now: float) -> list[str]:
        """Returns the paths in designs/ to onboard at the Unix time `now`, and counts an attempt for each."""
        self._scan_directory(now)
        due_files = []
        with _edit_file_states(self._workspace) as states:
            for name in states.keys() - self._observations.keys():
                del states[name]
            for name in self._observations:
                with suppress(OSError):
                    self._update_state(states, name, now)
            for name, state in states.items():
                if state.due is not None and state.due <= now and self._observations[name].is_hashed:
                    due_files.append(name)
                    can_retry = state.tries < len(RETRY_DELAYS_SECONDS)
                    state.due = now + RETRY_DELAYS_SECONDS[state.tries] if can_retry else None
                    state.tries += 1
        return due_files
