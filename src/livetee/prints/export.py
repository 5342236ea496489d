"""Exports the base print as a printable PNG or PDF."""

from enum import StrEnum
from pathlib import Path

from PIL import Image

from livetee.errors import LiveteeError
from livetee.prints.base_print import draw_base_print
from livetee.utils.atomic_write import write_atomically


class Paper(StrEnum):
    A4 = "a4"
    LETTER = "letter"


DPI = 300
PAGE_PIXELS = {Paper.A4: (2480, 3508), Paper.LETTER: (2550, 3300)}
SHIRT_WIDTH, PAGE_PRINT_WIDTH = 28, 19  # centimetres


def write_printable(output: Path, width: float, paper: Paper | None) -> float:
    """Write the print at `width` centimetres, and return the actual width, which `paper` may limit."""
    if output.suffix.lower() not in (".png", ".pdf"):
        raise LiveteeError(f"cannot write the print as {output.name}; end the name with .png or .pdf")
    width = min(width, PAGE_PRINT_WIDTH) if paper else width
    side = round(width / 2.54 * DPI)
    page = Image.new("RGB", PAGE_PIXELS[paper] if paper else (side, side), "white")
    page.paste(Image.fromarray(draw_base_print(side)), ((page.width - side) // 2, (page.height - side) // 2))
    with write_atomically(output) as temporary_path:
        page.save(temporary_path, dpi=(DPI, DPI), quality=98, subsampling=0)
    return width
