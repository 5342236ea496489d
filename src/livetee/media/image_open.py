"""Opens still and animated images with Pillow and its plug-ins."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from PIL import ExifTags, Image, UnidentifiedImageError

from livetee.errors import InputTooLargeError, LiveteeError, UnknownFormatError

MAX_PIXELS = 250_000_000
COMMON_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM")  # loaded by `Image.preinit`
# An allowlist, because some Pillow formats, such as EPS, execute code.
OTHER_FORMATS = ("WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000", "ICO", "QOI", "TGA")
ANIMATED_FORMATS = ("AVIF", "GIF", "PNG", "WEBP")  # extra images in JPEG, HEIC and TIFF are not frames
PSD_SIGNATURE, JXL_SIGNATURES = b"8BPS", (b"\xff\x0a", b"\0\0\0\x0cJXL ")
END_OF_JPEG = b"\xff\xd9"

_limit_lock, _saved_limits = threading.Lock(), list[int | None]()


@contextmanager
def override_pillow_limit() -> Iterator[None]:
    """Raises Pillow's global limit, which is below 200 megapixels. The last reader to exit restores it."""
    with _limit_lock:
        _saved_limits.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    try:
        yield
    finally:
        with _limit_lock:
            Image.MAX_IMAGE_PIXELS = _saved_limits.pop()


@cache
def register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _open_psd(file: BinaryIO, max_pixels: int) -> Image.Image:
    """Uses psd-tools: Pillow's plug-in reads only 8 bits, and mattes transparent edges with white."""
    from psd_tools import PSDImage

    try:
        document = PSDImage.open(file)
        if document.width * document.height > max_pixels:
            raise Image.DecompressionBombError
        image = document.topil()
    except (AssertionError, IndexError, KeyError) as error:
        raise ValueError("the PSD is damaged") from error
    if image is None:
        raise ValueError("it has no merged image; save it with Maximize Compatibility")
    image.format, image.info = "PSD", {"bit_depth": document.depth}  # `topil` has applied its ICC profile
    return image


def _open_jpeg_xl(file: BinaryIO) -> Image.Image:
    """Calls the plug-in's decoder directly, because its ImageFile class does not load in Pillow 13."""
    from pillow_jxl import Decoder

    decoded: Any = Decoder()(file.read())
    is_recompressed_jpeg, header, content, profile, boxes = decoded
    if is_recompressed_jpeg:
        image: Image.Image = Image.open(io.BytesIO(content), formats=["JPEG"])
    else:
        image = Image.frombytes(header.mode, (header.width, header.height), content)
        exif = b"".join(box.data[4:] for box in boxes if box.box_type == b"Exif")
        image.info = {"exif": exif, "icc_profile": profile}
        image.getexif().pop(ExifTags.Base.Orientation, None)  # the decoder has applied the codestream's
    image.format = "JXL"
    return image


@override_pillow_limit()
def _identify_image(file: BinaryIO, max_pixels: int) -> Image.Image:
    signature = file.read(8)
    file.seek(0)
    if signature.startswith(PSD_SIGNATURE):
        return _open_psd(file, max_pixels)
    # The JPEG XL decoder reports the size only after decoding, so it cannot enforce a lower `max_pixels`.
    if signature.startswith(JXL_SIGNATURES) and max_pixels == MAX_PIXELS:
        return _open_jpeg_xl(file)
    Image.preinit()  # otherwise the first PNG loads every plug-in
    try:
        return Image.open(file, formats=COMMON_FORMATS)
    except UnidentifiedImageError:
        register_heif()
        return Image.open(file, formats=OTHER_FORMATS)


@contextmanager
def translate_read_errors(name: str, max_pixels: int = MAX_PIXELS) -> Iterator[None]:
    """Re-raises I/O and decoder errors as a LiveteeError about the file `name`."""
    try:
        yield
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputTooLargeError(
            f"{name} has more than {max_pixels // 10**6} megapixels; downscale it"
        ) from None
    except UnidentifiedImageError:
        raise UnknownFormatError(
            f"{name} is not an image that livetee can read; use PNG, JPEG or WebP"
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, NotImplementedError) as error:
        raise LiveteeError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def open_image(
    source: Path | BinaryIO, max_pixels: int = MAX_PIXELS, name: str = ""
) -> Iterator[Image.Image]:
    """Yields the image before it is decoded. `name` replaces `source` in error messages."""
    with (
        translate_read_errors(name or str(source), max_pixels),
        source.open("rb") if isinstance(source, Path) else source as file,
        _identify_image(file, max_pixels) as image,
    ):
        if image.width * image.height > max_pixels:
            raise Image.DecompressionBombError
        yield image


def load_pixels(image: Image.Image, path: Path) -> Image.Image:
    """Decodes `image`. A JPEG without an end marker is accepted if padding it changes no pixel."""
    try:
        image.load()
    except OSError:
        if image.format != "JPEG":
            raise
        content = path.read_bytes()
        image, padded = (
            Image.open(io.BytesIO(content + padding + END_OF_JPEG)) for padding in (b"", b"\xaa" * 64)
        )
        if image.tobytes() != padded.tobytes():
            raise
    return image


def is_animation(image: Image.Image) -> bool:
    return image.format in ANIMATED_FORMATS and getattr(image, "is_animated", False)


def is_image(path: Path) -> bool:
    """Whether the file's content is in a supported image format."""
    with translate_read_errors(str(path)), path.open("rb") as file:
        if file.read(8).startswith((PSD_SIGNATURE, *JXL_SIGNATURES)):  # opening these decodes every pixel
            return True
    try:
        with open_image(path):
            return True
    except UnknownFormatError:
        return False
