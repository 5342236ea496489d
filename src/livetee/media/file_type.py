"""Distinguishes video files from image files."""

from pathlib import Path

from livetee.errors import UnknownFormatError
from livetee.media.formats import PDF_SUFFIXES, SVG_SUFFIXES, VIDEO_SUFFIXES
from livetee.media.image_open import is_image


def is_video(path: Path) -> bool:
    """True for a video suffix, or for content that FFmpeg opens and Pillow does not."""
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return True
    if path.suffix.lower() in PDF_SUFFIXES | SVG_SUFFIXES or is_image(path):
        return False
    from livetee.media.video_decode import open_video  # loads FFmpeg

    try:
        with open_video(path):
            return True
    except UnknownFormatError:
        return False
