"""The only module that uses DVC's internals: the stage graph, a resumable `dvc repro`, and the cache."""

import hashlib
import io
import json
import logging
import shutil
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import chdir, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvc.dependency import ParamsDependency
from dvc.exceptions import DvcException
from dvc.fs import LocalFileSystem
from dvc.repo import Repo, lock_repo
from dvc.stage.cache import RunCacheNotFoundError
from dvc.stage.serialize import to_single_stage_lockfile
from dvc_data.hashfile.gc import gc
from dvc_data.hashfile.hash_info import HashInfo
from dvc_data.hashfile.transfer import TransferResult, transfer
from dvc_data.hashfile.tree import Tree

from livetee.errors import LiveteeError, ProcessCrashError
from livetee.utils.atomic_write import write_atomically
from livetee.utils.shutdown import shutdown_event
from livetee.utils.yaml_io import read_yaml
from livetee.workspace.dvc_lock_file import (
    HEADER,
    format_entries,
    merge_lock_text,
    read_entries,
    read_entry_texts,
    write_entry_texts,
)
from livetee.workspace.layout import LOCK_FILE, Workspace
from livetee.workspace.stage_graph import Stage, StageGraph

SCOPED_SECTIONS = ("designs", "untrained_designs", "trained_designs", "material_designs", "listings")
_REPO_LOCK = threading.RLock()
_TARGET_LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class _ScopedFileSystem(LocalFileSystem):
    """Shows DVC only the designs and listings `keys`, and the `targets` of dvc.lock, for speed.

    It also writes atomically: DVC rewrites files in place, so a kill or a full disk could truncate them.
    """

    def __init__(self, root: Path, keys: Collection[str] | None, targets: Collection[str] | None) -> None:
        super().__init__()
        self._root, self._keys, self._targets = root.resolve(), keys, targets

    def _is_root_file(self, path: str, name: str) -> bool:
        return Path(path).name == name and Path(path).parent.resolve() == self._root

    def open(self, path: str, mode: str = "r", **options: Any) -> Any:
        if self._targets is not None and self._is_root_file(path, LOCK_FILE):
            return self._open_lock_for_merge() if "w" in mode else self._open_lock_view(self._targets)
        if self._keys is not None and mode == "r" and self._is_root_file(path, "catalog.yaml"):
            catalog = read_yaml(self._root / "catalog.yaml")
            for section in SCOPED_SECTIONS:
                entries = catalog.get(section, {})
                catalog[section] = {key: entries[key] for key in entries if key in self._keys}
            return io.StringIO(json.dumps(catalog, ensure_ascii=False))
        return (self._open_atomically if "w" in mode else super().open)(path, mode, **options)

    def _open_lock_view(self, targets: Collection[str]) -> io.StringIO:
        texts = read_entry_texts(self._root)
        entries = "".join(texts.get(target, "") for target in targets)
        return io.StringIO(HEADER + entries if entries else "schema: '2.0'\n")

    @contextmanager
    def _open_lock_for_merge(self) -> Iterator[io.StringIO]:
        yield (stream := io.StringIO())
        merge_lock_text(self._root, stream.getvalue())

    @contextmanager
    def _open_atomically(self, path: str, mode: str, **options: Any) -> Iterator[Any]:
        with (
            write_atomically(Path(path)) as temporary_path,
            super().open(temporary_path, mode, **options) as file,
        ):
            yield file


@contextmanager
def _open_repo(
    root: Path,
    action: str,
    targets: Collection[str] | None = None,
    is_read_only: bool = False,
    keys: Collection[str] | None = None,
) -> Iterator[Repo]:
    """Excludes other threads and, unless `is_read_only`, other processes. `action` is for error messages.

    With `targets`, only those stages may be used. `keys` selects designs; by default, those of `targets`.
    """
    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    if targets:
        keys = [target.partition("@")[2] for target in targets]
    try:
        with (
            _REPO_LOCK,
            chdir(root),
            Repo(str(root), _ScopedFileSystem(root, keys, targets), _wait_for_lock=True) as repo,
            nullcontext() if is_read_only else lock_repo(repo),
        ):
            yield repo
    except DvcException as error:
        raise LiveteeError(f"DVC cannot {action}: {error} {error.__cause__ or ''}") from None


