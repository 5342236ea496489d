"""Applies a design to a photo or video file, and writes the result to another file."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from livetee.design_resolver import DesignResolver
from livetee.errors import InputTooLargeError, LiveteeError, report_losses
from livetee.geometry.surface import Surface
from livetee.media.image_encode import get_output_format, write_frames
from livetee.media.image_io import read_rgba
from livetee.media.image_metadata import copy_without_position
from livetee.media.image_open import MAX_PIXELS, open_image
from livetee.media.photo import Photo, PhotoReader, decode_frames
from livetee.runtime.design import Design
from livetee.runtime.frame_stats import FrameStats
from livetee.runtime.material import Artwork
from livetee.runtime.mockup import MockupRegion
from livetee.runtime.print_area import PrintPosition
from livetee.runtime.validation import Box
from livetee.tee import Tee
from livetee.utils.atomic_write import write_atomically

EXTRA_FRAMES_LOSS = "all but the first frame or page"


@dataclass(frozen=True)
class PhotoResult:
    surfaces: list[Surface]  # the replaced prints of all pages, or of the frame with the most
    is_identical: bool  # whether the output has the input's pixels


def _is_lossless_webp(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"RIFF" and b"VP8L" in file.read()


def _erase_prints(tee: Tee, rgb: np.ndarray, source: Path) -> tuple[np.ndarray, Box]:
    """The photo with no print, and an upright box of the best print's size, clipped to the photo."""
    if not (surfaces := tee.find_surfaces(rgb)):
        raise LiveteeError(
            f"the print was not found in {source}; check --print, or omit it for a plain shirt"
        )
    crop = surfaces[0].next_crop or surfaces[0].crop
    # Unlike a bounding box, this size does not grow when the print is tilted.
    size, center = np.linalg.norm(crop.matrix[:2, :2], axis=1), crop.center_point + 0.5
    (left, top), (right, bottom) = np.clip([center - size / 2, center + size / 2], 0, rgb.shape[1::-1])
    erased = tee.draw_design(rgb, tee.design(np.zeros((1, 1, 4), np.uint8)), surfaces)
    return erased, (left, top, right - left, bottom - top)


class MockupWriter:
    """Writes any number of mock-ups of one photo, which keep its metadata, color profile and bit depth."""

    def __init__(self, photo: Photo, region: MockupRegion, is_lossless: bool, losses: list[str]) -> None:
        self._photo, self._is_lossless, self._losses = photo, is_lossless, losses
        self._regions: dict[str | None, MockupRegion] = {None: region}

    def get_region(self, shirt_color: str | None) -> MockupRegion:
        if shirt_color is not None and shirt_color not in self._regions:
            self._regions[shirt_color] = self._regions[None].recolor_shirt(shirt_color)
        return self._regions[shirt_color]

    def __call__(self, design: Artwork, output: Path, shirt_color: str | None = None) -> np.ndarray:
        """Returns the mock-up as uint8 sRGB."""
        rgb = self.get_region(shirt_color).wearing(design)
        losses = write_frames(output, [self._photo.paste_changes(rgb)], self._is_lossless)
        report_losses(output, self._losses + losses)
        return rgb


def prepare_mockup(
    resolver: DesignResolver,
    source: Path,
    box: Box | None,
    mask: Path | None,
    method: str,
    erasing_tee: Tee | None = None,
    placement: PrintPosition | None = None,
) -> MockupWriter:
    """Analyzes the photo `source`. Transparent mask pixels count as black.

    The print of `erasing_tee` is erased first. Without `box`, `mask` or `placement`, the design replaces it.
    """
    with closing(PhotoReader(source)) as reader:
        photo, lossless = next(reader.decode_frames()), _is_lossless_webp(source)
    frame_losses = [EXTRA_FRAMES_LOSS] * (reader.frame_count > 1)
    mask_pixels = (
        cv2.cvtColor(cv2.cvtColor(read_rgba(mask), cv2.COLOR_RGBA2mRGBA), cv2.COLOR_RGBA2GRAY)
        if mask
        else None
    )
    rgb, print_box = _erase_prints(erasing_tee, photo.rgb, source) if erasing_tee else (photo.rgb, None)
    box = box if box or mask or placement else print_box
    region = resolver.mockups(method).blank(rgb, box, mask_pixels, placement or PrintPosition.FULL_FRONT)
    return MockupWriter(photo, region, lossless, frame_losses)


