"""Rasterizes SVG designs with resvg, and rejects those that it would render incorrectly."""

import gzip
import io
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import resvg_py

from livetee.errors import LiveteeError, report_warning
from livetee.media import svg_css
from livetee.media.svg_css import get_tag

if TYPE_CHECKING:
    import numpy as np

NAMESPACE = "http://www.w3.org/2000/svg"
UNSUPPORTED_TEXT = {"foreignObject": "HTML in a foreignObject", "flowRoot": "Inkscape's flowed text"}


def _resolve_link(link: str, directory: Path | None) -> Path:
    """Resolves `link` to a local file, relative to `directory`. A `directory` of None forbids links."""
    if directory is None:
        raise ValueError("it links to another file; embed its images")
    url = urlsplit(link)
    path = Path.from_uri(link) if url.scheme == "file" else directory / unquote(link)
    if not path.is_file():
        raise ValueError(f"it links to {link[:100]}, which is not a local file; embed its images")
    return path


def _check_elements(root: ElementTree.Element, directory: Path | None) -> None:
    for parent in root.iter():
        for element in list(parent):
            tag = get_tag(element)
            if tag == "foreignObject" and get_tag(parent) == "switch" and len(parent) > 1:
                parent.remove(element)  # Illustrator and draw.io put a fallback after it
            elif tag == "foreignObject" or (tag == "flowRoot" and "".join(element.itertext()).strip()):
                raise ValueError(
                    f"{UNSUPPORTED_TEXT[tag]} cannot be drawn; convert it to paths, or export a PNG"
                )
            embedded_prefixes = {"image": ("data:",), "feImage": ("data:", "#")}.get(tag)
            for name, link in element.items() if embedded_prefixes else ():
                is_embedded = link.strip().startswith(embedded_prefixes or ()) and (
                    directory or ".." not in link
                )
                if name.rpartition("}")[2] == "href" and not is_embedded:
                    element.set(name, str(_resolve_link(link.strip(), directory)))


def convert_svg_to_png(path: Path, side: int, allow_links: bool = True) -> bytes:
    """The PNG has `side` pixels along its longer edge."""
    directory = path.absolute().parent if allow_links else None
    try:
        content = path.read_bytes()
        root = ElementTree.fromstring(
            gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        )
        if root.tag == "svg":  # inline SVG from HTML has no namespace
            root.set("xmlns", NAMESPACE)
        _check_elements(root, directory)
        faces = svg_css.list_font_faces(root)
        svg_css.resolve_variables_and_colors(root)
        with tempfile.TemporaryDirectory() as font_directory:
            options: dict[str, Any] = {}
            if any(
                get_tag(element) == "text" and "".join(element.itertext()).strip() for element in root.iter()
            ):
                from livetee.media.svg_fonts import prepare_fonts

                resolve_link = partial(_resolve_link, directory=directory)
                options, substitutes = prepare_fonts(root, faces, resolve_link, Path(font_directory))
                for family, substitute in substitutes.items():
                    report_warning(
                        f"{path} uses the font {family}, which is not installed; drawn in {substitute}"
                    )
            svg = ElementTree.tostring(root, "unicode")
            return resvg_py.svg_to_bytes(svg, width=side, height=side, dpi=96, **options)
    except (ValueError, LookupError, ElementTree.ParseError, RecursionError, OSError, EOFError) as error:
        raise LiveteeError(f"cannot draw {path}: {error}") from None


def rasterize_svg(path: Path, side: int, allow_links: bool = True) -> np.ndarray:
    """(H, W, 4) uint8 sRGB with straight alpha. The sandbox does not need these imports."""
    import numpy as np
    from PIL import Image

    return np.array(Image.open(io.BytesIO(convert_svg_to_png(path, side, allow_links))).convert("RGBA"))
