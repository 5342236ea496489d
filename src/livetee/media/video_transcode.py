"""Transcodes a video frame by frame, preserving its timing and its other tracks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Disposition
from av.video.frame import PictureType

from livetee.errors import LiveteeError, report_losses
from livetee.media import video_tracks
from livetee.media.tone_mapping import PEAK_NITS
from livetee.media.video_convert import FrameConverter, has_alpha, write_changed_pixels
from livetee.media.video_decode import Timing, VideoReader, open_video
from livetee.media.video_timeline import to_fraction
from livetee.media.video_tracks import AudioTrack, CopiedTrack, TextSubtitleTrack
from livetee.utils.atomic_write import write_atomically
from livetee.utils.progress import create_progress_bar

Encoder = tuple[str, dict[str, str]]  # name and options
FrameFunction = Callable[[np.ndarray, float], np.ndarray]  # (upright uint8 RGB, seconds) -> RGB


@dataclass(frozen=True)
class OutputFormat:
    video: Encoder
    alpha_video: Encoder | None
    audio: str
    subtitles: str
    muxer_options: dict[str, str]


H264 = ("libx264", {"crf": "18", "preset": "veryfast", "rc-lookahead": "5"})
VP9 = ("libvpx-vp9", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6"})
PRORES_4444 = ("prores_ks", {"profile": "4444"})
MP4 = OutputFormat(H264, None, "aac", "mov_text", {"movflags": "faststart"})
OUTPUT_FORMATS = {
    ".m4v": MP4,
    ".mkv": OutputFormat(H264, VP9, "aac", "ass", {}),
    ".mov": OutputFormat(H264, PRORES_4444, "aac", "mov_text", MP4.muxer_options),
    ".mp4": MP4,
    ".webm": OutputFormat(VP9, VP9, "libopus", "webvtt", {}),
}
MATROSKA_CODECS = {"ac3", "eac3", "dts", "flac", "mp3", "opus", "vorbis", "truehd", "subrip", "ass", "webvtt"}
MATROSKA_CODECS |= {"dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"}
MAX_AUDIO_LEAD_SECONDS = 0.1  # a shorter audio lead is encoder padding
FINE_TIME_BASE = Fraction(1, 90000)


class VideoTrack:
    """The main video stream, with `process_frame` applied to each frame."""

    def __init__(
        self,
        reader: VideoReader,
        first_frame: av.VideoFrame,
        writer: Any,
        output_format: OutputFormat,
        process_frame: FrameFunction,
    ) -> None:
        self._reader, self._process_frame = reader, process_frame
        self._converter = converter = FrameConverter(
            reader.stream, first_frame, bool(output_format.alpha_video)
        )
        encoder = (converter.keeps_alpha and output_format.alpha_video) or output_format.video
        self.stream = writer.add_stream(encoder[0], reader.frame_rate, encoder[1])
        context, time_base = self.stream.cctx, to_fraction(reader.stream.time_base)
        self._time_base = (
            time_base if Fraction(1, 10**6) <= time_base <= Fraction(1, 1000) else FINE_TIME_BASE
        )
        context.width, context.height = converter.width, converter.height
        context.pix_fmt = "yuva444p10le" if encoder is PRORES_4444 else converter.format
        context.time_base, context.thread_type = self._time_base, "FRAME"  # encodes concurrently with drawing
        context.sample_aspect_ratio = converter.sample_aspect_ratio
        for name, value in converter.tags.items():
            setattr(context, name, value)
        self._first_start: Fraction | None = None
        self._durations: dict[int | None, int] = {}  # by pts, because encoders drop durations

    def _encode_frame(self, frame: av.VideoFrame | None) -> Iterator[av.Packet]:
        packets = self.stream.encode(frame)
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
        # MP4 sums durations in decoding order, which differs from presentation order.
        if frame is None and packets:
            packets[-1].duration = max(packets, key=lambda packet: packet.pts).duration
        return iter(packets)

    def _encode_frames(self, frames: Iterable[tuple[Timing, av.VideoFrame]]) -> Iterator[av.Packet]:
        for (start, duration), frame in frames:
            self._first_start = start if self._first_start is None else self._first_start
            rgb = self._converter.get_pixels(frame)
            write_changed_pixels(frame, rgb, self._process_frame(rgb, float(start - self._first_start)))
            frame.pts = round(start / self._time_base)
            self._durations[frame.pts] = round(duration / self._time_base)
            frame.time_base, frame.pict_type = self._time_base, PictureType.NONE
            yield from self._encode_frame(frame)

    def convert_packet(self, packet: Any) -> Iterator[av.Packet]:
        """`None` flushes the track."""
        for timing, frame in self._reader.decode_video(packet):
            yield from self._encode_frames(self._converter.convert_frame(timing, frame))
        if packet is None:
            yield from self._encode_frames(self._converter.flush_frames())
            yield from self._encode_frame(None)


def _list_video_losses(first_frame: av.VideoFrame, output_format: OutputFormat) -> list[str]:
    losses = ["transparency"] * (has_alpha(first_frame) and not output_format.alpha_video)
    if first_frame.color_trc in PEAK_NITS:
        return [*losses, "HDR (tone-mapped to SDR)"]
    bit_depth = max(component.bits for component in first_frame.format.components)
    return losses + [f"{bit_depth}-bit depth"] * (bit_depth > 8)


def _create_side_track(
    reader: VideoReader, stream: Any, writer: Any, output_format: OutputFormat, channel_counts: dict[int, int]
) -> Any:
    """The track for an audio or subtitle stream, or None if the output container does not support it."""
    if stream.type not in ("audio", "subtitle") or not stream.cctx:
        return None
    codec = stream.cctx.codec.canonical_name
    copyable = {output_format.audio.removeprefix("lib"), output_format.subtitles}
    copyable |= MATROSKA_CODECS if writer.format.name == "matroska" else set()
    # A transport stream's audio parameters may change at any packet, which other containers do not allow.
    if codec in copyable and not (stream.type == "audio" and reader.is_transport_stream):
        return CopiedTrack(stream, writer)
    if stream.type == "audio":
        channel_count = channel_counts.get(stream.index, stream.cctx.channels)
        return (
            AudioTrack(reader, stream, writer, output_format.audio, channel_count) if channel_count else None
        )
    return TextSubtitleTrack(stream, writer, output_format.subtitles) if stream.cctx.codec.text_sub else None


def _add_side_tracks(
    source: Path, reader: VideoReader, writer: Any, output_format: OutputFormat, losses: list[str]
) -> dict[int, Any]:
    """Returns the tracks by input stream index. Appends the unsupported streams to `losses`."""
    channel_counts, tracks = {}, {}
    if reader.is_transport_stream and reader.container.streams.audio:
        with open_video(source) as scanner:
            channel_counts = video_tracks.count_channels(scanner)
    for stream in reader.container.streams:
        if track := _create_side_track(reader, stream, writer, output_format, channel_counts):
            tracks[stream.index] = track
            if isinstance(track, AudioTrack) and stream.cctx.channels > track.stream.cctx.channels:
                losses.append(f"{stream.cctx.channels} audio channels (mixed to stereo)")
        elif stream.type == "attachment" and writer.format.name == "matroska":
            writer.add_attachment(stream.metadata.get("filename", "file"), stream.mimetype, stream.data)
        elif stream.disposition & Disposition.attached_pic:
            losses.append("cover art")
        # MP4 stores the chapters' titles as a data track.
        elif stream is not reader.stream and not (stream.type == "data" and reader.container.chapters()):
            losses.append(f"{stream.type} track {stream.index}")
    return tracks


def _mux_packets(writer: Any, packets: Iterable[av.Packet], origin: Fraction) -> None:
    for packet in packets:
        shift = round(origin / to_fraction(packet.time_base))
        packet.pts, packet.dts = (None if time is None else time - shift for time in (packet.pts, packet.dts))
        writer.mux(packet)


def rewrite_video(source: Path, target: Path, process_frame: FrameFunction) -> None:
    """Transcodes `source` to `target` through `process_frame`. Warns about unpreserved properties."""
    output_format = OUTPUT_FORMATS.get(target.suffix.lower())
    if output_format is None:
        raise LiveteeError(
            f"cannot write a video as {target.name}; end the name with .mp4, .mov, .mkv or .webm"
        )
    with open_video(source) as reader:
        (first_start, _), first_frame = next(reader.decode_frames(), ((Fraction(0), None), None))
    if first_frame is None:
        raise LiveteeError(f"{source} has no decodable video frame; re-encode it")
    losses = _list_video_losses(first_frame, output_format)
    with (
        open_video(source) as reader,
        write_atomically(target) as temporary_path,
        av.open(temporary_path.absolute(), "w", container_options=output_format.muxer_options) as writer,
        create_progress_bar(source.name, reader.stream.frames or None) as progress_bar,
    ):
        container_start = Fraction(reader.container.start_time or 0, av.time_base)
        origin = first_start if first_start - container_start <= MAX_AUDIO_LEAD_SECONDS else container_start
        tracks = {reader.stream.index: VideoTrack(reader, first_frame, writer, output_format, process_frame)}
        tracks |= _add_side_tracks(source, reader, writer, output_format, losses)
        for index, track in tracks.items():
            video_tracks.copy_stream_tags(reader.container.streams[index], track.stream)
        writer.metadata.update(video_tracks.filter_tags(reader.container.metadata))
        video_tracks.copy_chapters(reader, writer, origin)
        for packet in reader.read_packets():
            if packet.stream.type == "subtitle" and video_tracks.GPS_CUE.search(bytes(packet)):
                losses.append("subtitles with GPS positions")
            elif packet.stream.index in tracks:
                progress_bar.update(packet.stream is reader.stream)
                _mux_packets(writer, tracks[packet.stream.index].convert_packet(packet), origin)
        for track in tracks.values():
            _mux_packets(writer, track.convert_packet(None), origin)
        reader.report_damage()
    report_losses(target, losses)
