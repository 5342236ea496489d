"""Removes a design or a print from the catalog, DVC, champions/ and MLflow."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from livetee.errors import LiveteeError
from livetee.model_kinds import ModelKind, get_model_name
from livetee.orchestration.design_watcher import list_inbox_files
from livetee.orchestration.dvc_storage import update_pins
from livetee.registry.client import open_registry
from livetee.workspace.catalog import Catalog
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.dvc_adapter import read_stage_graph, remove_path, revert_stages
from livetee.workspace.dvc_lock_file import read_entries, read_entry_texts, write_entry_texts
from livetee.workspace.layout import Workspace
from livetee.workspace.listings import write_listings
from livetee.workspace.names import BASE_PRINT, derive_name, make_design_key, validate_name
from livetee.workspace.params import Params
from livetee.workspace.stage_graph import OUTPUT_DIRECTORIES


@dataclass(frozen=True)
class Removal:
    kind: str
    keys: list[str]  # of catalog entries
    image_files: list[Path]  # empty if another entry still uses the image

    def __str__(self) -> str:
        return ", ".join([get_model_name(self.kind, key) for key in self.keys] or map(str, self.image_files))


def _list_design_files(workspace: Workspace, name: str) -> list[Path]:
    """Includes the inbox's originals, which would otherwise be onboarded again."""
    files = []
    for file in list_inbox_files(workspace):
        with suppress(LiveteeError):
            if derive_name(file) == name:
                files.append(file)
    return files


def _check_print_is_unused(workspace: Workspace, catalog: Catalog, name: str) -> None:
    if keys := [key for key, entry in catalog.designs.items() if entry.print == name]:
        names = " ".join(get_model_name(ModelKind.DESIGN, key) for key in keys)
        raise LiveteeError(f"the print {name!r} has designs; remove them first: livetee remove {names}")
    if Params.from_workspace(workspace).schedule.print == name:
        raise LiveteeError(f"params.yaml has the print {name!r} as schedule.print; change that first")


def plan_removal(workspace: Workspace, text: str) -> Removal:
    """`text` is NAME, design.NAME (on every print), design.NAME.PRINT or print.NAME."""
    catalog, parts = Catalog.from_workspace(workspace), [validate_name(part) for part in text.split(".")]
    prefix = parts.pop(0) if len(parts) > 1 and parts[0] in ("design", "print") else None
    name, candidates = parts[0], []
    if prefix != "print" and len(parts) <= 2:
        all_keys = [key for key, entry in catalog.designs.items() if entry.design == name]
        keys = [key for key in all_keys if len(parts) == 1 or key == make_design_key(*parts)]
        files = _list_design_files(workspace, name) if keys == all_keys else []
        if keys or (files and len(parts) == 1):
            candidates.append(Removal(ModelKind.DESIGN, keys, files))
    if prefix != "design" and len(parts) == 1 and name in catalog.prints:
        files = [path for path in [workspace.get_image_path(ModelKind.PRINT, name)] if path.exists()]
        candidates.append(Removal(ModelKind.PRINT, [name], files))
    if len(candidates) > 1:
        raise LiveteeError(f"{name!r} is both a design and a print; give design.{name} or print.{name}")
    if not candidates:
        raise LiveteeError(
            f"the shipped print {BASE_PRINT!r} cannot be removed"
            if parts == [BASE_PRINT]
            else f"there is no design or print {text!r}; see `livetee models list`"
        )
    if candidates[0].kind == ModelKind.PRINT:
        _check_print_is_unused(workspace, catalog, name)
    return candidates[0]


def _delete_registered_models(workspace: Workspace, removal: Removal) -> None:
    """Leaves a model of the same name that only another workspace registered."""
    registry = open_registry(workspace)
    update_pins(workspace)
    for key in removal.keys:
        if registry.knows_run(
            PromotionResult.read_file(workspace.get_champion_directory(removal.kind, key)).run
        ):
            registry.delete_model(get_model_name(removal.kind, key))
    update_pins(workspace)


def _delete_listings(workspace: Workspace, removed_keys: list[str]) -> None:
    """Keeps those of a design that remains on another print."""
    catalog = Catalog.from_workspace(workspace)
    designs = {entry.design for key, entry in catalog.designs.items() if key not in removed_keys}
    write_listings(
        workspace, {key: entry for key, entry in catalog.listings.items() if entry.design in designs}
    )


def _delete_lock_entries(root: Path, key: str, paths: list[Path]) -> None:
    """Those that write below `paths`. A design keeps the entries of the stages of its earlier materials."""
    entries = read_entries(root, [target for target in read_entry_texts(root) if target.endswith(f"@{key}")])
    if targets := [
        target
        for target, entry in entries.items()
        if any((root / out["path"]).is_relative_to(path) for out in entry.get("outs", ()) for path in paths)
    ]:
        write_entry_texts(root, dict.fromkeys(targets))


def apply_removal(workspace: Workspace, removal: Removal) -> Path | None:
    """Needs the workspace's lock. Returns the directory to which it moved the images, if there were any."""
    _delete_registered_models(workspace, removal)
    if removal.kind == ModelKind.DESIGN:
        _delete_listings(workspace, removal.keys)
    root, catalog = workspace.root, Catalog.from_workspace(workspace)
    graph = read_stage_graph(root, removal.keys)
    for key in removal.keys:
        sections = [removal.kind, *["locator_studies"] * (removal.kind == ModelKind.PRINT)]
        stages = [stage for section in sections for stage in graph.list_own_stages(section, key)]
        entry = catalog.get_entries(removal.kind).pop(key)
        paths = [root / directory / key for section in sections for directory in OUTPUT_DIRECTORIES[section]]
        if removal.kind == ModelKind.PRINT:
            catalog.locator_studies.pop(key, None)
            stages.append(graph.get_stage(f"measure_drift_reference@{key}+{entry.preset}"))
            paths += [
                workspace.get_report_directory("drift", key),
                workspace.state_directory / "sightings" / key,
            ]
            if entry.footage and all(other.footage != entry.footage for other in catalog.prints.values()):
                paths += [root / entry.footage, root / f"{entry.footage}.dvc"]
        revert_stages(root, stages, {})
        _delete_lock_entries(root, key, paths)
        for path in paths:
            remove_path(path)
    backup_directory = None
    if removal.image_files:
        (parent := workspace.state_directory / "removed").mkdir(exist_ok=True)
        backup_directory = Path(tempfile.mkdtemp(prefix=f"{removal.image_files[0].stem}-", dir=parent))
        for file in removal.image_files:
            directory = backup_directory / file.parent.relative_to(root / removal.kind)
            directory.mkdir(exist_ok=True)
            file.move_into(directory)
    catalog.write_file(workspace)  # last, so that an interrupted removal can be repeated
    return backup_directory
