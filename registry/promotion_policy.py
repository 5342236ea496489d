"""The gate's criteria for each model kind: a paired gain beyond noise, on validation data.

Each check takes the candidate's metrics and the champion's directory, if there is a comparable champion. It
returns the reason for rejection, or None. Scoring imports torch, so it is imported only when needed.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from livetee.evaluation.paired_gain import PairedGain
from livetee.model_kinds import BASELINE_LABELS, ModelKind
from livetee.resources import BUNDLED_MOCKUP_DIRECTORY, BUNDLED_TEMPLATE_DIRECTORY
from livetee.runtime.design import Design, find_trained_model
from livetee.runtime.material import read_baseline_name
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Method, Workspace
from livetee.workspace.params import Params

LATENCY_TOLERANCE = 1.5  # factor on the general finisher's latency that is accepted even above the budget
LATENCY_RETRY_COUNT = 3  # further measurements, all of which must be too slow for a rejection

Metrics = dict[str, float]


def _check_distances(candidate: list[float], baselines: dict[str, list[float]]) -> str | None:
    """The values are the perceptual distances of the same cases."""
    for name, distances in baselines.items():
        gain = PairedGain.from_scores(distances, candidate)
        if not gain.is_improvement:
            return (
                f"did not beat {name} beyond noise (a gain of {gain.mean:+.4f} +/- {gain.noise_margin:.4f} "
                "in perceptual distance on validation scenes)"
            )
    return None


def _check_latency(budget_ms: float, metrics: Metrics, measure: Callable[[], list[float]]) -> str | None:
    """`measure` returns the candidate's latency and the general finisher's."""
    latency_ms, general_ms = metrics["latency_ms"], metrics["general_latency_ms"]
    for retry_index in range(LATENCY_RETRY_COUNT + 1):
        if retry_index:
            latency_ms, general_ms = measure()
        if latency_ms <= max(budget_ms, LATENCY_TOLERANCE * general_ms):
            return None
    return f"takes {latency_ms:.0f} ms a frame, over the budget of {budget_ms:g}"


def _select_distances(scores: dict[str, list[Metrics]]) -> dict[str, list[float]]:
    return {name: [case["perceptual_distance"] for case in cases] for name, cases in scores.items()}


def _check_material(workspace: Workspace, key: str, champion: Path | None) -> str | None:
    from livetee.evaluation.material import MaterialComparison

    directory = workspace.get_model_directory(ModelKind.DESIGN, key) / "export"
    versions = {"candidate": directory} | ({"the champion": champion} if champion else {})
    distances = _select_distances(MaterialComparison(workspace, key, versions).score_cases("valid"))
    baseline = read_baseline_name(directory)
    others = {BASELINE_LABELS[baseline]: distances[baseline]} | {
        name: distances[name] for name in versions if name != "candidate"
    }
    return _check_distances(distances["candidate"], others)


def _check_design(workspace: Workspace, key: str, metrics: Metrics, champion: Path | None) -> str | None:
    entry = Catalog.from_workspace(workspace).designs[key]
    if entry.has_material:
        return _check_material(workspace, key, champion)
    if entry.model == "none":  # it is the baseline itself, which a trained champion has beaten
        return "is not trained" if champion and find_trained_model(champion) else None
    from livetee.evaluation.design_validation import DesignValidation

    validation = DesignValidation.from_workspace(workspace, key)
    directory = workspace.get_model_directory(ModelKind.DESIGN, key) / "export"
    general = validation.tee.design(directory / "design.png")
    candidate = Design.from_version(directory, general.texture.aspect, general.finisher)
    designs = {"candidate": candidate}
    if champion:
        designs["the champion"] = Design.from_version(champion, general.texture.aspect, general.finisher)
    designs["the general finisher" if general.finisher else "the untrained drawing"] = general
    distances = _select_distances(validation.score_cases(designs))
    return _check_distances(distances.pop("candidate"), distances) or _check_latency(
        Params.from_workspace(workspace).latency_budget_ms,
        metrics,
        lambda: validation.measure_latencies_ms([candidate, general]),
    )


def _check_tracking(workspace: Workspace, kind: str, key: str, champion: Path | None) -> str | None:
    """A gain in scenes or footage, a loss in neither, and no more false finds."""
    from livetee.evaluation.template_models import HeldOutSet

    held_out = HeldOutSet.from_workspace(workspace, kind, key, "valid")
    candidate = workspace.get_model_directory(kind, key) / "export"
    scores, measure_false_find_rate = (
        held_out.score_models(candidate),
        cache(held_out.measure_false_find_rate),
    )
    if not any(case["found"] for case in scores.case_scores):
        return "found the print in no validation scene"
    for name, directory in (("the shipped networks", BUNDLED_TEMPLATE_DIRECTORY), ("the champion", champion)):
        if directory is None:
            continue
        baseline = held_out.score_models(directory)
        gains = [PairedGain.from_scores(scores.psnr_values, baseline.psnr_values)]
        details = f"{gains[0].mean:+.2f} +/- {gains[0].noise_margin:.2f} dB on validation scenes"
        if len(held_out.footage_files) > 1:
            gains.append(PairedGain.from_scores(scores.footage_correlations, baseline.footage_correlations))
            details += (
                f", correlation {gains[1].mean:+.3f} +/- {gains[1].noise_margin:.3f} in validation footage"
            )
        if any(gain.is_regression for gain in gains) or not any(gain.is_improvement for gain in gains):
            return f"did not beat {name} beyond noise ({details})"
        if (rate := measure_false_find_rate(candidate)) and rate > measure_false_find_rate(directory):
            return (
                f"found the print in other artwork more often than {name} ({rate:.0%} of validation scenes)"
            )
    return None


def _check_tracker(workspace: Workspace, key: str, metrics: Metrics, champion: Path | None) -> str | None:
    return _check_tracking(workspace, ModelKind.TRACKER, key, champion)


def _check_print(workspace: Workspace, key: str, metrics: Metrics, champion: Path | None) -> str | None:
    return _check_tracking(workspace, ModelKind.PRINT, key, champion)


def _check_mockup(workspace: Workspace, method: str, metrics: Metrics, champion: Path | None) -> str | None:
    """A diffusion method has no shipped model, so its first version has no baseline."""
    baselines = {"the champion": champion} if champion else {}
    if method == Method.SURFACE:
        baselines["the shipped models"] = BUNDLED_MOCKUP_DIRECTORY
    if not baselines:
        return None
    from livetee.evaluation.mockup import measure_validation_distances

    candidate = workspace.get_model_directory(ModelKind.MOCKUP, method) / "export"
    distances = measure_validation_distances(workspace, method, {"candidate": candidate} | baselines)
    return _check_distances(distances.pop("candidate"), distances)


PROMOTION_CHECKS: dict[str, Callable[[Workspace, str, Metrics, Path | None], str | None]] = {
    ModelKind.DESIGN: _check_design,
    ModelKind.PRINT: _check_print,
    ModelKind.MOCKUP: _check_mockup,
    ModelKind.TRACKER: _check_tracker,
}
