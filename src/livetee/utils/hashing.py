"""SHA-256 of files and directories."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def compute_digest(path: Path) -> str:
    """Of a file, or of all files below a directory."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return compute_listing_digest(path, filter(Path.is_file, path.rglob("*")))


def compute_listing_digest(directory: Path, files: Iterable[Path]) -> str:
    """Of the contents of `files` and their paths relative to `directory`."""
    lines = (f"{file.relative_to(directory).as_posix()} {compute_digest(file)}\n" for file in sorted(files))
    return hashlib.sha256("".join(lines).encode()).hexdigest()
