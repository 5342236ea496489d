"""Runs the stages of dvc.yaml as Prefect tasks."""

import contextvars
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import TerminationSignal
from prefect.states import State

from livetee.errors import LiveteeError, ProcessCrashError
from livetee.orchestration.jobs import describe_timeout
from livetee.orchestration.stage_execution import StageObserver, update_stage
from livetee.registry.training_run import TrainingRun
from livetee.tasks.dispatch import get_stage_definition
from livetee.utils.events import StageFinished, emit_event
from livetee.utils.shutdown import begin_shutdown, shutdown_event
from livetee.workspace.dvc_adapter import StageRun, read_stage_graph
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params
from livetee.workspace.stage_graph import Stage

log_prefix = contextvars.ContextVar("prefix", default="")  # distinguishes the output of concurrent flows


@contextmanager
def detect_termination() -> Iterator[None]:
    """During a flow run, Prefect replaces the handler of SIGTERM with one that raises."""
    try:
        yield
    except TerminationSignal:
        begin_shutdown()
        raise


class _TaskObserver(StageObserver):
    def __init__(self, training_run: TrainingRun | None) -> None:
        self._logger, self._training_run = get_run_logger(), training_run

    def on_start(self, stage: Stage, run: StageRun) -> None:
        self._logger.info("Running `%s`", stage.command)
        if self._training_run and get_stage_definition(stage.target.partition("@")[0]).is_training:
            self._training_run.start_stage(run.input_hashes)

    def on_text(self, line: str) -> None:
        self._logger.info("%s", line)

    def on_curve_row(self, phase: str, row: dict[str, Any]) -> None:
        self._logger.info("%s: step %d, validation loss %.5g", phase, row["step"], row["valid_loss"])
        if self._training_run:
            self._training_run.log_row(phase, row)


def _report_stage(stage: Stage, status: str) -> None:
    """Separate from the task, which Dask pickles with its globals; a context variable cannot be pickled."""
    label = stage.target.partition("@")[0].replace("_", " ")
    get_run_logger().info("%s: %s", label, status)
    sys.stderr.write(f"{log_prefix.get()}{label}: {status}\n")
    emit_event(StageFinished(label))


def _has_crashed(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.data, ProcessCrashError) and not shutdown_event.is_set()


@task(
    name="stage",
    task_run_name="{stage.target}",
    cache_policy=NO_CACHE,
    retries=1,
    retry_condition_fn=_has_crashed,
)
def _run_stage_task(
    root: Path, stage: Stage, force: bool, incremental: bool, training_run: TrainingRun | None
) -> None:
    start_time = time.monotonic()
    with detect_termination():
        has_run = update_stage(root, stage, force, incremental, _TaskObserver(training_run))
    _report_stage(stage, f"done in {time.monotonic() - start_time:.0f} s" if has_run else "up to date")


class StageRunner:
    """Submits stages in the order given, and tells Prefect which earlier ones each depends on."""

    def __init__(self, root: Path) -> None:
        self._root, self._states = root, dict[Stage, State]()
        self._timeout_seconds = Params.from_workspace(Workspace(root)).stage_timeout_seconds

    def run_stage(
        self,
        stage: Stage,
        force: bool = False,
        incremental: bool = False,
        training_run: TrainingRun | None = None,
    ) -> None:
        parent_states = [state for parent, state in self._states.items() if stage.depends_on(parent)]
        stage_task: Any = _run_stage_task.with_options(timeout_seconds=self._timeout_seconds)
        self._states[stage] = stage_task(
            self._root, stage, force, incremental, training_run, wait_for=parent_states, return_state=True
        )
        if self._states[stage].name == "TimedOut":
            raise LiveteeError(describe_timeout(stage.command, self._timeout_seconds))
        self._states[stage].result()


def run_until(root: Path, *targets: str, incremental: bool = False, force: bool = False) -> None:
    """Brings `targets` and their ancestors up to date.

    `incremental` keeps the existing output files, and `force` reruns `targets`.
    """
    runner, keys = StageRunner(root), [target.partition("@")[2] for target in targets]
    for stage in read_stage_graph(root, keys).plan_stages(*targets):
        runner.run_stage(stage, force and stage.target in targets, incremental and not stage.is_validation)
