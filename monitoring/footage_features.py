"""Measures drift features in photos and clips."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from livetee.media.file_type import is_video
from livetee.media.image_io import read_rgb
from livetee.monitoring.feature_log import DriftFeatures
from livetee.tee import Tee

FRAME_INTERVAL_SECONDS = 0.2  # between the measured frames of a video


def measure_frame(tee: Tee, rgb: np.ndarray) -> list[DriftFeatures]:
    return [DriftFeatures.from_surface(surface) for surface in tee.tracker.search_frame(rgb)[:1]]


def measure_footage(tee: Tee, path: Path) -> Iterator[DriftFeatures]:
    if not is_video(path):
        yield from measure_frame(tee, read_rgb(path))
        return
    from livetee.media.video_decode import open_video, read_frames  # loads FFmpeg

    next_seconds = -np.inf
    with open_video(path) as reader:
        for start, _, rgb in read_frames(reader):
            if start >= next_seconds:
                next_seconds = start + FRAME_INTERVAL_SECONDS
                yield from measure_frame(tee, rgb)
