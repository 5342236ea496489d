"""Migrates a workspace to the current format, without changing its data or models."""

import copy
import shutil

from livetee.utils.atomic_write import write_atomically
from livetee.utils.yaml_io import read_yaml
from livetee.workspace.catalog import Catalog
from livetee.workspace.dvc_lock_file import format_entries, read_entries, read_entry_texts, write_entry_texts
from livetee.workspace.layout import CODE_FILE, FORMAT, MARKER, Workspace
from livetee.workspace.params import edit_params
from livetee.workspace.scaffold import GENERATED_FILES, TEMPLATE
from livetee.workspace.stage_code import update_code_file


def adopt_recorded_outputs(workspace: Workspace) -> None:
    """Edits dvc.lock as if the installed code had made its outputs, so that they are not computed again."""
    digests, root = update_code_file(workspace), workspace.root
    if not (entries := read_entries(root, read_entry_texts(root))):
        return
    from livetee.workspace.dvc_adapter import read_stage_graph

    outputs = {out["path"]: out for entry in entries.values() for out in entry.get("outs", ())}
    graph = read_stage_graph(root)
    for target, entry in entries.items():
        if (name := target.partition("@")[0]) in digests:
            entry.setdefault("params", {})[CODE_FILE] = {name: digests[name]}
        if name.startswith("evaluate_") and target in graph:  # format 4 adds the loss curves as an input
            recorded = {dependency["path"] for dependency in entry["deps"]}
            declared = {
                path.as_posix() for path in graph.get_stage(target).inputs if path.parts[0] == "models"
            }
            entry["deps"] += [dict(outputs[path]) for path in sorted((declared - recorded) & outputs.keys())]
    write_entry_texts(root, format_entries(entries))


def migrate_workspace(workspace: Workspace) -> Workspace:
    """Replaces dvc.yaml, keeping a copy, and adds the settings that params.yaml lacks."""
    if workspace.format_version == FORMAT:
        return workspace
    root, defaults = workspace.root, read_yaml(TEMPLATE / "params.yaml", keep_comments=True)
    with edit_params(workspace) as params:
        for name, value in defaults.items():
            params.setdefault(name, value)
        for name, preset in params["presets"].items():
            for phase, value in defaults["presets"].get(name, defaults["presets"]["standard"]).items():
                preset.setdefault(phase, copy.deepcopy(value))
    Catalog.from_workspace(workspace).write_file(workspace)
    backup = root / f"dvc.format-{workspace.format_version}.yaml"
    if not backup.exists():
        shutil.copyfile(root / "dvc.yaml", backup)
    with write_atomically(root / "dvc.yaml") as temporary_path:
        temporary_path.write_text((TEMPLATE / "dvc.yaml").read_text())
    adopt_recorded_outputs(workspace)
    with write_atomically(root / MARKER) as temporary_path:
        temporary_path.write_text(GENERATED_FILES[MARKER])
    return workspace
