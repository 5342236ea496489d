"""Changes to the catalog, the images and the entries' outputs, which are rolled back if a run fails."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from livetee.errors import LiveteeError
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY, BUNDLED_WEIGHTS_DIRECTORY
from livetee.utils.atomic_write import write_atomically
from livetee.utils.hashing import compute_digest
from livetee.utils.shutdown import call_on_shutdown
from livetee.workspace.catalog import Catalog, CatalogEntry
from livetee.workspace.dvc_lock_file import read_entry_texts
from livetee.workspace.images import ImageImport, prepare_import
from livetee.workspace.layout import Workspace


def update_derived_catalog_fields(workspace: Workspace) -> None:
    """Renews what catalog.yaml derives from the shipped weights and from edited entries. Needs the lock."""
    catalog = Catalog.from_workspace(workspace)
    stored = catalog.model_dump()
    catalog.shipped = compute_digest(BUNDLED_WEIGHTS_DIRECTORY)
    catalog.shipped_tracker = compute_digest(BUNDLED_TEMPLATE_DIRECTORY)
    catalog.derive_sections()
    if catalog.model_dump() != stored:
        catalog.write_file(workspace)


class WorkspaceTransaction:
    """Rolls back by renaming backups, which works on a full disk."""

    def __init__(self, workspace: Workspace, backup_directory: Path) -> None:
        self._workspace, self._backup_directory = workspace, backup_directory
        self._backups: dict[Path, Path] = {}
        self._pending_entries: dict[tuple[str, str], tuple[CatalogEntry, Path]] = {}
        self._committed_entries: dict[tuple[str, str], CatalogEntry] = {}
        self._initial_lock_entries = read_entry_texts(workspace.root)
        self._back_up(workspace.root / "catalog.yaml")

    def _back_up(self, path: Path) -> None:
        backup = self._backup_directory / path.name
        if path.exists():
            shutil.copy2(path, backup)
        self._backups[path] = backup

    def import_image(self, image: ImageImport) -> None:
        if image.is_stale:  # the target changed while this run waited for the lock
            image = prepare_import(self._workspace, image.source, image.kind, image.name, image.read_pixels)
        if image.png_content is not None:
            self._back_up(image.target)
            with write_atomically(image.target) as temporary_path:
                temporary_path.write_bytes(image.png_content)

    def _write_entries(self, entries: dict[tuple[str, str], CatalogEntry]) -> None:
        catalog = Catalog.from_workspace(self._workspace)
        for (section, key), entry in entries.items():
            catalog.add_entry(section, key, entry)
        catalog.write_file(self._workspace)

    def add_entries(self, section: str, entries: dict[str, CatalogEntry]) -> None:
        for key, entry in entries.items():
            image_path = self._workspace.get_image_path(section, getattr(entry, "design", key))
            self._pending_entries[section, key] = entry, image_path
        self._write_entries({(section, key): entry for key, entry in entries.items()})

    def commit_entry(self, section: str, key: str) -> None:
        """Keeps the entry, its image and its outputs, whatever happens to the others."""
        self._committed_entries[section, key], image_path = self._pending_entries.pop((section, key))
        self._backups.pop(image_path, None)
        if not self._pending_entries:
            self._backups.clear()

    def restore_files(self) -> None:
        """Restores the catalog and the images to their state without the uncommitted entries."""
        while self._backups:
            path, backup = self._backups.popitem()
            if backup.exists():
                shutil.move(backup, path)
            else:
                path.unlink(missing_ok=True)
        if self._committed_entries and self._pending_entries:
            self._write_entries(self._committed_entries)

    def roll_back(self) -> None:
        """The finished stages stay in DVC's run cache, so the next attempt resumes after them."""
        from livetee.workspace.dvc_adapter import read_stage_graph, revert_stages

        stages = []
        try:
            with suppress(LiveteeError, OSError):
                for section, key in list(self._pending_entries):
                    stages += read_stage_graph(self._workspace.root, [key]).list_own_stages(section, key)
        finally:
            self.restore_files()
        stages = [stage for stage in stages if not stage.writes_below("champions")]
        with suppress(LiveteeError, OSError):  # an output that is not reverted is merely stale
            revert_stages(self._workspace.root, stages, self._initial_lock_entries)


@contextmanager
def open_transaction(workspace: Workspace) -> Iterator[WorkspaceTransaction]:
    """Rolls back whatever the block does not commit. The caller must hold the workspace's lock."""
    with tempfile.TemporaryDirectory(dir=workspace.staging_directory) as directory:
        transaction = WorkspaceTransaction(workspace, Path(directory))
        with call_on_shutdown(transaction.restore_files, after_timeout=True):
            try:
                yield transaction
            finally:
                transaction.roll_back()
