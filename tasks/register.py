"""Registers a trained model in MLflow, submits it to the gate, and installs the champion."""

import json
from dataclasses import replace
from functools import partial

from livetee.model_kinds import ModelKind, get_final_target
from livetee.registry.client import Candidate
from livetee.registry.promotion import Gate
from livetee.registry.promotion_policy import PROMOTION_CHECKS
from livetee.registry.run_description import create_run_record, describe_run
from livetee.registry.snapshot import SOURCE_FORMAT, create_snapshot
from livetee.registry.training_run import get_open_run_id, select_data_hashes
from livetee.training.history import TrainingHistory
from livetee.utils.hashing import compute_digest
from livetee.workspace.dvc_adapter import read_stage_graph
from livetee.workspace.dvc_lock_file import read_entries
from livetee.workspace.layout import CODE_FILE, Workspace


def _read_lineage(workspace: Workspace, kind: str, key: str) -> tuple[dict[str, str], dict[str, str]]:
    """From dvc.lock: the hashes of the model's input data, and a tag with each stage's code digest."""
    stages = read_stage_graph(workspace.root, [key]).plan_stages(get_final_target(kind, key))[:-1]
    entries = read_entries(workspace.root, [stage.target for stage in stages])
    hashes, tags = dict[str, str](), dict[str, str]()
    for stage in stages:
        entry = entries.get(stage.target, {})
        tags |= {f"code.{name}": value for name, value in entry.get("params", {}).get(CODE_FILE, {}).items()}
        if stage.writes_below("models", kind, key):
            hashes |= {dependency["path"]: dependency["md5"] for dependency in entry.get("deps", ())}
    return select_data_hashes(hashes), tags


def _register_model(workspace: Workspace, kind: ModelKind, key: str) -> None:
    model_directory, description = (
        workspace.get_model_directory(kind, key),
        describe_run(workspace, kind, key),
    )
    inputs = description.inputs
    record, (input_hashes, code_tags) = (
        create_run_record(workspace, kind, key),
        _read_lineage(workspace, kind, key),
    )
    record = replace(
        record,
        params=record.params | {f"{name}_hash": compute_digest(path) for name, path in inputs.items()},
        tags=record.tags | code_tags | {"source_format": str(SOURCE_FORMAT)},
        metrics=json.loads((model_directory / "metrics.json").read_text()),
        samples=model_directory / "samples",
        histories=[TrainingHistory(model_directory / name) for name in description.history_directories],
        input_hashes=input_hashes,
    )
    with create_snapshot(workspace, kind, key) as snapshot:
        run_id = get_open_run_id(workspace, kind, key)
        candidate = Candidate(
            model_directory / "export", inputs.get("print_models"), record, snapshot, run_id
        )
        check = partial(PROMOTION_CHECKS[kind], workspace, key, record.metrics)
        Gate(workspace, kind, key).submit_candidate(candidate, check)


def register_design(workspace: Workspace, key: str) -> None:
    _register_model(workspace, ModelKind.DESIGN, key)


def register_print(workspace: Workspace, name: str) -> None:
    _register_model(workspace, ModelKind.PRINT, name)


def register_tracker(workspace: Workspace, key: str) -> None:
    _register_model(workspace, ModelKind.TRACKER, key)


def register_mockup(workspace: Workspace, method: str) -> None:
    _register_model(workspace, ModelKind.MOCKUP, method)
