"""Rasterizes PDF and Adobe Illustrator designs."""

import threading
from pathlib import Path

import numpy as np
import pypdfium2

from livetee.errors import LiveteeError, report_warning

PLACEHOLDER_TEXT = "saved without PDF Content"  # on the only page of such an Illustrator file
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe


def rasterize_pdf(path: Path, side: int) -> np.ndarray:
    """The first page as (H, W, 4) uint8 sRGB with straight alpha, `side` pixels along its longer edge."""
    remedy = "save it as PDF, or from Illustrator with Create PDF Compatible File"
    try:
        with _PDFIUM_LOCK, pypdfium2.PdfDocument(path) as document:
            page = document[0]
            if PLACEHOLDER_TEXT in " ".join(page.get_textpage().get_text_bounded().split()):
                raise LiveteeError(f"{path} has no PDF content; {remedy}")
            if len(document) > 1:
                report_warning(f"{path} has {len(document)} pages; the first is the design")
            bitmap = page.render(side / max(page.get_size()), fill_color=(0, 0, 0, 0))
            return np.array(bitmap.to_pil().convert("RGBA"))
    except pypdfium2.PdfiumError as error:
        raise LiveteeError(f"cannot draw {path}: {str(error).rstrip('.')}; {remedy}") from None
