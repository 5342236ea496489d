"""Brings one stage of dvc.yaml up to date, in a subprocess or on Dask. It does not need a flow."""

import contextvars
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from livetee.orchestration.jobs import CommandJob
from livetee.synth.blender_jobs import Plan, Shard
from livetee.tasks.dispatch import get_stage_definition, get_stage_function
from livetee.utils.determinism import CHECKPOINTS_VARIABLE
from livetee.utils.progress import create_progress_bar
from livetee.utils.stage_log import STAGE_LOG_NAME, read_records
from livetee.workspace.dvc_adapter import StageRun, run_stage_transaction
from livetee.workspace.layout import MARKER, Workspace
from livetee.workspace.params import Params
from livetee.workspace.stage_graph import Stage

SETTINGS_FILES = [Path(MARKER), Path("params.yaml"), Path("catalog.yaml")]
LOG_POLL_SECONDS = 0.5


class StageObserver:
    """Receives what a stale stage reports while it runs. This base class ignores it."""

    def on_start(self, stage: Stage, run: StageRun) -> None:
        pass

    def on_text(self, line: str) -> None:
        pass

    def on_curve_row(self, phase: str, row: dict[str, Any]) -> None:
        pass


def run_concurrently(function: Callable[[Any], None], items: Sequence[Any], thread_count: int) -> None:
    """Runs in the current flow run's context. No call starts after a failure, and Ctrl-C waits for none."""
    failed, context = threading.Event(), contextvars.copy_context()

    def process_item(item: Any) -> None:
        try:
            if not failed.is_set():
                context.copy().run(function, item)
        except Exception:
            failed.set()
            raise

    with ThreadPool(thread_count) as pool:
        result = pool.map_async(process_item, items, 1)
        while not result.ready():
            result.wait(1)  # Prefect's timeout cannot interrupt a thread that blocks
        result.get()


@contextmanager
def _follow_stage_log(run: StageRun, observer: StageObserver) -> Iterator[None]:
    run.staging_directory.mkdir(parents=True, exist_ok=True)
    has_ended = threading.Event()

    def forward_records() -> None:
        is_last_pass = False
        while not is_last_pass:
            is_last_pass = has_ended.wait(LOG_POLL_SECONDS)
            for record in read_records(file):
                if "text" in record:
                    observer.on_text(record["text"])
                else:
                    observer.on_curve_row(record["phase"], record["row"])

    with (run.staging_directory / STAGE_LOG_NAME).open("w+b") as file:
        thread = threading.Thread(target=contextvars.copy_context().run, args=(forward_records,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()


def _render_shards(root: Path, plan: Plan, run: StageRun, observer: StageObserver) -> None:
    from livetee.orchestration.dask_executor import get_executor

    pending = [
        shard
        for shard in plan.shards
        if not all((run.output_directory / path).exists() for path in shard.writes)
    ]
    if finished_count := len(plan.shards) - len(pending):
        print(f"  {plan.label} resumes after {finished_count} of {len(plan.shards)} shards", file=sys.stderr)
    with create_progress_bar(plan.label, len(plan.shards), finished_count) as bar:

        def render_shard(shard: Shard) -> None:
            get_executor().execute_job(shard, root, run)
            bar.update()
            observer.on_text(f"{plan.label}: {bar.n} of {len(plan.shards)} shards")

        run_concurrently(render_shard, pending, get_executor().thread_count)


def _execute_stage(root: Path, stage: Stage, run: StageRun, observer: StageObserver) -> None:
    name, _, key = stage.target.partition("@")
    definition, timeout_seconds = (
        get_stage_definition(name),
        Params.from_workspace(Workspace(root)).stage_timeout_seconds,
    )
    if definition.returns_plan:
        _render_shards(root, get_stage_function(name)(Workspace(root), key), run, observer)
        return
    job = CommandJob(stage.command, [*SETTINGS_FILES, *stage.inputs], timeout_seconds)
    with _follow_stage_log(run, observer):
        if definition.is_training:
            from livetee.orchestration.dask_executor import get_executor

            get_executor().execute_job(job, root, run)
        else:
            job.run(root, {CHECKPOINTS_VARIABLE: str(run.staging_directory)})


def update_stage(
    root: Path,
    stage: Stage,
    force: bool = False,
    incremental: bool = False,
    observer: StageObserver | None = None,
) -> bool:
    """Returns whether the stage had to run."""
    observer = observer or StageObserver()
    with run_stage_transaction(root, stage, force, incremental) as run:
        if run:
            observer.on_start(stage, run)
            _execute_stage(root, stage, run, observer)
    return bool(run)
