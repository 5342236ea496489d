"""What the CLI and the inbox call: each checks its input, updates the catalog, and runs a flow.

Modules that import Prefect are imported late, after its environment variables are set.
"""

import json
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from livetee.errors import LiveteeError, report_warning
from livetee.media.image_io import read_rgb
from livetee.model_kinds import TRACKER_KEY, ModelKind, format_summary, get_model_name
from livetee.models.pretrained import DINO, fetch_backbone_weights, fetch_vgg_weights
from livetee.orchestration.environment import enter_environment
from livetee.orchestration.flow_session import open_flow_session
from livetee.workspace.catalog import (
    Catalog,
    CatalogEntry,
    DesignEntry,
    GarmentNetworkEntry,
    MockupEntry,
    PrintEntry,
    StudyEntry,
    TrackerEntry,
)
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.footage import extract_frames, store_frames
from livetee.workspace.images import ImageImport, prepare_import, read_print
from livetee.workspace.layout import (
    ARTWORK_DIRECTORY,
    GARMENT_DIRECTORY,
    SHIRT_PHOTO_DIRECTORY,
    Method,
    Workspace,
    get_print_model_directory,
)
from livetee.workspace.lock import check_free_space, lock_workspace
from livetee.workspace.names import BASE_PRINT
from livetee.workspace.params import Params
from livetee.workspace.stage_code import update_code_file
from livetee.workspace.transaction import open_transaction

if TYPE_CHECKING:
    from livetee.evaluation.version_comparison import Comparison


@dataclass(frozen=True)
class TrainingResult:
    promotion: PromotionResult
    summary: str  # the main metrics
    before_after_path: Path
    clip_path: Path | None


def _read_result(workspace: Workspace, kind: str, key: str) -> TrainingResult:
    model_directory = workspace.get_model_directory(kind, key)
    metrics = json.loads((model_directory / "metrics.json").read_text())
    return TrainingResult(
        PromotionResult.read_file(workspace.get_champion_directory(kind, key)),
        format_summary(kind, metrics),
        model_directory / "samples" / "before-after.png",
        next(model_directory.glob("samples/*.mp4"), None),
    )


def _measure_drift_references(workspace: Workspace, print_names: list[str]) -> None:
    """Now, so that `livetee drift` answers at once. It repeats a measurement that fails here."""
    from livetee.orchestration.drift_reference import update_drift_reference

    for name in print_names:
        with suppress(LiveteeError, OSError):
            update_drift_reference(workspace, name)


def _update_listings(workspace: Workspace, onboarded_designs: list[str]) -> None:
    """A failure here is a warning, because the designs are already registered."""
    if (workspace.root / GARMENT_DIRECTORY).is_dir() or Catalog.from_workspace(workspace).listings:
        from livetee.flows.listings import listings_flow

        try:
            listings_flow(workspace.root, onboarded_designs)
        except (LiveteeError, OSError) as error:
            report_warning(f"the listing images are incomplete: {error}")


def onboard_designs(
    workspace: Workspace, images: list[ImageImport], entries: list[DesignEntry], force: bool = False
) -> dict[str, TrainingResult | Exception]:
    """Returns each entry's result or error by key. Only the entries that fail are rolled back."""
    for entry in entries:
        get_print_model_directory(workspace, entry.print)
        if entry.has_material:
            Params.from_workspace(workspace).get_material_configs(entry.preset)
    fetch_vgg_weights()
    entries_by_key: dict[str, CatalogEntry] = {entry.catalog_key: entry for entry in entries}
    with open_flow_session(workspace):
        from livetee.flows.training import run_design_flows

        with open_transaction(workspace) as transaction:
            for image in images:
                transaction.import_image(image)
            transaction.add_entries(ModelKind.DESIGN, entries_by_key)
            commit_design = partial(transaction.commit_entry, ModelKind.DESIGN)
            failures = run_design_flows(workspace.root, list(entries_by_key), force, commit_design)
        if len(failures) == len(entries_by_key):
            check_free_space(workspace)
        else:
            _measure_drift_references(workspace, [BASE_PRINT])
            _update_listings(
                workspace, [entry.design for entry in entries if entry.catalog_key not in failures]
            )
        return {
            key: failures.get(key) or _read_result(workspace, ModelKind.DESIGN, key) for key in entries_by_key
        }


