"""Writes a few frames as a short video that browsers and MLflow play."""

from pathlib import Path

import av
import numpy as np

FRAME_RATE, LOOP_COUNT = 8, 3


def write_looping_clip(path: Path, frames: list[np.ndarray]) -> None:
    """The RGB uint8 `frames`, whose sides must be even, play forward and backward."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"crf": "18", "preset": "veryfast"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in (frames + frames[-2:0:-1]) * LOOP_COUNT:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