def remove_stale_locks(root: Path) -> None:
    """DVC identifies a lock's holder by process ID, which another process may have after a kill."""
    (root / ".dvc" / "tmp" / "rwlock").unlink(missing_ok=True)


def read_stage_graph(root: Path, design_keys: Collection[str] | None = None) -> StageGraph:
    """With `design_keys`, omits the stages of all other designs."""
    with _open_repo(root, "read dvc.yaml", (), is_read_only=True, keys=design_keys) as repo:
        return StageGraph(
            [
                Stage(
                    stage.name,
                    stage.cmd,
                    tuple(Path(dep.def_path) for dep in stage.deps if not isinstance(dep, ParamsDependency)),
                    tuple(Path(out.def_path) for out in stage.outs),
                )
                for stage in repo.stage.load_file(str(Path(repo.root_dir, "dvc.yaml")))
            ]
        )


@dataclass(frozen=True)
class StageRun:
    """An attempt at a stale stage. Its directory outlives a kill, and is reused for identical inputs."""

    staging_directory: Path
    input_hashes: dict[str, str]  # DVC's, by path

    @property
    def output_directory(self) -> Path:
        """Mirrors the workspace. Files written here become the stage's outputs."""
        return self.staging_directory / "ready"


def _load_stage(repo: Repo, target: str) -> Any:
    return repo.stage.load_one(str(Path(repo.root_dir, "dvc.yaml")), target)


def _compute_fingerprint(dvc_stage: Any) -> str:
    inputs = [dvc_stage.cmd, *(dep.get_hash().value for dep in dvc_stage.deps)]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:16]


def _hash_inputs(dvc_stage: Any) -> dict[str, str]:
    files = (dep for dep in dvc_stage.deps if not isinstance(dep, ParamsDependency))
    return {dep.def_path: dep.get_hash().value for dep in files}


def _record_stage(dvc_stage: Any) -> None:
    dvc_stage.save()
    dvc_stage.commit()
    dvc_stage.dump(update_pipeline=False)


def _restore_from_run_cache(dvc_stage: Any) -> bool:
    try:
        dvc_stage.repo.stage_cache.restore(dvc_stage)
    except RunCacheNotFoundError:
        return False
    _record_stage(dvc_stage)
    return True


def is_stage_stale(root: Path, target: str) -> bool:
    with _open_repo(root, f"check {target}", [target]) as repo:
        return bool(_load_stage(repo, target).changed())


def _check_out_outputs(root: Path, target: str) -> None:
    """Restores the outputs that dvc.lock records, except those that a stage edits in place."""
    with _open_repo(root, f"restore {target}", [target]) as repo:
        for output in _load_stage(repo, target).outs:
            if output.hash_info and not output.persist:
                output.checkout(force=True, allow_missing=True)


