"""Distinguishes a print's image file from a print's name."""

from pathlib import Path

from livetee.errors import LiveteeError
from livetee.utils.paths import expand_path
from livetee.workspace.layout import Workspace
from livetee.workspace.names import BASE_PRINT, NAME_PATTERN


def find_print_file(source: str, workspace: Workspace | None) -> Path | None:
    """The file that `source` refers to, or None for a name. An existing print's name takes precedence."""
    path = expand_path(source)
    if NAME_PATTERN.fullmatch(source):
        has_champion = workspace and workspace.get_champion_directory("prints", source).is_dir()
        return None if source == BASE_PRINT or has_champion or not path.is_file() else path
    if not path.is_file():
        reason = "is not a file" if path.exists() else "does not exist"
        raise LiveteeError(f"the print {source!r} {reason}; pass an image file or a print's name")
    return path
