"""The flow that renders the onboarded designs on the photos in garments/."""

from pathlib import Path

from prefect import flow

from livetee.errors import LiveteeError, report_warning
from livetee.model_kinds import ModelKind
from livetee.orchestration.stage_task import run_until
from livetee.registry.client import open_registry
from livetee.workspace.catalog import Catalog, ListingEntry
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.dvc_adapter import is_stage_stale, track_directory
from livetee.workspace.layout import GARMENT_DIRECTORY, LISTING_DIRECTORY, Workspace
from livetee.workspace.listings import get_listing_target, plan_listings, write_listings


def _log_listing(workspace: Workspace, listing: ListingEntry) -> None:
    """To the run of the design's latest version, on each print."""
    registry = open_registry(workspace)
    for key, entry in Catalog.from_workspace(workspace).designs.items():
        if entry.design == listing.design:
            run_path = PromotionResult.read_file(workspace.get_champion_directory(ModelKind.DESIGN, key)).run
            if registry.has_run(run_path):
                registry.log_file(run_path, workspace.root / listing.output, LISTING_DIRECTORY)


@flow(name="listings")
def listings_flow(root: Path, onboarded_designs: list[str]) -> None:
    """Renders the stale images. A photo that cannot be used gets a warning, and no entries in the catalog."""
    workspace, failed_photos = Workspace(root), set[str]()
    if (root / GARMENT_DIRECTORY).is_dir():
        track_directory(root, GARMENT_DIRECTORY)
    write_listings(workspace, listings := plan_listings(workspace))
    for key, listing in listings.items():
        target = get_listing_target(key)
        if listing.photo in failed_photos or not (
            listing.design in onboarded_designs or is_stage_stale(root, target)
        ):
            continue
        try:
            run_until(root, target)
        except LiveteeError as error:
            report_warning(f"skipped {listing.photo}: {error}")
            failed_photos.add(listing.photo)
        else:
            _log_listing(workspace, listing)
    write_listings(
        workspace, {key: entry for key, entry in listings.items() if entry.photo not in failed_photos}
    )