def _start_stage(root: Path, stage: Stage, force: bool, incremental: bool) -> StageRun | None:
    with _open_repo(root, f"run {stage.target}", [stage.target]) as repo:
        dvc_stage = _load_stage(repo, stage.target)
        if not (force or dvc_stage.changed()):
            return None
        attempts_directory = Workspace(root).staging_directory / stage.target
        run = StageRun(attempts_directory / _compute_fingerprint(dvc_stage), _hash_inputs(dvc_stage))
        for stale_directory in set(attempts_directory.glob("*")) - {run.staging_directory}:
            shutil.rmtree(stale_directory)
        for path in stage.outputs if incremental else ():
            (run.output_directory / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(root / path, run.output_directory / path)
        dvc_stage.remove_outs()
        return run if force or not _restore_from_run_cache(dvc_stage) else None


def _finish_stage(root: Path, stage: Stage, run: StageRun) -> None:
    for path in stage.outputs if run.output_directory.exists() else ():
        shutil.copytree(run.output_directory / path, root / path, ignore=shutil.ignore_patterns(".*"))
    with _open_repo(root, f"record {stage.target}", [stage.target]) as repo:
        dvc_stage = _load_stage(repo, stage.target)
        if _compute_fingerprint(dvc_stage) != run.staging_directory.name:
            raise ProcessCrashError(f"the inputs of {stage.target} changed while it ran")
        _record_stage(dvc_stage)


@contextmanager
def run_stage_transaction(
    root: Path, stage: Stage, force: bool = False, incremental: bool = False
) -> Iterator[StageRun | None]:
    """Yields None if DVC has the outputs. Otherwise it records them, or on failure restores the earlier ones.

    With `incremental`, the caller guarantees that the current output files are a subset of the new ones.
    """
    with _TARGET_LOCKS[stage.target]:
        run = _start_stage(root, stage, force, incremental)
        try:
            yield run
            if run:
                _finish_stage(root, stage, run)
        except BaseException:
            if not (shutdown_event.is_set() and stage.writes_below("data")):  # that would take too long
                with suppress(LiveteeError, OSError):
                    _check_out_outputs(root, stage.target)
            raise
        shutil.rmtree(Workspace(root).staging_directory / stage.target, ignore_errors=True)


def remove_path(path: Path) -> None:
    """A file or a directory, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def revert_stages(root: Path, stages: list[Stage], entry_texts: dict[str, str]) -> None:
    """Resets `stages` to their `entry_texts` of an earlier dvc.lock. Without one, deletes the outputs."""
    current_texts = read_entry_texts(root)
    changed = [stage for stage in stages if current_texts.get(stage.target) != entry_texts.get(stage.target)]
    if changed:
        with _open_repo(root, "revert dvc.lock", (), keys=()):
            write_entry_texts(root, {stage.target: entry_texts.get(stage.target) for stage in changed})
    for stage in stages:
        if stage.target in entry_texts:
            _check_out_outputs(root, stage.target)
            continue
        for path in stage.outputs:
            remove_path(root / path)
            with suppress(OSError):
                (root / path).parent.rmdir()


def record_outputs(root: Path, target: str) -> None:
    """Records outputs that were changed outside the stage. A stage that is stale stays so."""
    if target not in read_entry_texts(root):
        return
    with _open_repo(root, f"record {target}", [target]) as repo:
        dvc_stage = _load_stage(repo, target)
        recorded_inputs = read_entries(root, [target])[target]
        dvc_stage.save_outs()
        dvc_stage.commit()
        outputs = [dict(output) for output in to_single_stage_lockfile(dvc_stage)["outs"]]
        write_entry_texts(root, format_entries({target: recorded_inputs | {"outs": outputs}}))


def track_directory(root: Path, relative_path: str) -> None:
    """As `dvc add`: caches a directory of the user's data, and writes its hash to a .dvc file beside it."""
    with _open_repo(root, f"track {relative_path}") as repo:
        repo.add(relative_path)


def restore_tracked_directory(root: Path, dvc_file: Path) -> None:
    with _open_repo(root, f"restore {dvc_file.stem}") as repo:
        repo.checkout([str(dvc_file)])


def _expand_hashes(repo: Repo, hashes: Iterable[str]) -> set[HashInfo]:
    """Adds the files of each directory whose listing is in the cache."""
    cache, objects = repo.cache.local, {HashInfo("md5", value) for value in hashes}
    trees = [Tree.load(cache, info) for info in objects if info.isdir and cache.exists(info.value)]
    return objects | {info for tree in trees for _, _, info in tree}


@contextmanager
def _translate_remote_errors(repo: Repo, action: str) -> Iterator[None]:
    if (remote := repo.config["core"].get("remote")) is None:
        raise LiveteeError("this workspace has no remote; add one with: dvc remote add --default NAME URL")
    try:
        yield
    except Exception as error:  # each remote type raises its own classes
        raise LiveteeError(f"cannot {action} the remote {remote!r}: {error}") from None


def _count_transferred(result: TransferResult) -> int:
    if result.failed:
        raise LiveteeError(f"{len(result.failed)} files failed to transfer")
    return len(result.transferred)


def has_remote(root: Path) -> bool:
    with _open_repo(root, "read its settings") as repo:
        return "remote" in repo.config["core"]


def _find_missing_on_remote(remote: Any, objects: set[HashInfo]) -> set[HashInfo]:
    """Asks for each object. DVC's own status assumes that a directory's listing implies its files."""
    existing = set(remote.oids_exist({info.value for info in objects}))
    return {info for info in objects if info.value not in existing}


def push_objects(root: Path, required: dict[str, str], optional_hashes: Iterable[str]) -> int:
    """Pushes the current outputs, `required` (paths by hash) and `optional_hashes`. Returns the file count.

    Raises LiveteeError unless the remote then has every object of the current outputs and of `required`.
    """
    with _open_repo(root, "push") as repo, _translate_remote_errors(repo, "push to"):
        cache, remote = repo.cache.local, repo.cloud.get_remote_odb()
        outputs = [out for out in repo.index.outs if out.hash_info and out.use_cache and out.can_push]
        paths = required | {out.hash_info.value: out.def_path for out in outputs}
        listings = {HashInfo("md5", value) for value in paths if value.endswith(".dir")}
        if uncached_listings := {info for info in listings if not cache.exists(info.value)}:
            repo.cloud.pull(uncached_listings - _find_missing_on_remote(remote, uncached_listings))
        missing = _find_missing_on_remote(remote, _expand_hashes(repo, [*paths, *optional_hashes]))
        cached = {info for info in missing if cache.exists(info.value)}
        file_count = _count_transferred(transfer(cache, remote, {info for info in cached if not info.isdir}))
        missing = _find_missing_on_remote(remote, missing)
        complete_listings = {
            info
            for info in cached
            if info.isdir and _expand_hashes(repo, [str(info.value)]) & missing == {info}
        }
        file_count += _count_transferred(transfer(cache, remote, complete_listings))
        missing = _find_missing_on_remote(remote, missing)
        if incomplete := sorted(
            {path for value, path in paths.items() if _expand_hashes(repo, [value]) & missing}
        ):
            displayed = ", ".join(incomplete[:3]) + f" and {len(incomplete) - 3} more" * (len(incomplete) > 3)
            raise LiveteeError(
                f"the backup is incomplete, because files of {displayed} are in neither DVC's cache nor the "
                "remote; if the workspace still has them, run `dvc commit PATH` and push again"
            )
        return file_count


def pull_outputs(root: Path) -> int:
    """Returns the number of files downloaded."""
    with _open_repo(root, "pull") as repo, _translate_remote_errors(repo, "pull from"):
        return int(repo.pull()["stats"]["fetched"])


def share_cache(root: Path, borrower_root: Path, hashes: list[str]) -> None:
    """Makes `borrower_root` use the cache of `root`, after fetching `hashes` if there is a remote."""
    with _open_repo(root, "pull") as repo:
        cache_directory = repo.cache.local_cache_dir
        if "remote" in repo.config["core"]:
            with _translate_remote_errors(repo, "pull from"):
                for _ in range(2):  # directory listings, and then their files
                    objects = _expand_hashes(repo, hashes)
                    if missing := [info for info in objects if not repo.cache.local.exists(info.value)]:
                        _count_transferred(repo.cloud.pull(missing))
    with _open_repo(borrower_root, "share its cache") as repo, repo.config.edit() as config:
        config["cache"]["dir"] = cache_directory


def collect_garbage(root: Path, extra_hashes: Iterable[str]) -> None:
    """Deletes the cached objects that neither the workspace, a git commit nor `extra_hashes` refers to."""
    with _open_repo(root, "clean its cache") as repo:
        if not Path(repo.cache.local.path).resolve().is_relative_to(root.resolve()):
            raise LiveteeError("DVC's cache is outside this workspace and may be shared; use `dvc gc`")
        used = set().union(*repo.used_objs(all_commits=True, all_experiments=True).values())
        gc(repo.cache.local, used | _expand_hashes(repo, extra_hashes))
