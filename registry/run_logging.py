"""Logs a run's parameters, inputs, metrics and artifacts to MLflow."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param
from PIL import Image

from livetee.training.history import LOSS_NAMES, TrainingHistory


@dataclass(frozen=True)
class RunRecord:
    experiment: str
    title: str
    params: dict[str, Any]
    tags: dict[str, str]
    metrics: dict[str, float]
    samples: Path | None = None
    histories: Sequence[TrainingHistory] = ()
    input_hashes: dict[str, str] = field(default_factory=dict)  # DVC's, by path in the workspace


def create_loss_metrics(phase: str, row: dict[str, Any]) -> list[Metric]:
    timestamp_ms = int(time.time() * 1000)
    return [
        Metric(f"{phase}_{name}", row[name], timestamp_ms, row["step"]) for name in LOSS_NAMES if name in row
    ]


def _create_dataset_input(path: str, digest: str) -> DatasetInput:
    context = "evaluation" if path.startswith("data/pairs/") else "training"
    dataset = Dataset(path, digest, "local", json.dumps({"uri": path}))
    return DatasetInput(dataset, [InputTag("mlflow.data.context", context)])


def log_record(client: mlflow.MlflowClient, run_id: str, record: RunRecord) -> None:
    """Skips the points of the loss curves that were logged during training."""
    timestamp_ms = int(time.time() * 1000)
    losses = [
        metric
        for history in record.histories
        for phase, curve in history.phase_curves.items()
        for row in curve
        for metric in create_loss_metrics(phase, row)
    ]
    logged_points = {
        (key, metric.step)
        for key in {metric.key for metric in losses}
        for metric in client.get_metric_history(run_id, key)
    }
    metrics = [Metric(name, value, timestamp_ms, 0) for name, value in record.metrics.items()]
    metrics += [metric for metric in losses if (metric.key, metric.step) not in logged_points]
    for history in record.histories:
        for phase, step, path in history.list_previews():
            with Image.open(path) as image:
                client.log_image(run_id, image, key=phase, step=step, synchronous=True)
        if history.rates_plot.exists():
            client.log_artifact(run_id, str(history.rates_plot), "samples")
    client.log_batch(run_id, metrics, [Param(name, str(value)) for name, value in record.params.items()])
    if record.input_hashes:
        client.log_inputs(run_id, [_create_dataset_input(*item) for item in record.input_hashes.items()])
    if record.samples:
        client.log_artifacts(run_id, str(record.samples), "samples")
