"""Logs four features of each detected print, in one CSV file per day. No image is stored."""

import csv
import datetime
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from livetee.geometry.surface import Surface
from livetee.workspace.layout import Workspace

SUFFIX = ".v1.csv"  # includes the format version
MIN_INTERVAL_SECONDS = 1.0  # between logged rows


class DriftFeatures(NamedTuple):
    brightness: float  # of white ink, from 0 to 1
    blur: float  # radius, as a percentage of the print's side
    size: float  # the print's side, in pixels
    residual: float  # 1 minus the correlation between the photo and the aligned print

    @classmethod
    def from_surface(cls, surface: Surface) -> Self:
        side, white = surface.crop.side, surface.light[surface.visible_cells][:, :3]
        return cls(float(np.median(white)), 100 * surface.blur / side, float(side), 1 - surface.confidence)


class FeatureLog:
    """The drift features of one print in a workspace."""

    def __init__(self, workspace: Workspace, print_: str) -> None:
        self._directory, self._last_write_time = workspace.root / ".livetee" / "sightings" / print_, -math.inf

    def _get_file_path(self, days_ago: int = 0) -> Path:
        return self._directory / f"{datetime.date.today() - datetime.timedelta(days_ago)}{SUFFIX}"

    def add(self, surface: Surface) -> None:
        if time.monotonic() - self._last_write_time >= MIN_INTERVAL_SECONDS:
            self._last_write_time = time.monotonic()
            with suppress(OSError):  # a full or read-only disk must not fail the request
                self._directory.mkdir(parents=True, exist_ok=True)
                with self._get_file_path().open("a") as file:
                    file.write(
                        ",".join(f"{value:.4g}" for value in DriftFeatures.from_surface(surface)) + "\n"
                    )

    def read_recent(self, days: int) -> Iterator[DriftFeatures]:
        """Yields the rows of today and of the previous `days` days."""
        for path in self._directory.glob(f"*{SUFFIX}"):
            if path >= self._get_file_path(days):
                for row in csv.reader(path.read_text().splitlines()):
                    with suppress(TypeError, ValueError):  # a truncated row
                        yield DriftFeatures(*map(float, row))

    def delete_older_than(self, days: int) -> None:
        for path in self._directory.glob(f"*{SUFFIX}"):
            if path < self._get_file_path(days):
                path.unlink()
