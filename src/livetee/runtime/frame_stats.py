"""Frame counts and frame times."""

import time
from dataclasses import dataclass, field

from livetee.geometry.surface import Surface


@dataclass
class FrameStats:
    frames: int = 0
    frames_with_print: int = 0
    started: float = field(default_factory=time.perf_counter)
    ended: float = field(default_factory=time.perf_counter)
    # Of the latest frame:
    seconds: float = 0
    surfaces: list[Surface] = field(default_factory=list)

    def record_frame(self, surfaces: list[Surface]) -> None:
        before, self.ended = self.ended, time.perf_counter()
        self.seconds, self.surfaces = self.ended - before, surfaces
        self.frames += 1
        self.frames_with_print += bool(surfaces)

    @property
    def frame_rate(self) -> float:
        return self.frames / (time.perf_counter() - self.started)
