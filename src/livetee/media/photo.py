"""A decoded image in its original color space and bit depth, with its metadata."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from livetee.media import image_color, tone_mapping
from livetee.media.frame_difference import compute_change_mask, find_changed_window
from livetee.media.image_metadata import Metadata, read_metadata
from livetee.media.image_open import (
    MAX_PIXELS,
    is_animation,
    load_pixels,
    open_image,
    override_pillow_limit,
    translate_read_errors,
)

SRGB_CODES = 13, 1  # transfer function and color primaries, from ITU-T H.273
ORIENTATIONS = {  # by EXIF value: whether to transpose, then the row and column steps
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # (H, W, 3 or 4) uint8 or uint16, upright, with straight alpha
    profile: bytes | None = None  # the RGB ICC profile of `pixels`; None for sRGB
    metadata: Metadata = field(default_factory=Metadata)
    losses: tuple[str, ...] = ()  # the properties that decoding did not preserve
    bit_depth: int = 8  # how many bits of `pixels` are significant
    milliseconds: float = 0  # the duration of an animation's frame

    @cached_property
    def rgb(self) -> np.ndarray:
        """(H, W, 3) uint8 sRGB, ignoring alpha."""
        colors = np.ascontiguousarray(image_color.to_8_bits(self.pixels)[..., :3])
        return image_color.convert_to_srgb(Image.fromarray(colors), self.profile) if self.profile else colors

    @property
    def srgb(self) -> np.ndarray:
        """`rgb`, with alpha as a fourth channel if the photo has any."""
        if self.pixels.shape[2] == 3:
            return self.rgb
        return np.dstack([self.rgb, image_color.to_8_bits(self.pixels[..., 3])])

    def paste_changes(self, rgb: np.ndarray) -> Self:
        """A copy with the pixels of `rgb` that differ from `self.rgb`; the others keep gamut and depth."""
        difference = cv2.absdiff(self.rgb, rgb)
        if (window := find_changed_window(difference)) is None:
            return self
        colors = image_color.convert_from_srgb(rgb[window], self.profile) if self.profile else rgb[window]
        pixels = self.pixels.copy()
        colors = colors * pixels.dtype.type(np.iinfo(pixels.dtype).max // 255)
        if pixels.shape[2] == 4:
            colors = np.dstack([colors, pixels[window][..., 3]])
        cv2.copyTo(colors, compute_change_mask(difference[window]), pixels[window])
        return replace(self, pixels=pixels)


def _get_signal_format(image: Image.Image, path: Path) -> tuple[int, tuple[int, int]]:
    """The bit depth and the H.273 codes, which Pillow does not apply. Call it before decoding."""
    if image.format == "HEIF":
        nclx = image.info.get("nclx_profile") or {}
        return image.info["bit_depth"], (
            nclx.get("transfer_characteristics", 2),
            nclx.get("color_primaries", 2),
        )
    bit_depth = 16 if ";16" in str(getattr(image, "tile", "")) else image.info.get("bit_depth", 8)
    if image.format == "AVIF" or (image.format == "PNG" and bit_depth > 8):
        import av

        with av.open(path.absolute(), format="mov" if image.format == "AVIF" else "png_pipe") as container:
            decoder = container.streams.video[0].cctx
            bit_depth = decoder.format.components[0].bits if decoder.format else bit_depth
            return bit_depth, (decoder.color_trc, decoder.color_primaries)
    return bit_depth, SRGB_CODES


def _decode_deep_color(image: Image.Image, path: Path, bit_depth: int) -> np.ndarray | None:
    """Upright (H, W, 3 or 4) uint16, which Pillow would truncate to 8 bits. None for other formats."""
    if image.format == "HEIF":
        import pillow_heif

        return np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False))
    if image.format not in ("AVIF", "PNG", "TIFF"):
        return None
    image.load()  # raises for a corrupt file; OpenCV would only print a message
    decoded = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None or decoded.dtype != np.uint16 or decoded.ndim != 3:
        return None
    pixels = image_color.swap_red_and_blue(decoded) << (16 - bit_depth)
    # OpenCV applies a TIFF's orientation itself.
    orientation = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation)
    is_transposed, row_step, column_step = ORIENTATIONS.get(orientation or 1, (False, 1, 1))
    return np.ascontiguousarray(
        (pixels.swapaxes(0, 1) if is_transposed else pixels)[::row_step, ::column_step]
    )


def _convert_to_array(image: Image.Image) -> np.ndarray:
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        raise ValueError(
            "its floating-point or 32-bit samples have no defined range; save it with 8 or 16 bits"
        )
    if image.mode.startswith("I"):  # 16-bit gray, which Pillow would clip
        gray = np.asarray(image).astype(np.uint16)
        alpha = (
            [(gray != image.info["transparency"]) * np.uint16(65535)] if image.has_transparency_data else []
        )
        return np.dstack([gray] * 3 + alpha)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _decode_frame(image: Image.Image, path: Path, is_only_frame: bool) -> Photo:
    bit_depth, codes = _get_signal_format(image, path)
    profile, losses = image.info.get("icc_profile"), []
    is_deep = bit_depth > 8 and is_only_frame and image.mode in ("RGB", "RGBA")
    if (pixels := _decode_deep_color(image, path, bit_depth) if is_deep else None) is None:
        image = load_pixels(image, path)
        if image.getexif().get(ExifTags.Base.Orientation) in ORIENTATIONS:
            pixels = _convert_to_array(upright := ImageOps.exif_transpose(image))
        else:
            pixels = _convert_to_array(upright := image)
        losses += [f"{bit_depth}-bit depth"] * (bit_depth > 8 and pixels.dtype == np.uint8)
    mode = image_color.get_profile_mode(profile) if profile else None
    if codes[0] in tone_mapping.PEAK_NITS or (codes[1] in tone_mapping.TO_BT709 and not mode):
        is_hdr = codes[0] in tone_mapping.PEAK_NITS
        converted = tone_mapping.convert_image(
            pixels * np.uint16(65535 // np.iinfo(pixels.dtype).max), *codes
        )
        pixels, mode = image_color.to_8_bits(converted) if is_hdr or bit_depth == 8 else converted, None
        losses = ["HDR (tone-mapped to SDR)" if is_hdr else "wide gamut (converted to sRGB)"]
    elif (
        profile and mode != "RGB" and mode == image.mode.removesuffix("A")
    ):  # a mismatched profile is ignored
        pixels = np.dstack([image_color.convert_to_srgb(upright.convert(mode), profile), pixels[..., 3:]])
        losses.append("color profile (converted to sRGB)")
    elif image.mode == "CMYK":
        losses.append("CMYK (converted to sRGB)")
    duration = image.info.get("duration", 0)
    milliseconds = duration if duration > 10 else 100  # as browsers do
    return Photo(
        pixels,
        profile if mode == "RGB" else None,
        read_metadata(image),
        tuple(losses),
        bit_depth if pixels.dtype == np.uint16 else 8,
        milliseconds,
    )


class PhotoReader:
    """An open image file. Its header attributes are available without decoding any frame."""

    def __init__(self, path: Path, max_pixels: int = MAX_PIXELS) -> None:
        self._path = path
        with ExitStack() as stack:
            self._image = image = stack.enter_context(open_image(path, max_pixels))
            self._frame_indices = _list_frame_indices(image)
            self.frame_count, self.is_animation = len(self._frame_indices), is_animation(image)
            self.pixels_per_frame, self.loop_count = image.width * image.height, image.info.get("loop")
            self._exit_stack = stack.pop_all()

    def close(self) -> None:
        self._exit_stack.close()

    def decode_frames(self) -> Generator[Photo]:
        for index in self._frame_indices:
            # The limit is global, so it is restored before `yield`, where an animation may pause for hours.
            with translate_read_errors(str(self._path)), override_pillow_limit():
                if index != self._image.tell():
                    self._image.seek(index)
                photo = _decode_frame(self._image, self._path, self.frame_count == 1)
            yield photo


def _list_frame_indices(image: Image.Image) -> range:
    """The indices of an animation's frames, of a TIFF's pages, or of the primary image."""
    if is_animation(image) or image.format == "TIFF":
        return range(int(image.info.get("default_image", False)), getattr(image, "n_frames", 1))
    return range(image.tell(), image.tell() + 1)


def decode_frames(path: Path) -> Generator[Photo]:
    with closing(PhotoReader(path)) as reader:
        yield from reader.decode_frames()
