"""Runs each shard of Blender jobs in a new subprocess: bpy is not thread-safe and leaks memory."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2

from livetee.errors import LiveteeError, ProcessCrashError
from livetee.synth.blender_environment import prepare_interpreter
from livetee.utils.determinism import DETERMINISTIC_ENV
from livetee.utils.progress import create_progress_bar

WORKER_COUNT = min(cv2.getNumberOfCPUs(), 8)  # each takes about 600 MB
LIBRARIES = "libx11-6 libxrender1 libxfixes3 libxi6 libxext6 libxt6 libxkbcommon0 libgl1 libsm6 libice6"


@dataclass(frozen=True)
class Shard:
    """Calls the function `job` with each dictionary of `calls`. All paths except `output` are inputs."""

    job: str
    calls: list[dict[str, Any]]

    @property
    def writes(self) -> list[Path]:
        return [call["output"] for call in self.calls]

    @property
    def reads(self) -> list[Path]:
        paths = {value for call in self.calls for value in call.values() if isinstance(value, Path)}
        return sorted(paths - set(self.writes))

    def run(self, directory: Path, environment: dict[str, str]) -> None:
        """Run on one thread, so that the result does not depend on the concurrency."""
        for output in self.writes:
            (directory / output).parent.mkdir(parents=True, exist_ok=True)
        with prepare_interpreter() as (python, variables):
            result = subprocess.run(
                [python, "-P", "-m", "livetee.synth.blender", self.job, json.dumps(self.calls, default=str)],
                cwd=directory,
                env=os.environ | environment | DETERMINISTIC_ENV | variables | {"OMP_NUM_THREADS": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        if result.returncode:
            last_line = (result.stdout.strip() or "no message").splitlines()[-1]
            if "cannot open shared object" in last_line:
                raise LiveteeError(f"Blender lacks system libraries; run: sudo apt-get install {LIBRARIES}")
            if result.returncode < 0:
                raise ProcessCrashError(f"Blender was stopped by signal {-result.returncode}")
            raise LiveteeError(f"Blender failed: {last_line}")


@dataclass(frozen=True)
class Plan:
    """A stage's Blender shards, with paths relative to the workspace so that remote workers can run them."""

    label: str
    shards: list[Shard]

    @classmethod
    def from_calls(
        cls, label: str, job: str, calls: list[dict[str, Any]], shard_size: int, root: Path
    ) -> "Plan":
        calls = [
            {
                name: value.relative_to(root) if isinstance(value, Path) else value
                for name, value in call.items()
            }
            for call in calls
        ]
        return cls(
            label,
            [Shard(job, calls[start : start + shard_size]) for start in range(0, len(calls), shard_size)],
        )

    def run(self, root: Path) -> None:
        with (
            create_progress_bar(self.label, len(self.shards)) as bar,
            ThreadPoolExecutor(WORKER_COUNT) as pool,
        ):
            for _ in pool.map(lambda shard: shard.run(root, {}), self.shards):
                bar.update()
