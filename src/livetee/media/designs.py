"""Design files: still images, SVG, PDF, and animations, which loop."""

import math
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.media.file_type import is_video
from livetee.media.formats import PDF_SUFFIXES, SVG_SUFFIXES, VECTOR_SIDE
from livetee.media.image_io import read_rgba
from livetee.media.image_open import is_animation, open_image
from livetee.media.photo import decode_frames

MAX_VIDEO_SIDE = 1024  # pixels; larger frames are downscaled
MIN_VISIBLE_ALPHA = 8  # erasers and lossy codecs leave lower alpha values in margins

TimedFrame = tuple[float, float, np.ndarray]  # start and duration in seconds, then RGB or RGBA
Window = tuple[slice, slice]  # rows and columns
WHOLE_IMAGE: Window = (slice(None), slice(None))


def is_animated(path: Path) -> bool:
    if path.suffix.lower() in PDF_SUFFIXES | SVG_SUFFIXES:
        return False
    if is_video(path):
        return True
    with open_image(path) as image:
        return is_animation(image)


def read_still(path: Path) -> np.ndarray:
    """(H, W, 4) uint8 sRGB with straight alpha."""
    if is_animated(path):
        raise LiveteeError(f"{path} is animated, so it cannot be onboarded; give the file itself to --design")
    if path.suffix.lower() in SVG_SUFFIXES:
        from livetee.media.svg import rasterize_svg

        return rasterize_svg(path, VECTOR_SIDE)
    if path.suffix.lower() in PDF_SUFFIXES:
        from livetee.media.pdf import rasterize_pdf

        return rasterize_pdf(path, VECTOR_SIDE)
    return read_rgba(path)


def _read_animation(path: Path) -> Generator[TimedFrame]:
    if is_video(path):
        from livetee.media.video_decode import open_video, read_frames  # loads FFmpeg

        with open_video(path) as reader:
            yield from read_frames(reader, with_alpha=True, max_side=MAX_VIDEO_SIDE)
        return
    milliseconds = 0.0
    for frame in decode_frames(path):
        yield milliseconds / 1000, frame.milliseconds / 1000, frame.srgb
        milliseconds += frame.milliseconds


def find_visible_window(first_frame: np.ndarray, path: Path | None = None) -> Window:
    """The bounding window of the visible pixels of `first_frame`, or of all frames if `path` is animated."""
    is_visible = np.zeros(first_frame.shape[:2], bool)
    for pixels in (
        (frame[2] for frame in _read_animation(path)) if path and is_animated(path) else [first_frame]
    ):
        is_visible |= pixels.shape[2] == 3 or pixels[..., 3] >= MIN_VISIBLE_ALPHA
    left, top, width, height = cv2.boundingRect(is_visible.view(np.uint8))
    return (slice(top, top + height), slice(left, left + width)) if width else WHOLE_IMAGE


class Playback:
    """Random access to a looping animation. At most two decoded frames are in memory."""

    def __init__(self, path: Path) -> None:
        self._path, self._loop_seconds = path, math.inf
        self._rewind()

    def _rewind(self) -> None:
        self._frames = _read_animation(self._path)
        frame = next(self._frames, None)
        if frame is None:
            raise LiveteeError(f"{self._path} has no decodable video frame; re-encode it")
        self._current, self._next = frame, next(self._frames, None)

    def close(self) -> None:
        """Closes the file, which Windows cannot delete while it is open."""
        self._frames.close()

    def get_frame_at(self, seconds: float) -> np.ndarray:
        """The (H, W, 3 or 4) uint8 frame at `seconds`. It is the same object for the frame's duration."""
        time = (max(seconds, 0) + 1e-6) % self._loop_seconds
        if time < self._current[0]:
            self._rewind()
        while self._next and self._next[0] <= time:
            self._current, self._next = self._next, next(self._frames, None)
        start, duration, pixels = self._current
        if self._next is None and self._loop_seconds == math.inf:
            self._loop_seconds = start + duration
            return self.get_frame_at(seconds)
        return pixels


def read_first_frame(path: Path) -> np.ndarray:
    """(H, W, 3 or 4) uint8 sRGB: a still image, or the first frame of an animation."""
    if not is_animated(path):
        return read_still(path)
    with closing(Playback(path)) as playback:
        return playback.get_frame_at(0)
