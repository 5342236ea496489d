"""Jobs that read only their declared inputs, and so can run on any machine."""

import os
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from livetee.errors import LiveteeError, ProcessCrashError, deserialize_error
from livetee.orchestration.environment import get_subprocess_environment
from livetee.synth.blender_jobs import Shard
from livetee.tasks.dispatch import ERROR_FILE_VARIABLE
from livetee.utils.determinism import CHECKPOINTS_VARIABLE, DETERMINISTIC_ENV, PASSIVE_WAIT_ENV
from livetee.utils.shutdown import call_on_shutdown, shutdown_event


def describe_timeout(command: str, timeout_seconds: float) -> str:
    return (
        f"`{command}` ran for longer than {timeout_seconds:g} s; "
        "raise stage_timeout_seconds in params.yaml, and run this again to resume"
    )


def _kill_process_tree(process: subprocess.Popen) -> None:
    with suppress(psutil.Error):
        if process.poll() is None:
            for member in (parent := psutil.Process(process.pid), *parent.children(recursive=True)):
                with suppress(psutil.Error):
                    member.kill()


@dataclass(frozen=True)
class CommandJob:
    """A stage's command in dvc.yaml."""

    command: str
    reads: list[Path]
    timeout_seconds: float  # also enforced here, because Prefect cannot stop a process on a Dask worker

    def _wait_for_exit(self, process: subprocess.Popen) -> int:
        try:
            with call_on_shutdown(partial(_kill_process_tree, process)):
                if shutdown_event.is_set():
                    raise LiveteeError("the run was stopped")
                return process.wait(self.timeout_seconds)
        except subprocess.TimeoutExpired:
            raise LiveteeError(describe_timeout(self.command, self.timeout_seconds)) from None
        finally:
            _kill_process_tree(process)

    def run(self, directory: Path, environment: dict[str, str]) -> None:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_path:
            error_file = Path(temporary_path, "error")
            environment = (
                PASSIVE_WAIT_ENV
                | os.environ
                | environment
                | DETERMINISTIC_ENV
                | {ERROR_FILE_VARIABLE: str(error_file), "TMPDIR": temporary_path}
            )
            with subprocess.Popen(self.command, shell=True, cwd=directory, env=environment) as process:
                return_code = self._wait_for_exit(process)
            if error_file.exists():
                raise deserialize_error(error_file.read_text())
        if return_code:
            raise ProcessCrashError(f"`{self.command}` failed with status {return_code}")


Job = CommandJob | Shard


def run_job(job: Job, inputs: dict[str, Path], state_directory: Path) -> dict[str, bytes]:
    """Runs `job` in a temporary directory with links to `inputs`. Returns the new files by relative path."""
    state_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=state_directory) as temporary_path:
        directory = Path(temporary_path)
        for name, source in sorted(inputs.items()):
            if not (directory / name).exists():  # it may be in a directory that is linked
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / name).symlink_to(source)
        job.run(directory, get_subprocess_environment() | {CHECKPOINTS_VARIABLE: str(state_directory)})
        outputs = sorted(path for path in directory.rglob("*") if path.is_file() and not path.is_symlink())
        return {path.relative_to(directory).as_posix(): path.read_bytes() for path in outputs}
