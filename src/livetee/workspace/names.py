"""Names of designs and prints, and the keys that are derived from them."""

import re
import unicodedata
from pathlib import PurePath

from livetee.errors import LiveteeError

BASE_PRINT = "base"
# Vowel signs, as in Devanagari and Thai, are part of a word but not of `\w`.
_MARKS = "".join(mark for mark in map(chr, range(0x300, 0x2000)) if unicodedata.category(mark)[0] == "M")
NAME_PATTERN = re.compile(rf"[^\W_][\w{_MARKS}-]{{0,47}}")


def validate_name(name: str) -> str:
    """Names go into paths, YAML and commands, so they must have no special characters."""
    name = unicodedata.normalize("NFC", name)
    if not NAME_PATTERN.fullmatch(name):
        raise LiveteeError(
            f"{name!r} cannot be a name: use a letter or digit, then up to 47 letters, digits, '-' and '_'"
        )
    return name


def derive_name(path: PurePath) -> str:
    """A file's stem, with '-' for spaces, dots and brackets."""
    try:
        return validate_name(re.sub(r"[ .()]+", "-", path.stem).strip("-"))
    except LiveteeError as error:
        raise LiveteeError(f"{error}; choose one with --name") from None


def make_design_key(design: str, print_name: str) -> str:
    """Names a design on one print, in directories and DVC stages."""
    return design if print_name == BASE_PRINT else f"{design}+{print_name}"
