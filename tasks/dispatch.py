"""Finds the function for a stage of dvc.yaml, and runs it, importing only its module.

A stage function is a public function of this package with the parameters (workspace, key).
"""

import ast
import gc
import importlib
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from livetee.errors import LiveteeError, serialize_error
from livetee.utils.stage_log import record_standard_streams
from livetee.workspace.layout import Workspace

# If a flow names a file here, a stage writes its error to that file instead of the terminal.
ERROR_FILE_VARIABLE = "LIVETEE_ERROR_FILE"


@dataclass(frozen=True)
class StageDefinition:
    module_name: str
    returns_plan: bool  # of Blender shards, which any Dask worker may run

    @property
    def is_training(self) -> bool:
        """Whether any Dask worker may run the stage, given only its declared inputs."""
        return self.module_name.startswith("train_")


@cache
def _index_stage_functions() -> dict[str, StageDefinition]:
    """Parses the modules, because importing them all would take seconds."""
    return {
        node.name: StageDefinition(path.stem, bool(node.returns and ast.unparse(node.returns) == "Plan"))
        for path in Path(__file__).parent.glob("[a-z]*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
        if len(node.args.args) == 2 and node.args.args[0].arg == "workspace"
    }


def get_stage_definition(name: str) -> StageDefinition:
    if name not in _index_stage_functions():
        raise LiveteeError(f"there is no stage {name!r}; see dvc.yaml")
    return _index_stage_functions()[name]


def get_stage_function(name: str) -> Callable[[Workspace, str], Any]:
    return getattr(importlib.import_module(f"livetee.tasks.{get_stage_definition(name).module_name}"), name)


def _import_stage_without_gc(name: str) -> Callable[[Workspace, str], Any]:
    """Garbage collection would take half of the import time."""
    gc.disable()
    try:
        return get_stage_function(name)
    finally:
        gc.freeze()
        gc.enable()


def run_stage(workspace: Workspace, name: str, key: str) -> None:
    record_standard_streams()
    warnings.filterwarnings("ignore", category=FutureWarning)
    try:
        if plan := _import_stage_without_gc(name)(workspace, key):
            plan.run(workspace.root)
    except (LiveteeError, OSError) as error:
        if ERROR_FILE_VARIABLE not in os.environ:
            raise
        Path(os.environ[ERROR_FILE_VARIABLE]).write_text(serialize_error(error))
        raise SystemExit(1) from None
