"""Reads a photo, an animation or a video as a sequence of upright frames."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from livetee.errors import LiveteeError
from livetee.media.file_type import is_video
from livetee.media.photo import PhotoReader


@dataclass(frozen=True)
class SequenceFrame:
    rgb: np.ndarray  # (H, W, 3) uint8 sRGB
    start: float = 0  # seconds after the first frame's start
    duration: float = 0  # seconds; 0 for a photo or a page
    pixel_aspect: Fraction = Fraction(1)  # a pixel's displayed width over its height

    @property
    def is_still(self) -> bool:
        return not self.duration


def _read_video(path: Path) -> Generator[SequenceFrame]:
    from livetee.media.video_convert import FrameConverter  # loads FFmpeg
    from livetee.media.video_decode import open_video

    with open_video(path) as reader:
        frames = reader.decode_frames()
        if (first := next(frames, None)) is None:
            raise LiveteeError(f"{path} has no decodable video frame; re-encode it")
        converter = FrameConverter(reader.stream, first[1])
        width, height = converter.unpadded_size
        for (start, duration), frame in converter.convert_frames(chain([first], frames)):
            rgb = np.ascontiguousarray(converter.get_pixels(frame)[:height, :width])
            yield SequenceFrame(
                rgb, float(start - first[0][0]), float(duration), converter.sample_aspect_ratio
            )
        reader.report_damage()


def _read_image(path: Path) -> Generator[SequenceFrame]:
    with closing(PhotoReader(path)) as reader:
        milliseconds = 0.0
        for photo in reader.decode_frames():
            duration = photo.milliseconds if reader.is_animation else 0
            yield SequenceFrame(photo.rgb, milliseconds / 1000, duration / 1000)
            milliseconds += duration


def read_sequence(path: Path) -> Generator[SequenceFrame]:
    """Yields at least one frame, and decodes one at a time. Anamorphic frames are not resampled."""
    return _read_video(path) if is_video(path) else _read_image(path)
