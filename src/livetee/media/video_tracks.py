"""Copies or converts a video's audio, subtitles, chapters and tags."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av

from livetee.media.filter_graph import FilterChain
from livetee.media.video_decode import VideoReader

LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")  # by channel count
# An allowlist, because each manufacturer uses a different tag for the GPS position.
PRESERVED_TAGS = re.compile(
    r"(?i)(com\.apple\.quicktime\.)?(title|artist|author|album|album_artist|comment|description|synopsis|copyright"
    r"|date|creation_time|creationdate|genre|keywords|language|make|model|name|rating)"
)
GPS_CUE = re.compile(rb"(?i)GPS ?\(|latitude ?:")  # drones write their position as subtitles
LATIN_1_FOR_SURROGATES = {0xDC00 + byte: byte for byte in range(128, 256)}


def filter_tags(tags: dict[str, str]) -> dict[str, str]:
    return {
        key: text.translate(LATIN_1_FOR_SURROGATES)
        for key, text in tags.items()
        if PRESERVED_TAGS.fullmatch(key)
    }


def copy_stream_tags(source: Any, target: Any) -> None:
    target.metadata.update(filter_tags(source.metadata))
    target.disposition = source.disposition


def copy_chapters(reader: VideoReader, writer: Any, origin: Fraction) -> None:
    chapters = reader.container.chapters()
    for chapter in chapters:
        shift = round(origin / float(chapter["time_base"]))
        chapter["start"], chapter["end"] = max(chapter["start"] - shift, 0), max(chapter["end"] - shift, 0)
        chapter["metadata"] = filter_tags(chapter.get("metadata", {}))
    writer.set_chapters(chapters)


class CopiedTrack:
    """A track that is remuxed without re-encoding."""

    def __init__(self, source: Any, writer: Any) -> None:
        self.stream = writer.add_stream_from_template(source, opaque=True)
        self._last_dts = -float("inf")

    def convert_packet(self, packet: Any) -> Iterator[av.Packet]:
        if packet is not None and packet.dts is not None and packet.dts > self._last_dts:
            # Subtitle packets may share a timestamp, but muxers reject audio packets that do.
            self._last_dts = packet.dts - (self.stream.type == "subtitle")
            packet.stream = self.stream
            yield packet


class AudioTrack:
    """Re-encoded audio. The input's layout and sample rate may vary, and gaps are filled with silence."""

    def __init__(self, reader: VideoReader, source: Any, writer: Any, codec: str, channel_count: int) -> None:
        self._reader, self._decoder = reader, source.cctx
        encoder = av.Codec(codec, "w")
        self._sample_rate = (
            source.cctx.sample_rate if source.cctx.sample_rate in (encoder.audio_rates or ()) else 48000
        )
        self._layout = LAYOUTS[channel_count - 1] if 0 < channel_count <= len(LAYOUTS) else "stereo"
        self.stream = writer.add_stream(codec, self._sample_rate, layout=self._layout)
        self.stream.cctx.bit_rate = min(80_000, 3 * self._sample_rate) * self.stream.cctx.channels
        self._input_format: tuple = ()
        self._resampler = av.AudioResampler()
        self._gap_filler: FilterChain | None = None

    def _resample_frame(self, frame: av.AudioFrame | None) -> Iterator[av.AudioFrame]:
        input_format = (frame.format.name, frame.layout.name, frame.sample_rate) if frame else ()
        if input_format != self._input_format:
            yield from self._resampler.resample(None)
            self._input_format, self._resampler = (
                input_format,
                av.AudioResampler("fltp", self._layout, self._sample_rate),
            )
        if frame:
            yield from self._resampler.resample(frame)

    def _encode_frame(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        if frame:
            frame.pts = None if frame.time is None else round(frame.time * self._sample_rate)
            frame.time_base = Fraction(1, self._sample_rate)
            self._gap_filler = self._gap_filler or FilterChain(
                frame, [("aresample", "async=1:min_hard_comp=0.02")]
            )
        for filled in self._gap_filler.process_frame(frame) if self._gap_filler else ():
            yield from self.stream.encode(filled)

    def convert_packet(self, packet: Any) -> Iterator[av.Packet]:
        """`None` flushes the track."""
        for frame in self._reader.decode_packet(packet, self._decoder) + [None] * (packet is None):
            for resampled in self._resample_frame(frame):
                yield from self._encode_frame(resampled)
        if packet is None:
            yield from self._encode_frame(None)
            yield from self.stream.encode(None)


class TextSubtitleTrack:
    """Subtitles converted to the output container's text format."""

    def __init__(self, source: Any, writer: Any, codec: str) -> None:
        self._decoder = source.cctx
        self._decoder.open(strict=False)
        self.stream = writer.add_stream(codec)
        self.stream.cctx.time_base = Fraction(1, 1000)
        self.stream.cctx.subtitle_header = self._decoder.subtitle_header

    def convert_packet(self, packet: Any) -> Iterator[av.Packet]:
        if packet is not None and (cue := self._decoder.decode2(packet)):
            encoded = self.stream.cctx.encode_subtitle(cue)
            encoded.stream, encoded.time_base = self.stream, packet.time_base
            encoded.pts, encoded.dts, encoded.duration = packet.pts, packet.pts, packet.duration
            yield encoded


def count_channels(reader: VideoReader) -> dict[int, int]:
    """The maximum channel count of each audio stream, by stream index. Reads the whole file."""
    counts: dict[int, int] = {}
    for packet in reader.read_packets():
        if packet.stream.type == "audio" and packet.stream.cctx:
            for frame in reader.decode_packet(packet, packet.stream.cctx):
                counts[packet.stream.index] = max(
                    counts.get(packet.stream.index, 0), frame.layout.nb_channels
                )
    return counts
