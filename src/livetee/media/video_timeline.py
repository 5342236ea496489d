"""Repairs the timestamps of joined, damaged and browser-recorded clips."""

from collections import defaultdict
from fractions import Fraction
from typing import Any

MAX_BACKWARD_SECONDS, MAX_FORWARD_SECONDS = 0.1, 10  # FFmpeg's own thresholds for a discontinuity
MIN_FRAME_INTERVAL = Fraction(1, 1000)  # Matroska's resolution, in seconds


def to_fraction(rational: Any) -> Fraction:
    return Fraction(rational.numerator, rational.denominator)


class SegmentJoiner:
    """Shifts packets so that each segment of a joined file starts where the previous one ended.

    Streams cross a join at different packets, so each has its own index into the shared offsets.
    """

    def __init__(self, closes_gaps: bool) -> None:
        """`closes_gaps` is for formats, such as MPEG-TS, in which a forward jump is not a pause."""
        self._max_step = MAX_FORWARD_SECONDS if closes_gaps else float("inf")
        self._offsets = [0.0]  # seconds, by segment
        self._segment_indices = defaultdict[int, int](int)
        self._last_times: dict[int, float] = {}  # shifted decoding times, by stream index
        self.end_seconds = 0.0  # of the latest packet of any stream

    def _is_continuous(self, stream_index: int, seconds: float) -> bool:
        step = seconds - self._last_times.get(stream_index, seconds)
        return -MAX_BACKWARD_SECONDS <= step <= self._max_step

    def shift_packet(self, packet: Any) -> None:
        index, time_base = packet.stream.index, float(packet.time_base)
        if packet.stream.type not in ("video", "audio"):  # sparse streams follow the latest segment
            self._segment_indices[index] = len(self._offsets) - 1
        elif packet.dts is not None:
            seconds = packet.dts * time_base
            candidates = range(self._segment_indices[index], len(self._offsets))
            continuous_segments = (
                candidate
                for candidate in candidates
                if self._is_continuous(index, seconds + self._offsets[candidate])
            )
            self._segment_indices[index] = segment = next(continuous_segments, len(self._offsets))
            if segment == len(self._offsets):
                self._offsets.append(
                    self.end_seconds - (seconds if packet.pts is None else packet.pts * time_base)
                )
            self._last_times[index] = seconds + self._offsets[segment]
        shift = round(self._offsets[self._segment_indices[index]] / time_base)
        for name in ("dts", "pts"):
            if (timestamp := getattr(packet, name)) is not None:
                setattr(packet, name, timestamp + shift)
                self.end_seconds = max(
                    self.end_seconds, (timestamp + shift + (packet.duration or 0)) * time_base
                )


class FrameClock:
    """Assigns strictly increasing start times to frames, in seconds."""

    def __init__(self, period: Fraction) -> None:
        self._period, self._duration = period, period
        self._start: Fraction | None = None
        self.has_gap = False

    def assign_timing(self, start: Fraction | None, duration: Fraction) -> tuple[Fraction, Fraction]:
        """The next frame's start and duration. The container's `start` may be None and its `duration` 0."""
        if self._start is not None:
            if start is None:
                start = self._start + self._duration
            elif start < self._start + MIN_FRAME_INTERVAL:
                start = self._start + max(min(self._period / 4, 8 * MIN_FRAME_INTERVAL), MIN_FRAME_INTERVAL)
            self.has_gap |= start - self._start > 1.5 * self._duration
        self._start, self._duration = start or Fraction(0), duration if duration > 0 else self._period
        return self._start, self._duration
