"""What differs between the models of designs, prints, mock-ups and the tracker."""

from dataclasses import dataclass
from enum import StrEnum


class ModelKind(StrEnum):
    """The value names the kind's catalog section, MLflow experiment, and models/ and champions/ directory."""

    DESIGN = "designs"
    PRINT = "prints"
    MOCKUP = "mockups"
    TRACKER = "trackers"


class Material(StrEnum):
    """What a design is made of."""

    FLAT = "flat"
    FOIL = "foil"
    EMBROIDERY = "embroidery"
    PUFF = "puff"


BASELINE_LABELS = {"general": "the flat design", "baked": "the baked texture"}  # of a material
TRACKER_KEY = "template"  # the only model of its kind: the networks that track any print
TRACKING_SUMMARY = (
    "Found in {found:.0%} of held-out scenes, with a median UV error of {uv_error_percent:.2f}%."
)
MATERIAL_SUMMARY = (
    "Held-out perceptual distance {perceptual_distance:.3f}: {change_from_general:+.0%} against the flat "
    "design ({general_perceptual_distance:.3f}), and {change_from_baked:+.0%} against the baked texture "
    "({baked_perceptual_distance:.3f})."
)
UNTRAINED_SUMMARY = (
    "Flat ink needs no training. Held-out PSNR {psnr:.1f} dB (plain composite {composite_psnr:.1f})."
)
# Each is added to the summary of a model that has the metric.
OPTIONAL_SUMMARIES = {
    "psnr_gain": "Held-out PSNR {psnr:.2f} dB (shipped networks {shipped_psnr:.2f}): "
    "a gain of {psnr_gain:+.2f} dB, with a standard error of {psnr_gain_error:.2f}.",
    "footage_correlation_gain": "Correlation in held-out footage {footage_correlation:.3f} "
    "(shipped networks {shipped_footage_correlation:.3f}): a gain of {footage_correlation_gain:+.3f}.",
}


@dataclass(frozen=True)
class ModelSpec:
    name_prefix: str  # of a registered model's name
    flow_name: str
    final_stage: str  # the flow runs the stages of dvc.yaml that this one depends on, and then this one
    sample_sheet: str  # the file in samples/ that the flow publishes
    summary_template: str  # formatted with the model's metrics
    fallback: str  # what serves without a champion


MODEL_SPECS: dict[str, ModelSpec] = {
    ModelKind.DESIGN: ModelSpec(
        name_prefix="design",
        flow_name="onboard",
        final_stage="register_design",
        sample_sheet="sheet.png",
        summary_template="Held-out PSNR {psnr:.1f} dB "
        "(general finisher {general_psnr:.1f}, plain composite {composite_psnr:.1f}).",
        fallback="the general finisher serves",
    ),
    ModelKind.PRINT: ModelSpec(
        name_prefix="print",
        flow_name="add-print",
        final_stage="register_print",
        sample_sheet="before-after.png",
        summary_template=TRACKING_SUMMARY,
        fallback="the shipped networks serve",
    ),
    ModelKind.TRACKER: ModelSpec(
        name_prefix="tracker",
        flow_name="tracker",
        final_stage="register_tracker",
        sample_sheet="before-after.png",
        summary_template=TRACKING_SUMMARY,
        fallback="the shipped networks remain the best",
    ),
    ModelKind.MOCKUP: ModelSpec(
        name_prefix="mockup",
        flow_name="mockups",
        final_stage="register_mockup",
        sample_sheet="before-after.png",
        summary_template="Held-out PSNR {psnr:.1f} dB "
        "(flat paste {flat_psnr:.1f}, multiplied paste {multiplied_psnr:.1f}).",
        fallback="the shipped models serve",
    ),
}


def format_summary(kind: str, metrics: dict[str, float]) -> str:
    optional = [template for metric, template in OPTIONAL_SUMMARIES.items() if metric in metrics]
    template = MODEL_SPECS[kind].summary_template
    if "change_from_baked" in metrics:
        template = MATERIAL_SUMMARY
    elif kind == ModelKind.DESIGN and "train_steps" not in metrics:
        template = UNTRAINED_SUMMARY
    return "\n".join([template, *optional]).format(**metrics)


def get_model_name(kind: str, key: str) -> str:
    """Such as design.sunset, design.sunset.poster (on the print 'poster') or print.poster."""
    return f"{MODEL_SPECS[kind].name_prefix}.{key.replace('+', '.')}"


def parse_model_name(name: str) -> tuple[str, str]:
    """Returns the kind and the key. The kind is empty for a model that another program registered."""
    prefix, *key_parts = name.split(".")
    kinds = {spec.name_prefix: kind for kind, spec in MODEL_SPECS.items()}
    return kinds.get(prefix, ""), "+".join(key_parts)


def get_final_target(kind: str, key: str) -> str:
    """The DVC target that registers the model, such as register_design@sunset."""
    return f"{MODEL_SPECS[kind].final_stage}@{key}"
