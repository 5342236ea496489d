"""Paths as users type them."""

import os
from pathlib import Path


def expand_path(text: str | os.PathLike) -> Path:
    """Expands `~`, which a shell leaves as it is in quotes, after `=` and on Windows."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises for a name such as ~draft.png)