def _add_model(
    workspace: Workspace,
    kind: str,
    key: str,
    entry: CatalogEntry,
    force: bool,
    image: ImageImport | None = None,
    tracked_directory: str = "",
) -> TrainingResult:
    """`tracked_directory` is the user's data, relative to the workspace, which DVC then versions."""
    with open_flow_session(workspace):
        from livetee.flows.training import run_model_flow
        from livetee.workspace.dvc_adapter import track_directory

        with open_transaction(workspace) as transaction:
            if tracked_directory:
                track_directory(workspace.root, tracked_directory)
            if image:
                transaction.import_image(image)
            transaction.add_entries(kind, {key: entry})
            run_model_flow(workspace.root, kind, key, force)
            transaction.commit_entry(kind, key)
        _measure_drift_references(workspace, [BASE_PRINT, *[key] * (kind == ModelKind.PRINT)])
    return _read_result(workspace, kind, key)


def add_print(
    workspace: Workspace,
    source: Path,
    name: str,
    entry: PrintEntry,
    footage_files: Sequence[Path] = (),
    force: bool = False,
) -> TrainingResult:
    if name.lower() == BASE_PRINT:
        raise LiveteeError(f"{BASE_PRINT!r} is the shipped print's name; choose another with --name")
    image = prepare_import(workspace, source, ModelKind.PRINT, name, read_print if entry.tuned else read_rgb)
    if not entry.tuned:
        fetch_vgg_weights()
    if footage_files:
        with tempfile.TemporaryDirectory() as directory:
            extract_frames(footage_files, Path(directory))
            entry = entry.model_copy(update={"footage": store_frames(workspace, Path(directory))})
    return _add_model(workspace, ModelKind.PRINT, name, entry, force, image, entry.footage)


def train_tracker(
    workspace: Workspace, preset: str, from_scratch: bool, force: bool = False
) -> TrainingResult:
    entry = TrackerEntry.from_workspace(workspace, preset, from_scratch)
    tracked_directory = entry.artwork if entry.artwork == ARTWORK_DIRECTORY else ""
    return _add_model(
        workspace, ModelKind.TRACKER, TRACKER_KEY, entry, force, tracked_directory=tracked_directory
    )


def train_mockups(workspace: Workspace, method: str, preset: str, force: bool = False) -> TrainingResult:
    fetch_vgg_weights()
    if method != Method.SURFACE:
        fetch_backbone_weights(DINO)
    entry = MockupEntry.from_method(method, preset, (workspace.root / SHIRT_PHOTO_DIRECTORY).is_dir())
    tracked_directory = ARTWORK_DIRECTORY if entry.photos == SHIRT_PHOTO_DIRECTORY else ""
    return _add_model(workspace, ModelKind.MOCKUP, method, entry, force, tracked_directory=tracked_directory)


def train_garment_network(workspace: Workspace, preset: str) -> Path:
    """Returns the directory of the results."""
    Params.from_workspace(workspace).get_garment_configs(preset)
    with open_flow_session(workspace):
        from livetee.flows.training import garment_network_flow
        from livetee.workspace.dvc_adapter import track_directory

        catalog = Catalog.from_workspace(workspace)
        catalog.garment_networks[preset] = GarmentNetworkEntry.from_workspace(workspace, preset)
        if catalog.garment_networks[preset].photos == SHIRT_PHOTO_DIRECTORY:
            track_directory(workspace.root, ARTWORK_DIRECTORY)
        catalog.write_file(workspace)
        garment_network_flow(workspace.root, preset)
    return workspace.get_model_directory("garments", preset)


def compare_locators(workspace: Workspace, print_name: str, preset: str, force: bool = False) -> Path:
    """Returns the directory of the results."""
    get_print_model_directory(workspace, print_name)
    with open_flow_session(workspace), open_transaction(workspace) as transaction:
        from livetee.flows.training import locators_flow

        transaction.add_entries("locator_studies", {print_name: StudyEntry(preset=preset)})
        locators_flow(workspace.root, print_name, force)
        transaction.commit_entry("locator_studies", print_name)
    return workspace.get_model_directory("locators", print_name)


def compare_design_versions(workspace: Workspace, key: str) -> Comparison:
    """Updates the pairs first, because a rollback may have restored another image."""
    enter_environment(workspace)
    with lock_workspace(workspace), tempfile.TemporaryDirectory() as directory:
        from livetee.evaluation.version_comparison import compare_versions
        from livetee.orchestration.stage_execution import update_stage
        from livetee.registry.client import open_registry
        from livetee.workspace.dvc_adapter import read_stage_graph

        update_code_file(workspace)
        target = Catalog.from_workspace(workspace).designs[key].data_target
        update_stage(workspace.root, read_stage_graph(workspace.root, [key]).get_stage(target))
        registry, name = open_registry(workspace), get_model_name(ModelKind.DESIGN, key)
        versions = {
            registry.download_artifact(name, version["version"], Path(directory, str(index))): version
            for index, version in enumerate(registry.list_versions(name))
        }
        return compare_versions(workspace, key, versions)
