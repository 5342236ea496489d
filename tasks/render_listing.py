"""Renders a design on one of the workspace's garment photos."""

from livetee.apply_files import prepare_mockup
from livetee.design_resolver import DesignResolver
from livetee.model_kinds import ModelKind
from livetee.runtime.material import MaterialImage
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Method, Workspace


def render_listing(workspace: Workspace, key: str) -> None:
    entry, resolver = Catalog.from_workspace(workspace).listings[key], DesignResolver(workspace)
    write_mockup = prepare_mockup(resolver, workspace.root / entry.photo, None, None, Method.SURFACE)
    design = resolver.load_artwork(entry.design)
    if not isinstance(design, MaterialImage):  # the stage depends on this image, not on its champion
        design = resolver.picture(workspace.get_image_path(ModelKind.DESIGN, entry.design))
    write_mockup(design, workspace.root / entry.output)
