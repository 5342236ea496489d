"""Makes champions/ follow MLflow's `champion` aliases, and the shipped weights of this installation."""

import os
from functools import cache

from livetee.errors import LiveteeError, print_error
from livetee.model_kinds import ModelKind, get_final_target, parse_model_name
from livetee.registry.client import open_registry
from livetee.registry.promotion import Gate
from livetee.workspace.catalog import Catalog
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.layout import Workspace

_print_error_once = cache(print_error)


def record_champion(workspace: Workspace, gate: Gate) -> None:
    """Otherwise `dvc checkout` would undo a change of champion that was made outside the stage."""
    from livetee.workspace.dvc_adapter import record_outputs

    if gate.key in Catalog.from_workspace(workspace).get_entries(gate.kind):
        record_outputs(workspace.root, get_final_target(gate.kind, gate.key))


def sync_champions(workspace: Workspace) -> list[str]:
    """Returns a sentence for each change. Needs no workspace lock. DVC changes the working directory."""
    has_store = os.environ.get("MLFLOW_TRACKING_URI") or (workspace.state_directory / "mlflow.db").exists()
    aliases, changes = open_registry(workspace).list_champions() if has_store else {}, []
    for name, version in aliases.items():
        kind, key = parse_model_name(name)
        state = PromotionResult.read_file(workspace.get_champion_directory(kind, key))
        if state.name and state.champion != version:
            try:
                if (gate := Gate(workspace, kind, key)).follow_alias():
                    record_champion(workspace, gate)
                    serving = (
                        f"version {version} serves" if version else gate.read_result().describe_fallback()
                    )
                    changes.append(f"{name}: the champion alias was moved in MLflow, so {serving}.")
            except LiveteeError as error:  # one model must not block the others
                _print_error_once(f"cannot follow the champion alias of {name}: {error}")
    for state_file in workspace.root.glob("champions/prints/*.json"):
        if (gate := Gate(workspace, ModelKind.PRINT, state_file.stem)).renew_shipped_networks():
            record_champion(workspace, gate)
            changes.append(f"{gate.name}: the shipped networks of this release serve.")
    return changes
