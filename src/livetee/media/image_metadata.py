"""Filters metadata for outputs: GPS positions, maker notes and thumbnails are removed."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from struct import error as StructError

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin
from PIL.ExifTags import IFD, Base

from livetee.media.image_open import END_OF_JPEG

PRESERVED_TAGS = (
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.Artist,
    Base.Copyright,
)
REMOVED_EXIF_TAGS = (Base.MakerNote, Base.ExifImageWidth, Base.ExifImageHeight, IFD.Interop)
# XMP that has a position, a thumbnail, a rotation, or a reference to data that follows the image.
UNSAFE_XMP = re.compile(
    rb"(?i)GPS|latitude|thumbnail|Orientation\W+[2-8]|hdrgm|Container|MicroVideo|MotionPhoto"
)
GPS_PATTERN = re.compile(
    rb"(?i)GPSLat|latitude|\xa9xyz|ISO6709|ftyp(?:mp4|isom|qt)"
)  # or a motion photo's clip
EXIF_PREFIX = b"Exif\0\0"
JPEG_COLOR_SEGMENTS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")


@dataclass(frozen=True)
class Metadata:
    exif: Image.Exif = field(default_factory=Image.Exif)
    xmp: bytes = b""
    dpi: tuple[float, float] | None = None
    jpeg_subsampling: int = 0  # Pillow's code: 0 is 4:4:4
    losses: tuple[str, ...] = ()


def _filter_exif(image: Image.Image) -> Image.Exif:
    source, filtered = image.getexif(), Image.Exif()
    filtered.update({tag: source[tag] for tag in PRESERVED_TAGS if tag in source})
    if exif_ifd := {
        tag: value for tag, value in source.get_ifd(IFD.Exif).items() if tag not in REMOVED_EXIF_TAGS
    }:
        filtered[IFD.Exif] = exif_ifd
    filtered.tobytes()  # raises for a value of the wrong type
    return filtered


def read_metadata(image: Image.Image) -> Metadata:
    exif, losses = Image.Exif(), []
    try:
        exif = _filter_exif(image)
    except (StructError, TypeError, ValueError, AttributeError):
        losses.append("malformed EXIF")
    xmp, dpi = image.info.get("xmp") or b"", None
    if UNSAFE_XMP.search(xmp := xmp.encode() if isinstance(xmp, str) else xmp):
        losses.append("HDR gain map" if b"hdrgm" in xmp else "XMP metadata")
        xmp = b""
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        resolution = image.info.get("dpi") or [
            image.getexif()[tag] for tag in (Base.XResolution, Base.YResolution)
        ]
        if all(1 < float(value) < 65536 for value in resolution):
            dpi = round(float(resolution[0]), 1), round(float(resolution[1]), 1)
            exif.update({Base.XResolution: dpi[0], Base.YResolution: dpi[1], Base.ResolutionUnit: 2})
    losses += ["IPTC metadata"] * (0x0404 in image.info.get("photoshop", ()))
    losses += ["depth or gain map"] * (image.format == "MPO" or bool(image.info.get("aux")))
    subsampling = JpegImagePlugin.get_sampling(image) if image.format in ("JPEG", "MPO") else 0
    return Metadata(exif, xmp, dpi, max(subsampling, 0), tuple(losses))


def _replace_jpeg_segments(image: JpegImagePlugin.JpegImageFile, content: bytes, exif: bytes) -> bytes:
    """Preserves the first image's scan data and color segments, and replaces its EXIF with `exif`."""
    # A thumbnail or an ICC profile may hold the bytes of any marker.
    metadata_end = max((content.find(payload) + len(payload) for _, payload in image.applist), default=0)
    scan_start = content.index(b"\xff\xda", metadata_end)
    content = content[:scan_start] + content[scan_start:].partition(END_OF_JPEG)[0] + END_OF_JPEG
    for name, payload in image.applist:
        marker = b"\xff\xfe" if name == "COM" else bytes([0xFF, 0xE0 + int(name.removeprefix("APP"))])
        segment = marker + (len(payload) + 2).to_bytes(2) + payload
        if payload.startswith(EXIF_PREFIX):
            content = content.replace(segment, marker + (len(exif) + 2).to_bytes(2) + exif, 1)
        elif not payload.startswith(JPEG_COLOR_SEGMENTS):
            content = content.replace(segment, b"", 1)
    return content


def copy_without_position(image: Image.Image, path: Path) -> tuple[bytes, tuple[str, ...]] | None:
    """The file's bytes without the GPS position, and the names of other metadata that was removed.

    None if the position cannot be removed without re-encoding.
    """
    content, source_exif = path.read_bytes(), image.getexif()
    # Pillow reports only the first image's EXIF, and a PNG's may follow its pixels.
    if IFD.GPSInfo not in source_exif and not GPS_PATTERN.search(content) and content.count(EXIF_PREFIX) <= 1:
        return None if image.format == "PNG" else (content, ())
    metadata = read_metadata(image)
    orientation = image.info.get("original_orientation") or source_exif.get(Base.Orientation, 1)
    metadata.exif[Base.Orientation] = orientation
    exif = metadata.exif.tobytes()
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        losses = metadata.losses + ("XMP metadata",) * bool(metadata.xmp)
        return _replace_jpeg_segments(image, content, exif), losses
    if image.format not in ("AVIF", "HEIF", "WEBP"):
        return None
    info = image.info
    if image.format == "AVIF":  # for this format and the next, Pillow rewrites the orientation in its copy
        _, block_types, raw_blocks = cv2.imdecodeWithMetadata(
            np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED
        )
        info = info | {
            "exif": dict(zip(np.ravel(block_types), map(bytes, raw_blocks), strict=True)).get(
                cv2.IMAGE_METADATA_EXIF
            )
        }
    elif image.format == "HEIF":
        import pillow_heif

        info = pillow_heif.open_heif(path).info
    # These formats have offsets but no checksums, so a block may be overwritten with one of its length.
    blocks = [((info.get("exif") or b"").removeprefix(EXIF_PREFIX), exif.removeprefix(EXIF_PREFIX), b"\0")]
    blocks += [(info.get("xmp") or b"", metadata.xmp, b" ")]
    for old, new, padding in blocks:
        if old and (len(new) > len(old) or old not in content):
            return None
        content = content.replace(old, new.ljust(len(old), padding)) if old else content
    return (
        None
        if GPS_PATTERN.search(content)
        else (content, tuple(filter("XMP metadata".__eq__, metadata.losses)))
    )
