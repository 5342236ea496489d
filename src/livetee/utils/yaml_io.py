"""Reads YAML."""

import copy
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from livetee.errors import LiveteeError


@lru_cache(8)
def _parse_cached(text: str) -> Any:
    return YAML(typ="safe").load(text)


def parse_yaml(text: str, file_name: str, keep_comments: bool = False) -> Any:
    try:
        return YAML().load(text) if keep_comments else copy.deepcopy(_parse_cached(text))
    except YAMLError as error:
        raise LiveteeError(f"{file_name} is not valid UTF-8 YAML: {error}") from None


def read_yaml(path: Path, keep_comments: bool = False) -> Any:
    try:
        return parse_yaml(path.read_text("utf-8-sig"), path.name, keep_comments)
    except UnicodeDecodeError as error:
        raise LiveteeError(f"{path.name} is not valid UTF-8 YAML: {error}") from None
