"""Opens video files and streams, and decodes them, skipping damaged packets."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Disposition

from livetee.errors import InputTooLargeError, LiveteeError, UnknownFormatError, report_warning
from livetee.media.video_convert import FrameConverter
from livetee.media.video_timeline import FrameClock, SegmentJoiner, to_fraction

MAX_PIXELS = 40_000_000  # 8K has 33 million
READ_TIMEOUT_SECONDS = 10
MAX_DECODER_THREADS = 16  # FFmpeg's automatic maximum
# An allowlist: a playlist with a video suffix would make FFmpeg read other files and URLs.
DEMUXERS = (
    "mov,matroska,avi,mpeg,mpegts,mpegvideo,ogg,asf,flv,yuv4mpegpipe,h264,hevc,gif,mxf,dv,rm,nut,ivf,m4v,wtv"
)
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders ignore WebM's alpha
FORMATS_WITHOUT_PTS = ("avi", "asf")

Timing = tuple[Fraction, Fraction]  # a frame's start and duration, in seconds


class VideoReader:
    """A container and its main video stream. Damaged packets are skipped and counted."""

    def __init__(self, container: Any, name: str, max_pixels: int) -> None:
        self.container, self.name = container, name
        streams = [
            stream
            for stream in container.streams.video
            if stream.cctx
            and not stream.disposition & (Disposition.attached_pic | Disposition.timed_thumbnails)
        ]
        if not streams:
            raise UnknownFormatError(f"{name} has no decodable video stream; re-encode it as H.264")
        self.stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
        self._decoder = self.stream.cctx
        if self._decoder.width * self._decoder.height > max_pixels:
            raise InputTooLargeError(
                f"{name} has frames of more than {max_pixels // 10**6} megapixels; downscale it"
            )
        tags = {key.lower(): value for key, value in self.stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and self._decoder.name in ALPHA_DECODERS:
            self._decoder = av.CodecContext.create(ALPHA_DECODERS[self._decoder.name], "r")
        self._decoder.options = {"max_pixels": str(2 * max_pixels)}  # limits later frames, padding included
        # Frame threads would delay a live stream, which has no duration.
        self._decoder.thread_type = "AUTO" if container.duration else "SLICE"
        self.frame_rate = to_fraction(self.stream.guessed_rate or Fraction(30))
        self.is_transport_stream = container.format.name in ("mpeg", "mpegts")
        self._joiner, self._clock = SegmentJoiner(self.is_transport_stream), FrameClock(1 / self.frame_rate)
        self._time_base = to_fraction(self.stream.time_base)
        self._packet_count, self._has_corrupt_packet, self.is_damaged = 0, False, False

    def read_packets(self) -> Iterator[Any]:
        """The non-empty packets of all streams, with joined segments on one timeline."""
        try:
            for packet in self.container.demux():
                if packet.size:
                    self._joiner.shift_packet(packet)
                    self._packet_count += packet.stream is self.stream
                    self._has_corrupt_packet |= packet.is_corrupt
                    yield packet
        except av.InvalidDataError:
            self.is_damaged = True

    def decode_packet(self, packet: Any, decoder: Any) -> list[Any]:
        """The frames of `packet`, or none if it is damaged. `None` flushes `decoder`."""
        frames = []
        # With frame threads, each queued packet's error interrupts the flush once.
        for _ in range(MAX_DECODER_THREADS if packet is None else 1):
            try:
                frames = list(decoder.decode(packet))
                break
            except av.EOFError:
                break
            except av.FFmpegError:
                self.is_damaged = True
        self.is_damaged |= any(frame.is_corrupt or frame.decode_error_flags for frame in frames)
        return frames

    def decode_video(self, packet: Any) -> Iterator[tuple[Timing, av.VideoFrame]]:
        """The frames of a packet of the main stream, with their timing. `None` flushes the decoder."""
        for frame in self.decode_packet(packet, self._decoder):
            timestamp = frame.best_effort_timestamp
            if self.container.format.name in FORMATS_WITHOUT_PTS:  # B-frames delay each frame's decoding time
                delay = self._decoder.reorder_depth / self.frame_rate / self._time_base
                timestamp = None if frame.dts is None else max(frame.dts - delay, 0)
            start = None if timestamp is None else timestamp * self._time_base
            yield self._clock.assign_timing(start, frame.duration * self._time_base), frame

    def decode_frames(self) -> Iterator[tuple[Timing, av.VideoFrame]]:
        for packet in self.read_packets():
            if packet.stream is self.stream:
                yield from self.decode_video(packet)
        yield from self.decode_video(None)

    def report_damage(self) -> None:
        """Warns if the file is truncated or damaged. Call it after reading the last packet."""
        header_seconds = (self.container.duration or 0) / av.time_base
        if self.container.format.name == "avi":  # FFmpeg scales a truncated AVI's duration to the file's size
            header_seconds = float(self.stream.frames * self._time_base)
        if "mp4" in self.container.format.name:  # its index lists every frame
            is_truncated = self._packet_count < len(self.stream.index_entries)
        else:
            is_truncated = (
                not self.is_transport_stream and 0 < self._joiner.end_seconds < header_seconds - 0.5
            )
        if is_truncated:
            end = f"{self._joiner.end_seconds:.1f} of {header_seconds:.1f} s"
            report_warning(f"{self.name} is truncated after {end}; the decodable frames were used")
        elif self.is_damaged or (self._has_corrupt_packet and self._clock.has_gap):
            report_warning(f"{self.name} has damaged or missing packets; the decodable frames were used")


@contextmanager
def open_video(source: Path | str, max_pixels: int | None = None) -> Iterator[VideoReader]:
    """Opens a stream URL, or a file, whose format is detected from its content."""
    name, is_file = str(source), isinstance(source, Path)
    url, options = (Path(source).absolute(), {"format_whitelist": DEMUXERS}) if is_file else (source, {})
    container = None
    try:
        with av.open(url, container_options=options, timeout=READ_TIMEOUT_SECONDS) as container:
            yield VideoReader(container, name, max_pixels or MAX_PIXELS)
    except av.FFmpegError as error:
        if container is None and is_file and not isinstance(error, OSError):
            raise UnknownFormatError(
                f"{name} is not a video that livetee can read, or is incomplete"
            ) from None
        raise LiveteeError(f"cannot convert {name}: {error.strerror}") from None


def read_frames(
    reader: VideoReader, with_alpha: bool = False, max_side: int | None = None
) -> Iterator[tuple[float, float, np.ndarray]]:
    """Yields each frame's start and duration in seconds, and its (H, W, 3 or 4) uint8 pixels.

    The first frame starts at 0. Frames are upright, with square pixels.
    """
    frames = reader.decode_frames()
    with suppress(StopIteration):
        first = next(frames)
        converter = FrameConverter(reader.stream, first[1], with_alpha, True, max_side)
        for (start, duration), frame in converter.convert_frames(chain([first], frames)):
            yield (
                float(start - first[0][0]),
                float(duration),
                converter.get_pixels(frame, converter.keeps_alpha),
            )
