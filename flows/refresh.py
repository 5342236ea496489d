"""The refresh flow: more scenes, and retraining through the gate."""

from pathlib import Path

from prefect import flow

from livetee.errors import LiveteeError, report_warning
from livetee.flows.training import prepare_scenes, run_design_flows, run_model_flow
from livetee.model_kinds import ModelKind, get_model_name
from livetee.orchestration.flow_session import open_flow_session
from livetee.orchestration.webhook import FAILURE_HOOKS, raise_if_failures
from livetee.runtime.material import read_material_name
from livetee.workspace.catalog import Catalog
from livetee.workspace.images import has_champion_of_other_image
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params, edit_params


def _add_scenes(workspace: Workspace, preset: str) -> None:
    """A simulation's seed is its index, so existing simulations do not change."""
    config = Params.from_workspace(workspace).schedule
    prepare_scenes(workspace.root, preset)
    if (marker := workspace.staging_directory / f"refreshed-{preset}").exists():
        return
    with edit_params(workspace) as params:
        counts = params["presets"][preset]["simulate"]
        target_count = min(counts["train"] + config.more_simulations, config.most_simulations)
        counts["train"] = max(counts["train"], target_count)
    marker.touch()
    prepare_scenes(workspace.root, preset, incremental=True)


def _list_trainable_keys(workspace: Workspace, catalog: Catalog, kind: str) -> list[str]:
    """A refresh never changes which image or material serves; only an onboarding does."""
    keys = []
    for key in catalog.get_entries(kind):
        image_path = workspace.get_image_path(kind, catalog.get_image_name(kind, key))
        champion_directory = workspace.get_champion_directory(kind, key)
        material = read_material_name(champion_directory) if any(champion_directory.glob("*")) else None
        if kind == ModelKind.DESIGN and material not in (None, catalog.designs[key].material):
            report_warning(f"skipped {get_model_name(kind, key)}: its champion is in another material")
        elif image_path.exists() and not has_champion_of_other_image(workspace, kind, key):
            keys.append(key)
        else:
            report_warning(
                f"skipped {get_model_name(kind, key)}: {image_path} is missing or is not its champion's image"
            )
    return keys


@flow(name="refresh", **FAILURE_HOOKS)
def refresh_flow(root: Path) -> None:
    """Renders more scenes, and trains everything again. The gate decides what serves."""
    workspace, failures = Workspace(root), dict[str, Exception]()
    with open_flow_session(workspace):
        catalog = Catalog.from_workspace(workspace)
        presets = {entry.preset for entry in catalog.prints.values()}
        for preset in sorted(presets | {entry.preset for entry in catalog.designs.values()}):
            _add_scenes(workspace, preset)
        for key in _list_trainable_keys(workspace, catalog, ModelKind.PRINT):
            try:
                run_model_flow(root, ModelKind.PRINT, key)
            except (LiveteeError, OSError) as error:
                failures[get_model_name(ModelKind.PRINT, key)] = error
        failures |= run_design_flows(root, _list_trainable_keys(workspace, catalog, ModelKind.DESIGN))
        for marker in workspace.staging_directory.glob("refreshed-*"):
            marker.unlink()
        raise_if_failures(failures)