def _copy_unchanged(source: Path, output: Path) -> bool:
    """Copies the compressed pixels, if the formats match and the GPS position can be removed."""
    with open_image(source) as image:
        is_same_format = get_output_format(output).name == (image.format or "").replace("MPO", "JPEG")
        copy = copy_without_position(image, source) if is_same_format else None
    if copy:
        with write_atomically(output) as temporary_path:
            temporary_path.write_bytes(copy[0])
        report_losses(output, list(copy[1]))
    return bool(copy)


def _apply_to_animation(
    tee: Tee, design: Design, photos: Iterable[Photo], box: Box | None
) -> tuple[list[Photo], list[Surface]]:
    """Returns the output frames, and the surfaces of the frame with the most prints."""
    frames, surfaces, seconds = [], list[Surface](), 0.0
    with closing(tee.stream(design, box)) as stream:
        for photo in photos:
            frames.append(photo.paste_changes(stream(photo.rgb, seconds)))
            surfaces = max(surfaces, stream.surfaces, key=len)
            seconds += photo.milliseconds / 1000
    return frames, surfaces


def _apply_to_pages(
    tee: Tee, design: Design, photos: Iterable[Photo], box: Box | None
) -> tuple[list[Photo], list[Surface]]:
    """Returns the output pages, and the surfaces of all pages."""
    pages, surfaces = [], list[Surface]()
    for photo in photos:
        page_surfaces = tee.find_surfaces(photo.rgb, box)
        pages.append(photo.paste_changes(tee.draw_design(photo.rgb, design, page_surfaces)))
        surfaces += page_surfaces
    return pages, surfaces


def apply_to_photo(
    tee: Tee,
    design: Design,
    source: Path,
    output: Path,
    box: Box | None,
    max_pixels: int = MAX_PIXELS,
    first_frame: Future[Photo] | None = None,
) -> PhotoResult:
    """Processes every frame or page if the output format supports several. `max_pixels` limits their sum.

    `first_frame` is the result of `read_photo(source)`, if another thread is already decoding it.
    """
    output_format = get_output_format(output)
    with closing(PhotoReader(source, max_pixels)) as reader:
        keeps_frames = output_format.has_frames and reader.is_animation == (output_format.name != "TIFF")
        if keeps_frames and reader.frame_count * reader.pixels_per_frame > max_pixels:
            raise InputTooLargeError(
                f"{source} has more than {max_pixels // 10**6} megapixels "
                f"in its {reader.frame_count} frames; downscale or shorten it"
            )
        photos: Iterable[Photo] = islice(reader.decode_frames(), None if keeps_frames else 1)
        if first_frame and reader.frame_count == 1:
            photos = [first_frame.result()]
        apply_design = _apply_to_animation if keeps_frames and reader.is_animation else _apply_to_pages
        frames, surfaces = apply_design(tee, design, photos, box)
    if not surfaces and _copy_unchanged(source, output):
        return PhotoResult([], is_identical=True)
    losses = [EXTRA_FRAMES_LOSS] * (len(frames) < reader.frame_count)
    losses += write_frames(output, frames, not surfaces or _is_lossless_webp(source), reader.loop_count)
    report_losses(output, losses)
    is_identical = not surfaces and all(
        np.array_equal(written.pixels, frame.pixels)
        for written, frame in zip(decode_frames(output), frames, strict=False)
    )
    return PhotoResult(surfaces, is_identical)


def apply_to_video(
    tee: Tee,
    design: Design,
    source: Path,
    output: Path,
    box: Box | None,
    on_frame: Callable[[FrameStats], None] = lambda _: None,
) -> FrameStats:
    """`on_frame` is called after each frame, and may raise to cancel the transcode."""
    from livetee.media.video_transcode import rewrite_video  # loads FFmpeg

    stream, stats = tee.stream(design, box), FrameStats()

    def process_frame(rgb: np.ndarray, seconds: float) -> np.ndarray:
        frame = stream(rgb, seconds)
        stats.record_frame(stream.surfaces)
        on_frame(stats)
        return frame

    with closing(stream):
        rewrite_video(source, output, process_frame)
    return stats
