"""Runs jobs through Dask: in threads of this process, or on the cluster at DASK_SCHEDULER_ADDRESS."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import dask.config
import distributed
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect_dask.client import PrefectDaskClient

from livetee.errors import LiveteeError, ProcessCrashError
from livetee.orchestration.environment import SCHEDULER_VARIABLE
from livetee.orchestration.jobs import CommandJob, Job, run_job
from livetee.registry.provenance import get_code_version
from livetee.synth.blender_jobs import WORKER_COUNT
from livetee.utils.atomic_write import write_atomically
from livetee.utils.hashing import compute_digest
from livetee.utils.stage_log import STAGE_LOG_NAME
from livetee.workspace.dvc_adapter import StageRun

WORKER_TIMEOUT_SECONDS = 60  # without any worker
LOCAL_CLUSTER_OPTIONS: dict[str, Any] = {
    "n_workers": 1,
    "threads_per_worker": WORKER_COUNT,
    "processes": False,  # each job starts a subprocess
    "memory_limit": 0,
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": logging.CRITICAL,
}
# By default a cluster uses 4% of a core for monitoring.
DASK_CONFIG = {
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.profile.enabled": False,
}
WORKER_LOSS_ERRORS = (
    distributed.KilledWorker,
    distributed.CancelledError,
    distributed.client.ClosedClientError,
)
_START_LOCK, _UPLOAD_LOCK = threading.Lock(), threading.Lock()


def _get_worker_cache_directory(worker: distributed.Worker) -> Path:
    """Holds uploaded files, named by digest. Dask deletes it with the worker."""
    return Path(worker.local_directory, "livetee")


def _find_missing_digests(digests: set[str], dask_worker: distributed.Worker) -> set[str]:
    return {name for name in digests if not (_get_worker_cache_directory(dask_worker) / name).exists()}


def _write_file(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def _store_cached_file(name: str, content: bytes, dask_worker: distributed.Worker) -> None:
    _write_file(_get_worker_cache_directory(dask_worker) / name, content)


def _take_stage_log(state_directory: str, dask_worker: distributed.Worker) -> bytes:
    """Returns the records that the stage has appended since the last call."""
    path = _get_worker_cache_directory(dask_worker) / state_directory / STAGE_LOG_NAME
    offset_path = path.with_suffix(".offset")
    if not path.exists():
        return b""
    offset = int(offset_path.read_text()) if offset_path.exists() else 0
    content = path.read_bytes()
    offset_path.write_text(str(len(content)))
    return content[offset:]


@task(name="job", cache_policy=NO_CACHE, persist_result=False)
def _run_job_locally(job: Job, root: Path, state_directory: Path) -> dict[str, bytes]:
    return run_job(job, {str(path): root / path for path in job.reads}, state_directory)


@task(name="job", cache_policy=NO_CACHE, persist_result=False)
def _run_job_on_worker(
    job: Job, digests: dict[str, str], state_directory: str, code_hash: str
) -> dict[str, bytes]:
    worker = distributed.get_worker()
    if code_hash != get_code_version()["code_hash"]:
        raise LiveteeError(
            f"the Dask worker {worker.name} runs a different livetee build; install this one there"
        )
    if _find_missing_digests(set(digests.values()), worker):
        raise ProcessCrashError(f"the Dask worker {worker.name} lacks input files")
    cache_directory = _get_worker_cache_directory(worker)
    outputs = run_job(
        job,
        {path: cache_directory / name for path, name in digests.items()},
        cache_directory / state_directory,
    )
    for checkpoint in (cache_directory / state_directory).glob("*.pt"):
        checkpoint.unlink()
    return outputs


class DaskExecutor:
    def __init__(self) -> None:
        self._address = os.environ.get(SCHEDULER_VARIABLE)
        for name in ("distributed", "tornado"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        with self._translate_errors(), dask.config.set(DASK_CONFIG):
            self._client = PrefectDaskClient(
                self._address or distributed.LocalCluster(**LOCAL_CLUSTER_OPTIONS), set_as_default=False
            )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, *WORKER_LOSS_ERRORS) as error:
            location = f"at {self._address}" if self._address else "in this process"
            raise LiveteeError(f"the Dask cluster {location} failed: {error}") from None

    @property
    def thread_count(self) -> int:
        """The number of jobs that can run concurrently."""
        with self._translate_errors():
            self._client.wait_for_workers(1, WORKER_TIMEOUT_SECONDS)
            return max(sum(self._client.nthreads().values()), 1)

    def _upload_files(self, root: Path, paths: list[Path]) -> dict[str, str]:
        """Uploads to every worker, so that any can take over a job. Returns the digests by relative path."""
        files = [
            file for path in paths for file in (root / path, *(root / path).rglob("*")) if file.is_file()
        ]
        digests = {file.relative_to(root).as_posix(): compute_digest(file) for file in files}
        with _UPLOAD_LOCK:
            missing_digests = self._client.run(
                _find_missing_digests, set(digests.values()), on_error="ignore"
            )
            for path, name in digests.items():
                if workers := [worker for worker, names in missing_digests.items() if name in names]:
                    self._client.run(
                        _store_cached_file,
                        name,
                        (root / path).read_bytes(),
                        workers=workers,
                        on_error="ignore",
                    )
        return digests

    def _fetch_stage_log(self, run: StageRun) -> None:
        contents = self._client.run(_take_stage_log, run.staging_directory.name, on_error="ignore")
        with (run.staging_directory / STAGE_LOG_NAME).open("ab") as file:
            file.writelines(contents.values())

    def execute_job(self, job: Job, root: Path, run: StageRun) -> None:
        """Blocks until `job` ends, and writes its files to the output directory of `run`."""
        with self._translate_errors():
            if self._address:
                arguments = (
                    self._upload_files(root, job.reads),
                    run.staging_directory.name,
                    get_code_version()["code_hash"],
                )
                future = self._client.submit(
                    _run_job_on_worker, job, *arguments, pure=False, return_type="state"
                )
            else:
                future = self._client.submit(
                    _run_job_locally, job, root, run.staging_directory, pure=False, return_type="state"
                )
            while not future.done():
                self._client.wait_for_workers(1, WORKER_TIMEOUT_SECONDS)
                with suppress(TimeoutError):
                    future.result(5)
                if self._address and isinstance(job, CommandJob):
                    self._fetch_stage_log(run)
            state = future.result()
            future.release()
        for name, content in (outputs := state.result()).items():
            _write_file(run.output_directory / name, content)
        outputs.clear()  # Prefect retains a task's result


@cache
def _create_executor() -> DaskExecutor:
    return DaskExecutor()


def get_executor() -> DaskExecutor:
    """Returns this process's single executor."""
    with _START_LOCK:
        return _create_executor()
