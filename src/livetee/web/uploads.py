"""Validates uploads and saves them in a temporary directory, under fixed file names."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from starlette.datastructures import UploadFile

from livetee.errors import InputTooLargeError, LiveteeError
from livetee.media.formats import PDF_SUFFIXES, SVG_SUFFIXES, VIDEO_SUFFIXES
from livetee.media.image_open import JXL_SIGNATURES, open_image
from livetee.media.sandbox import convert_to_png
from livetee.web.limits import DESIGN, DRAWING_TIMEOUT_SECONDS, MB, VIDEO, Limit

# Decoders' own messages, such as "broken data stream", name no remedy.
DECODER_ERRORS = {
    r"(cannot (?:read|convert) the \w+): [^;]*": r"\1: it is damaged or incomplete; export it again",
    r"(cannot draw the \w+): (?![^;]*; )(?s:.*)": r"\1: the SVG is invalid; export it again, or as PNG",
    r"the \w+ (is not a video that[^;]*)": r"the file \1; export it again as MP4",
}


def hide_directory(message: str, directory: str | Path) -> str:
    """Replaces each path under `directory` in `message` with a label, such as 'the design'."""
    return re.sub(rf"{re.escape(f'{directory}{os.sep}')}(\w+)(\.\w+)?", r"the \1", message)


def _add_remedy(message: str) -> str:
    for pattern, template in DECODER_ERRORS.items():
        if match := re.fullmatch(pattern, message):
            return match.expand(template)
    return message


@contextmanager
def create_upload_directory() -> Iterator[Path]:
    """A temporary directory. LiveteeError messages lose its path, and a decoder's text becomes a remedy."""
    with tempfile.TemporaryDirectory(prefix="livetee-upload-") as directory:
        try:
            yield Path(directory)
        except LiveteeError as error:
            error.args = (_add_remedy(hide_directory(str(error), directory)),)
            raise


def _save_upload(upload: UploadFile, path: Path, limit: Limit) -> Path:
    if (upload.size or 0) > limit.megabytes * MB:
        raise InputTooLargeError(f"{path} is larger than {limit.megabytes} MB; compress or downscale it")
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return path


def _convert_in_sandbox(path: Path) -> Path:
    convert_to_png(path, output := path.with_name(f"{path.stem}.png"), DRAWING_TIMEOUT_SECONDS)
    return output


def save_image_upload(upload: UploadFile, path: Path, limit: Limit) -> tuple[Path, str]:
    """Returns the saved path and Pillow's format name."""
    with _save_upload(upload, path, limit).open("rb") as file:
        is_jpeg_xl = file.read(8).startswith(JXL_SIGNATURES)
    with open_image(
        path := _convert_in_sandbox(path) if is_jpeg_xl else path, limit.megapixels * MB
    ) as image:
        return path, image.format or ""


def save_video_upload(upload: UploadFile, path: Path, limit: Limit = VIDEO) -> Path:
    """FFmpeg detects the format from the content, so the suffix of `path` is irrelevant."""
    from livetee.media.video_decode import open_video  # loads FFmpeg

    with open_video(_save_upload(upload, path, limit), VIDEO.megapixels * MB) as reader:
        if (reader.container.duration or 0) > (limit.seconds + 1) * 10**6:
            raise InputTooLargeError(f"{path} is longer than {limit.seconds} s; shorten it")
    return path


def save_design_upload(upload: UploadFile, directory: Path, stem: str = "design") -> Path:
    """Accepts every design format. `stem` names the file, and so the upload in error messages."""
    suffix, media_type = PurePath(upload.filename or "").suffix.lower(), upload.content_type or ""
    if suffix in SVG_SUFFIXES or media_type == "image/svg+xml":
        return _convert_in_sandbox(_save_upload(upload, directory / f"{stem}.svg", DESIGN))
    if suffix in PDF_SUFFIXES or media_type == "application/pdf":
        return _convert_in_sandbox(_save_upload(upload, directory / f"{stem}.pdf", DESIGN))
    if suffix in VIDEO_SUFFIXES or media_type.startswith("video/"):
        return save_video_upload(upload, directory / f"{stem}.mp4", DESIGN)
    return save_image_upload(upload, directory / stem, DESIGN)[0]
