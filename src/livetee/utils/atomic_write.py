"""Atomic file writes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from livetee.errors import LiveteeError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path with the same name, which replaces `path` if the block succeeds."""
    if path.is_dir():
        raise LiveteeError(f"cannot write {path}: it is a directory")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as directory:
        yield Path(directory, path.name)
        Path(directory, path.name).replace(path)
