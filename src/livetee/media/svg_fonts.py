"""Provides resvg with an SVG's embedded fonts, and a substitute for each font that is not installed."""

import io
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.request import urlopen
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr

import resvg_py
import tinycss2
from PIL import ImageFont

from livetee.media import svg_css
from livetee.media.svg_css import Tokens

GENERIC_FAMILIES = {"serif": "Times New Roman", "sans-serif": "Arial", "monospace": "Courier New"}
GENERIC_FAMILIES |= {"cursive": "Comic Sans MS", "fantasy": "Impact"}  # with their fonts on macOS and Windows
BUNDLED_FAMILY = "Aileron"  # Pillow's default font, for a system without fonts
FAMILY_NAME_IDS = (1, 16)


def _draw_sample(family: str) -> bytes:
    text = f'<text y="8" font-family={quoteattr(repr(family))}>A</text>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{text}</svg>'
    return bytes(resvg_py.svg_to_bytes(svg, serif_family="-"))


@lru_cache(256)
def _is_installed(family: str) -> bool:
    """Renders a sample, because resvg outputs nothing for a font that is not installed."""
    return _draw_sample(family) != _draw_sample("-")


@lru_cache(256)
def _find_substitute(family: str) -> str:
    """The installed family that is closest to `family`, which may be generic."""
    candidates = [GENERIC_FAMILIES.get(family, ""), GENERIC_FAMILIES["sans-serif"]]
    if shutil.which("fc-match"):
        pattern = "".join(f"\\{character}" if character in "\\-:," else character for character in family)
        command = ["fc-match", "--format", "%{family[0]}", "--", pattern]
        candidates.insert(0, subprocess.run(command, capture_output=True, errors="replace").stdout)
    return next((name for name in candidates if name and _is_installed(name)), BUNDLED_FAMILY)


def _parse_families(tokens: Tokens) -> list[str]:
    groups: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            groups.append([])
        elif token.type in ("ident", "string"):
            groups[-1].append(token.value)
    return [" ".join(words) for words in groups if words]


def _save_font_face(face: dict[str, Tokens], resolve_link: Callable[[str], Path], path: Path) -> str | None:
    """Writes the first usable source as an uncompressed font named after the rule. Returns that family."""
    from fontTools.ttLib import TTFont, TTLibError

    for token in face.get("src", ()):
        is_quoted_url = token.type == "function" and token.lower_name == "url"
        url = (
            "".join(_parse_families(token.arguments))
            if is_quoted_url
            else token.type == "url" and token.value
        )
        with suppress(TTLibError, KeyError, IndexError, ValueError, OSError):
            if url:
                with urlopen(url) if url.startswith("data:") else resolve_link(url).open("rb") as file:
                    content = file.read()
                font, family = TTFont(io.BytesIO(content)), _parse_families(face["font-family"])[0]
                for name_id in FAMILY_NAME_IDS:
                    font["name"].removeNames(nameID=name_id)
                    font["name"].setName(family, name_id, 3, 1, 0x409)
                font["name"].setName(path.stem, 6, 3, 1, 0x409)  # subsetters drop it, and resvg needs it
                font.flavor = None
                font.save(path)
                return family
    return None


def prepare_fonts(
    root: Element, faces: list[dict[str, Tokens]], resolve_link: Callable[[str], Path], directory: Path
) -> tuple[dict[str, Any], dict[str, str]]:
    """Rewrites the font families of `root`. Returns resvg's options and each missing family's substitute.

    Font files are written to `directory`.
    """
    embedded = {
        _save_font_face(face, resolve_link, directory / f"{index}.otf") for index, face in enumerate(faces)
    }
    substitutes: dict[str, str] = {}

    def choose_family(name: str, tokens: Tokens) -> str:
        numeric_indices = [
            index for index, token in enumerate(tokens) if token.type in ("dimension", "percentage", "number")
        ]
        start = (
            numeric_indices[-1] + 1 if name == "font" and numeric_indices else 0
        )  # the shorthand ends with the families
        families = _parse_families(tokens[start:]) if name == "font-family" or start else []
        specific_families = [family for family in families if family not in (*GENERIC_FAMILIES, "inherit")]
        if not specific_families or any(
            family in embedded or _is_installed(family) for family in specific_families
        ):
            return str(tinycss2.serialize(tokens))
        generic = next((family for family in families if family in GENERIC_FAMILIES), specific_families[0])
        substitutes[specific_families[0]] = _find_substitute(generic)
        return f"{tinycss2.serialize(tokens[:start])} '{substitutes[specific_families[0]]}'"

    svg_css.rewrite_values(root, choose_family)
    options: dict[str, Any] = {
        f"{name.replace('-', '_')}_family": _find_substitute(name) for name in GENERIC_FAMILIES
    }
    if BUNDLED_FAMILY in (*options.values(), *substitutes.values()):
        bundled: Any = ImageFont.load_default(10)
        (directory / "bundled.otf").write_bytes(bundled.font_bytes)
    options |= {
        "font_family": options["serif_family"],
        "font_files": list(map(str, sorted(directory.iterdir()))),
    }
    return options, substitutes
