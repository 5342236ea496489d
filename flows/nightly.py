"""The nightly flow: champion evaluation, drift checks and a push."""

from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from livetee.errors import LiveteeError, report_warning
from livetee.flows.training import prepare_scenes
from livetee.model_kinds import Material, ModelKind, get_model_name
from livetee.monitoring.feature_log import FeatureLog
from livetee.orchestration.drift_reference import read_drift_reference, update_drift_reference
from livetee.orchestration.dvc_storage import push_data
from livetee.orchestration.flow_session import open_flow_session
from livetee.orchestration.prefect_artifacts import publish_image, publish_markdown
from livetee.orchestration.stage_task import run_until
from livetee.orchestration.webhook import FAILURE_HOOKS, raise_if_failures
from livetee.registry.client import open_registry
from livetee.registry.provenance import get_code_version
from livetee.registry.run_logging import RunRecord
from livetee.runtime.design import Design
from livetee.runtime.material import read_material_name
from livetee.workspace.catalog import Catalog
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.dvc_adapter import has_remote
from livetee.workspace.images import has_champion_of_other_image
from livetee.workspace.layout import Workspace
from livetee.workspace.names import BASE_PRINT

MIN_DRIFT_SAMPLES, RETENTION_DAYS = 20, 30
MIN_DETECTION_RATE = 0.8  # of a print's held-out scenes
uncached_task = task(cache_policy=NO_CACHE)


def _log_metrics(workspace: Workspace, kind: str, key: str, metrics: dict[str, float]) -> None:
    name, version = (
        get_model_name(kind, key),
        PromotionResult.read_file(workspace.get_champion_directory(kind, key)).champion,
    )
    params = {"model": name, "version": version}
    open_registry(workspace).log_run(
        RunRecord("nightly", f"{name} v{version}", params, get_code_version(), metrics)
    )
    summary = ", ".join(f"{metric} {value:.4g}" for metric, value in metrics.items())
    publish_markdown(f"`{name}` version {version}: {summary}", "Champion")


def _score_without_pairs(workspace: Workspace, key: str) -> dict[str, float]:
    """On validation scenes, because the pairs show another image than the champion's."""
    from livetee.evaluation.design_validation import DesignValidation
    from livetee.evaluation.tracking import summarize_scores

    validation = DesignValidation.from_workspace(workspace, key)
    directory = workspace.get_champion_directory(ModelKind.DESIGN, key)
    champion = Design.from_version(
        directory, validation.tee.tracker.texture.aspect, validation.tee.general_finisher
    )
    means = summarize_scores(validation.score_cases({"champion": champion})["champion"])
    return {f"valid_{name}": value for name, value in means.items()}


@uncached_task
def reevaluate_design(root: Path, key: str) -> None:
    from livetee.evaluation.version_comparison import score_versions  # loads torch

    workspace = Workspace(root)
    entry = Catalog.from_workspace(workspace).designs[key]
    champion_directory = workspace.get_champion_directory(ModelKind.DESIGN, key)
    material = read_material_name(champion_directory)
    if material == Material.FLAT:
        prepare_scenes(root, entry.preset)
    if material != entry.material or has_champion_of_other_image(workspace, ModelKind.DESIGN, key):
        if material == Material.FLAT:
            _log_metrics(workspace, ModelKind.DESIGN, key, _score_without_pairs(workspace, key))
        else:
            report_warning(
                f"skipped {key}: the workspace has no renders of its champion's image in {material}"
            )
        return
    run_until(root, entry.data_target)
    means = score_versions(workspace, key, {"champion": champion_directory}).means
    baseline, label = (
        ("baked", "the baked texture") if entry.has_material else ("composite", "the plain composite")
    )
    distance, baseline_distance = (means[name]["perceptual_distance"] for name in ("champion", baseline))
    _log_metrics(
        workspace,
        ModelKind.DESIGN,
        key,
        means["champion"] | {f"{baseline}_perceptual_distance": baseline_distance},
    )
    if entry.model != "none" and not distance < baseline_distance:
        raise LiveteeError(
            f"its champion is no better than {label}: perceptual distance "
            f"{distance:.3f} against {baseline_distance:.3f}"
        )


@uncached_task
def reevaluate_print(root: Path, key: str) -> None:
    from livetee.evaluation.print_models import score_print_models

    workspace = Workspace(root)
    prepare_scenes(root, Catalog.from_workspace(workspace).prints[key].preset)
    metrics = score_print_models(workspace, key, workspace.get_champion_directory(ModelKind.PRINT, key))
    _log_metrics(workspace, ModelKind.PRINT, key, metrics)
    if metrics["found"] < MIN_DETECTION_RATE:
        raise LiveteeError(
            f"its champion finds it in only {metrics['found']:.0%} of held-out scenes; "
            f"the minimum is {MIN_DETECTION_RATE:.0%}"
        )


@uncached_task
def watch_drift(root: Path, key: str) -> None:
    from livetee.monitoring.drift import DriftReport

    workspace = Workspace(root)
    feature_log = FeatureLog(workspace, key)
    feature_log.delete_older_than(RETENTION_DAYS)
    if len(features := list(feature_log.read_recent(1))) >= MIN_DRIFT_SAMPLES:
        for preset in Catalog.from_workspace(workspace).scene_sets:  # a material renders no scenes
            prepare_scenes(root, preset)
        update_drift_reference(workspace, key)
        drift = DriftReport(read_drift_reference(workspace, key), features)
        publish_markdown(str(drift), f"Drift of {key}")
        publish_image(drift.write(workspace.get_report_directory("drift", key)), f"Drift of {key}")
        if drift.drifted:
            raise LiveteeError(drift.summary_line)


@flow(name="nightly", **FAILURE_HOOKS)
def nightly_flow(root: Path) -> None:
    """Promotes nothing. Runs every check, and then fails if any of them did."""
    workspace, failures = Workspace(root), dict[str, Exception]()
    with open_flow_session(workspace):
        catalog = Catalog.from_workspace(workspace)
        checks = [(watch_drift, ModelKind.PRINT, key) for key in (BASE_PRINT, *catalog.prints)]
        for check, kind in ((reevaluate_print, ModelKind.PRINT), (reevaluate_design, ModelKind.DESIGN)):
            keys_with_champion = [
                key
                for key in catalog.get_entries(kind)
                if PromotionResult.read_file(workspace.get_champion_directory(kind, key)).champion
            ]
            checks += [(check, kind, key) for key in keys_with_champion]
        for check, kind, key in checks:
            try:
                check(root, key)
            except (LiveteeError, OSError) as error:
                failures[f"{get_model_name(kind, key)} ({check.name.replace('_', ' ')})"] = error
        if has_remote(root):
            try:
                push_data(workspace)
            except LiveteeError as error:
                failures["push"] = error
        raise_if_failures(failures)
