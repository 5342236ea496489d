"""Reads and writes single entries of dvc.lock. Parsing all of it takes seconds for a large catalog."""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from livetee.utils.atomic_write import write_atomically
from livetee.utils.yaml_io import parse_yaml, read_yaml
from livetee.workspace.layout import LOCK_FILE

HEADER = "schema: '2.0'\nstages:\n"
_ENTRY_START = re.compile(r"^(?=  [^\s#])", re.MULTILINE)


def _split_entries(text: str) -> dict[str, str]:
    blocks = _ENTRY_START.split(text.removeprefix(HEADER))[1:]
    return {block.partition("\n")[0].strip().removesuffix(":").strip("'\""): block for block in blocks}


def format_entries(entries: Mapping[str, Any]) -> dict[str, str]:
    """The YAML text of each parsed entry, in DVC's layout."""
    yaml, stream = YAML(), io.StringIO()
    yaml.dump({"schema": "2.0", "stages": dict(entries)}, stream)
    return _split_entries(stream.getvalue())


def read_entry_texts(root: Path) -> dict[str, str]:
    """The YAML text of each entry, by target."""
    path = root / LOCK_FILE
    text = path.read_text("utf-8") if path.exists() else HEADER
    if text.startswith(HEADER) and not re.search(r"^[<=>]{7}", text, re.MULTILINE):
        return _split_entries(text)
    return format_entries((read_yaml(path) or {}).get("stages", {}))  # reformatted, or with a merge conflict


def read_entries(root: Path, targets: Iterable[str]) -> dict[str, Any]:
    """The parsed entries of those `targets` that have run."""
    texts = read_entry_texts(root)
    return parse_yaml("".join(texts.get(target, "") for target in dict.fromkeys(targets)), LOCK_FILE) or {}


def write_entry_texts(root: Path, changes: Mapping[str, str | None]) -> None:
    """None deletes an entry. The caller must hold DVC's lock, or be the only writer."""
    texts = [text for text in (read_entry_texts(root) | dict(changes)).values() if text]
    with write_atomically(root / LOCK_FILE) as temporary_path:
        temporary_path.write_text(HEADER + "".join(texts) if texts else f"{HEADER[:-1]} {{}}\n", "utf-8")


def merge_lock_text(root: Path, text: str) -> None:
    """Adds or replaces the entries of another dvc.lock's `text`."""
    write_entry_texts(root, _split_entries(text))
