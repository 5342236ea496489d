"""The catalog's listing images: one for each onboarded design and each photo in garments/."""

import hashlib
import re
from collections import Counter
from pathlib import Path

from livetee.errors import report_warning
from livetee.media.formats import STILL_SUFFIXES
from livetee.model_kinds import ModelKind
from livetee.resources import BUNDLED_MOCKUP_DIRECTORY
from livetee.utils.hashing import compute_digest
from livetee.workspace.catalog import Catalog, ListingEntry
from livetee.workspace.dvc_adapter import read_stage_graph, revert_stages
from livetee.workspace.layout import (
    GARMENT_DIRECTORY,
    LISTING_DIRECTORY,
    Method,
    Workspace,
    get_mockup_model_directory,
)

KEPT_SUFFIXES = (".png", ".webp")  # which may have transparency; other photos give JPEG files


def get_listing_target(key: str) -> str:
    return f"render_listing@{key}"


def _name_photos(workspace: Workspace) -> dict[str, Path]:
    """The photos in garments/, by a name that is safe in DVC's targets and distinct in any case."""
    stems = {}
    for path in sorted(workspace.root.glob(f"{GARMENT_DIRECTORY}/[!.~]*")):
        if not path.is_file() or path.suffix.lower() not in STILL_SUFFIXES:
            report_warning(f"skipped {path}: it is not a still image")
        elif "${" in path.name:
            report_warning(f"skipped {path}: DVC cannot read a name that contains '${{'; rename it")
        else:
            stems[path] = re.sub(r"[^\w-]+", "-", path.stem).strip("-")[:80] or "garment"
    counts = Counter(stem.casefold() for stem in stems.values())
    return {
        stem
        + f"-{hashlib.sha256(bytes(Path(path.name))).hexdigest()[:6]}" * (counts[stem.casefold()] > 1): path
        for path, stem in stems.items()
    }


def _digest_material(workspace: Workspace, design: str) -> str:
    """Empty for a flat design, whose champion does not change a mock-up."""
    directory = workspace.get_champion_directory(ModelKind.DESIGN, design)
    return f"-{compute_digest(directory)[:12]}" if any(directory.glob("*.npz")) else ""


def plan_listings(workspace: Workspace) -> dict[str, ListingEntry]:
    """The entries that the catalog should have, by key."""
    if not (photos := _name_photos(workspace)):
        return {}
    directories = get_mockup_model_directory(workspace, Method.SURFACE), BUNDLED_MOCKUP_DIRECTORY
    models = "-".join(compute_digest(directory)[:12] for directory in directories)
    designs = sorted({entry.design for entry in Catalog.from_workspace(workspace).designs.values()})
    material_digests = {design: _digest_material(workspace, design) for design in designs}
    return {
        f"{design}+{name}": ListingEntry(
            design=design,
            photo=f"{GARMENT_DIRECTORY}/{photo.name}",
            output=f"{LISTING_DIRECTORY}/{design}/{name}"
            + (photo.suffix.lower() if photo.suffix.lower() in KEPT_SUFFIXES else ".jpg"),
            models=models + material_digests[design],
        )
        for design in designs
        if workspace.get_image_path(ModelKind.DESIGN, design).is_file()
        for name, photo in photos.items()
    }


def write_listings(workspace: Workspace, listings: dict[str, ListingEntry]) -> None:
    """Replaces the catalog's entries, and deletes the images that none of `listings` has. Needs the lock."""
    catalog, outputs = Catalog.from_workspace(workspace), {entry.output for entry in listings.values()}
    if keys := [key for key, entry in catalog.listings.items() if entry.output not in outputs]:
        graph = read_stage_graph(workspace.root, keys)
        revert_stages(workspace.root, [graph.get_stage(get_listing_target(key)) for key in keys], {})
    if catalog.listings != listings:
        catalog.listings = listings
        catalog.write_file(workspace)
