"""The flows that train. They name a target, and dvc.yaml determines the stages and their order."""

import os
from collections.abc import Callable
from pathlib import Path

from prefect import flow

from livetee.errors import LiveteeError
from livetee.model_kinds import MODEL_SPECS, ModelKind, get_final_target
from livetee.orchestration.drift_reference import BASE_PRINT_TARGET
from livetee.orchestration.environment import SCHEDULER_VARIABLE
from livetee.orchestration.prefect_artifacts import publish_image, publish_validation_report
from livetee.orchestration.stage_execution import run_concurrently
from livetee.orchestration.stage_task import StageRunner, detect_termination, log_prefix, run_until
from livetee.registry.client import open_registry
from livetee.registry.training_run import TrainingRun, open_training_run
from livetee.utils.hashing import compute_digest
from livetee.workspace.catalog import Catalog
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.dvc_adapter import read_stage_graph
from livetee.workspace.layout import Workspace
from livetee.workspace.stage_graph import Stage

MAX_CONCURRENT_DESIGNS = 2  # on one machine: training uses every core, but the other stages use one


def prepare_scenes(root: Path, preset: str, incremental: bool = False) -> None:
    run_until(root, f"validate_scenes@{preset}", incremental=incremental)


def train_model(
    workspace: Workspace,
    runner: StageRunner,
    kind: str,
    key: str,
    stages: list[Stage],
    force: bool = False,
    training_run: TrainingRun | None = None,
) -> None:
    """Runs `stages` and publishes their reports. `force` reruns those that write to the model's directory."""
    validation_end = max((index + 1 for index, stage in enumerate(stages) if stage.is_validation), default=0)
    with publish_validation_report(workspace.root, [stage for stage in stages if stage.is_validation]):
        for stage in stages[:validation_end]:
            runner.run_stage(stage)
    for stage in stages[validation_end:]:
        is_own = stage.writes_below("models", kind, key)
        runner.run_stage(stage, force and is_own, training_run=training_run if is_own else None)
    publish_image(
        workspace.get_model_directory(kind, key) / "samples" / MODEL_SPECS[kind].sample_sheet, "Sample sheet"
    )


def _needs_registration(workspace: Workspace, kind: str, key: str) -> bool:
    """DVC cannot detect that the store lacks the version, or that a rejection for latency may be noise."""
    result = PromotionResult.read_file(workspace.get_champion_directory(kind, key))
    is_provisional = result.was_too_slow and result.champion != result.latest
    return is_provisional or not open_registry(workspace).has_run(result.run)


@flow(flow_run_name="{key}")
def _model_flow(root: Path, kind: str, key: str, force: bool) -> None:
    workspace, graph, runner = Workspace(root), read_stage_graph(root, [key]), StageRunner(root)
    *stages, registration = graph.plan_stages(get_final_target(kind, key))
    if kind == ModelKind.DESIGN:
        image_path = workspace.get_image_path(
            kind, Catalog.from_workspace(workspace).get_image_name(kind, key)
        )
        initial_digest = compute_digest(image_path)
        runner.run_stage(graph.get_stage(BASE_PRINT_TARGET))
    with open_training_run(workspace, kind, key) as training_run:
        train_model(workspace, runner, kind, key, stages, force, training_run)
        if kind == ModelKind.DESIGN and compute_digest(image_path) != initial_digest:
            raise LiveteeError(f"{image_path} was replaced during its onboarding; onboard it again")
        runner.run_stage(registration, force or _needs_registration(workspace, kind, key))


def run_model_flow(root: Path, kind: str, key: str, force: bool = False) -> None:
    """Trains, evaluates and registers an entry of the catalog. `force` does so even if it is up to date."""
    _model_flow.with_options(name=MODEL_SPECS[kind].flow_name)(root, kind, key, force)


def run_design_flows(
    root: Path, keys: list[str], force: bool = False, on_success: Callable[[str], None] = lambda key: None
) -> dict[str, Exception]:
    """Runs them concurrently. Returns the failures by key; none of them stops the other flows."""
    failures: dict[str, Exception] = {}

    def onboard_design(key: str) -> None:
        log_prefix.set(f"{key}: " if len(keys) > 1 else "")
        try:
            run_model_flow(root, ModelKind.DESIGN, key, force)
            on_success(key)
        except (LiveteeError, OSError) as error:
            failures[key] = error

    with detect_termination():
        if len(keys) == 1:
            onboard_design(*keys)
        elif SCHEDULER_VARIABLE in os.environ:
            from livetee.orchestration.dask_executor import get_executor

            run_concurrently(onboard_design, keys, get_executor().thread_count + 1)
        else:
            run_concurrently(onboard_design, keys, MAX_CONCURRENT_DESIGNS)
    return failures


@flow(name="compare-locators", flow_run_name="{key}")
def locators_flow(root: Path, key: str, force: bool = False) -> None:
    run_until(root, BASE_PRINT_TARGET)
    run_until(root, f"compare_locators@{key}", force=force)


@flow(name="garment-network", flow_run_name="{preset}")
def garment_network_flow(root: Path, preset: str) -> None:
    run_until(root, f"evaluate_garment_network@{preset}")
