"""Encodes photos, preserving the color space, bit depth and metadata that the format supports."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from livetee.errors import LiveteeError
from livetee.media.image_color import flatten_on_white, swap_red_and_blue, to_8_bits
from livetee.media.image_open import register_heif
from livetee.media.photo import Photo
from livetee.utils.atomic_write import write_atomically

QUALITY = 95


@dataclass(frozen=True)
class ImageFormat:
    name: str  # Pillow's format name
    has_alpha: bool = True
    has_metadata: bool = True  # an ICC profile, EXIF and XMP
    has_frames: bool = False
    max_bit_depth: int = 8
    is_lossless: bool = False


JPEG, HEIF = ImageFormat("JPEG", has_alpha=False), ImageFormat("HEIF", max_bit_depth=10)
TIFF = ImageFormat("TIFF", has_frames=True, max_bit_depth=16, is_lossless=True)
OUTPUT_FORMATS = {
    ".avif": ImageFormat("AVIF", has_frames=True),
    ".bmp": ImageFormat("BMP", has_alpha=False, has_metadata=False, is_lossless=True),
    ".gif": ImageFormat("GIF", has_metadata=False, has_frames=True),
    ".png": ImageFormat("PNG", has_frames=True, max_bit_depth=16, is_lossless=True),
    ".webp": ImageFormat("WEBP", has_frames=True),
    **dict.fromkeys((".heic", ".heif", ".hif"), HEIF),
    **dict.fromkeys((".jfif", ".jpe", ".jpeg", ".jpg"), JPEG),
    **dict.fromkeys((".tif", ".tiff"), TIFF),
}


def get_output_format(path: Path) -> ImageFormat:
    if path.suffix.lower() not in OUTPUT_FORMATS:
        raise LiveteeError(f"cannot write a photo as {path.name}; end the name with .png, .jpg or .webp")
    return OUTPUT_FORMATS[path.suffix.lower()]


def _get_save_options(photo: Photo, image_format: ImageFormat, lossless: bool) -> dict[str, Any]:
    metadata = photo.metadata
    options: dict[str, Any] = {"dpi": metadata.dpi}
    if image_format.has_metadata:
        exif = metadata.exif.tobytes() if metadata.exif else None
        options |= {"icc_profile": photo.profile, "exif": exif, "xmp": metadata.xmp or None}
    match image_format.name:
        case "JPEG":
            options |= {"quality": QUALITY, "subsampling": metadata.jpeg_subsampling}
        case "PNG":
            options |= {"compress_level": 1, "pnginfo": PngImagePlugin.PngInfo()}
            if metadata.xmp:
                options["pnginfo"].add_itxt("XML:com.adobe.xmp", metadata.xmp.decode(errors="replace"))
        case "TIFF" if metadata.xmp:
            tags = Image.Exif()
            tags.update({**metadata.exif, ExifTags.Base.XMLPacket: metadata.xmp})
            options["exif"] = tags.tobytes()
        case "WEBP" if lossless:
            options |= {"lossless": True, "exact": True, "quality": 0, "method": 1}  # here, quality is effort
        case "AVIF" | "HEIF" | "WEBP":
            options["quality"] = QUALITY
    return {name: value for name, value in options.items() if value is not None}


def _save_png(path: Path, pixels: np.ndarray, options: dict[str, Any]) -> None:
    """OpenCV's pixel data after Pillow's metadata chunks. OpenCV writes 16 bits, and is twice as fast."""
    Image.new("RGB", (1, 1)).save(template := io.BytesIO(), "PNG", **options)
    encoded, header_size = cv2.imencode(".png", swap_red_and_blue(pixels))[1].tobytes(), 33
    chunks = template.getvalue()[header_size : template.getvalue().rindex(b"IDAT") - 4]
    path.write_bytes(encoded[:header_size] + chunks + encoded[header_size:])


def _save_deep_color(path: Path, photo: Photo, image_format: ImageFormat, options: dict[str, Any]) -> None:
    """Writes uint16 pixels as HEIF or TIFF, for which Pillow has no mode."""
    pixels = photo.pixels
    if image_format is HEIF:
        import pillow_heif

        mode = "RGB;16" if pixels.shape[2] == 3 else "RGBA;16"
        pillow_heif.encode(mode, pixels.shape[1::-1], pixels.tobytes(), path, **options)
    else:
        import tifffile

        exif = photo.metadata.exif
        tags = {**exif, **exif.get(ExifTags.IFD.Exif, {})}  # TIFF/EP allows EXIF's tags in the main directory
        extra_tags = [
            (tag, "s", 0, text.encode(), True) for tag, text in tags.items() if isinstance(text, str)
        ]
        extra_tags += [(ExifTags.Base.XMLPacket, "B", len(photo.metadata.xmp), photo.metadata.xmp, True)] * (
            "xmp" in options
        )
        tifffile.imwrite(
            path,
            pixels,
            photometric="rgb",
            iccprofile=photo.profile,
            resolution=photo.metadata.dpi,
            description=exif.get(ExifTags.Base.ImageDescription, "").encode() or None,
            extratags=[tag for tag in extra_tags if tag[0] != ExifTags.Base.ImageDescription],
            software=False,
            metadata=None,
        )


def _convert_to_image(photo: Photo, image_format: ImageFormat) -> Image.Image:
    pixels = to_8_bits(photo.pixels) if image_format.has_metadata else photo.srgb
    return Image.fromarray(pixels if image_format.has_alpha else flatten_on_white(pixels))


def _list_losses(photo: Photo, image_format: ImageFormat, bit_depth: int) -> list[str]:
    losses = [*photo.losses, *photo.metadata.losses]
    if photo.bit_depth > bit_depth:
        losses.append(f"bit depth (reduced to {bit_depth})")
    if (
        not image_format.has_alpha
        and photo.pixels.shape[2] == 4
        and to_8_bits(photo.pixels[..., 3]).min() < 255
    ):
        losses.append("transparency")
    if not image_format.has_metadata:
        losses += ["color profile (converted to sRGB)"] * bool(photo.profile)
        losses += ["EXIF and XMP metadata"] * bool(photo.metadata.exif or photo.metadata.xmp)
    return losses


def write_frames(
    path: Path, frames: Sequence[Photo], lossless: bool = False, loop: int | None = 0
) -> list[str]:
    """Writes a photo, an animation or pages in the format of the suffix. Returns the unpreserved properties.

    `lossless` applies to WebP. `loop` is an animation's repeat count: 0 loops forever, None plays once.
    """
    image_format, first_frame = get_output_format(path), frames[0]
    options = _get_save_options(first_frame, image_format, lossless)
    bit_depth = (
        image_format.max_bit_depth if first_frame.pixels.dtype == np.uint16 and len(frames) == 1 else 8
    )
    if image_format is HEIF:
        register_heif()
    with write_atomically(path) as temporary_path:
        try:
            if image_format.name == "PNG" and len(frames) == 1:
                _save_png(temporary_path, first_frame.pixels, options)
            elif bit_depth > 8:
                _save_deep_color(temporary_path, first_frame, image_format, options)
            else:
                image, *other_images = (_convert_to_image(frame, image_format) for frame in frames)
                if other_images:
                    options |= {
                        "append_images": other_images,
                        "duration": [frame.milliseconds for frame in frames],
                    }
                    options |= {"disposal": 2} if image_format.name == "GIF" else {}
                    options |= (
                        {}
                        if loop is None and image_format.name == "GIF"
                        else {"loop": 1 if loop is None else loop}
                    )
                image.save(temporary_path, image_format.name, save_all=bool(other_images), **options)
        except (OSError, ValueError, RuntimeError) as error:  # e.g. a full disk, or WebP's size limit
            raise LiveteeError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None
    return _list_losses(first_frame, image_format, bit_depth)
