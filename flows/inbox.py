"""The inbox flow, which onboards the files that the watcher of designs/ reports."""

from pathlib import Path

from prefect import flow

from livetee.errors import InvalidDesignError, LiveteeError
from livetee.flows.commands import onboard_designs
from livetee.media.designs import read_still
from livetee.model_kinds import Material, ModelKind
from livetee.orchestration.design_watcher import cancel_retries, list_design_entries
from livetee.orchestration.webhook import FAILURE_HOOKS, raise_if_failures
from livetee.workspace.images import ImageImport, is_same_image, prepare_import
from livetee.workspace.layout import Workspace
from livetee.workspace.names import derive_name


def _resolve_file(workspace: Workspace, file_name: str) -> Path:
    """Of the directories in `file_name`, only one that names a material is kept."""
    path = Path(file_name)
    return workspace.root / "designs" / (path.parent.name * (path.parent.name in list(Material))) / path.name


def _prepare_imports(
    workspace: Workspace, file_names: list[str]
) -> tuple[dict[str, ImageImport], dict[str, Exception]]:
    """Returns the imports and the errors, by file name. Files in a material's directory come first."""
    images, errors, first_files = dict[str, ImageImport](), dict[str, Exception](), dict[str, Path]()
    for file_name in sorted(file_names, key=lambda file_name: "/" not in file_name):
        file = _resolve_file(workspace, file_name)
        try:
            image = prepare_import(workspace, file, ModelKind.DESIGN, derive_name(file))
            if (first_file := first_files.setdefault(image.name, file)) == file:
                images[file_name] = image
            elif "/" in file_name and first_file.parent != file.parent:
                raise LiveteeError(
                    f"{first_file.name} is also in {first_file.parent.name}/; rename one of them"
                )
            elif not is_same_image(first_file, file, read_still):
                raise LiveteeError(f"{first_file.name} gets the same name; rename one of them")
        except LiveteeError as error:
            errors[file_name] = error
    return images, errors


@flow(name="inbox", **FAILURE_HOOKS)
def inbox_flow(root: Path, files: list[str]) -> None:
    """Onboards `files` in designs/. A file is retried only if its content did not cause the failure."""
    workspace, retryable_files = Workspace(root), set[str]()
    images, failures = _prepare_imports(workspace, files)
    file_entries = [
        (file_name, entry)
        for file_name, image in images.items()
        for entry in list_design_entries(workspace, image.source)
    ]
    entries = [entry for _, entry in file_entries]
    results = onboard_designs(workspace, list(images.values()), entries) if entries else {}
    for file_name, entry in file_entries:
        if isinstance(result := results[entry.catalog_key], Exception):
            failures[file_name] = result
            if not isinstance(result, InvalidDesignError):
                retryable_files.add(file_name)
        else:
            print(result.promotion, flush=True)
    cancel_retries(workspace, set(files) - retryable_files)
    raise_if_failures(failures)
