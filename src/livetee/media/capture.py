"""Live frames from a camera, a file or a stream. Late frames are dropped."""

import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.media.video_decode import open_video, read_frames
from livetee.utils.paths import expand_path

Frames = Generator[tuple[float, np.ndarray]]  # seconds since the start, and uint8 RGB
CAMERA_SIZE = 1280, 720  # requested; the driver selects the nearest supported size
CAMERA_ACCESS_HINT = {
    "darwin": "allow your terminal in System Settings > Privacy & Security > Camera",
    "win32": "allow desktop apps in Settings > Privacy & security > Camera",
}.get(sys.platform, "join the video group with `sudo usermod -aG video $USER`")


def _read_camera(camera: cv2.VideoCapture, index: int) -> Frames:
    start = time.monotonic()
    try:
        camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # raw 720p is too much for USB 2
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, CAMERA_SIZE[0])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, CAMERA_SIZE[1])
        while (bgr := camera.read()[1]) is not None:
            yield time.monotonic() - start, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
    finally:
        camera.release()
    raise LiveteeError(
        f"camera {index} returns no frames: plug it in, close programs that use it, and {CAMERA_ACCESS_HINT}"
    )


def _read_video(source: Path | str) -> Frames:
    with open_video(source) as reader:
        container, start = reader.container, None
        is_recorded = container.duration or container.format.name == "hls" or isinstance(source, Path)
        for seconds, _, rgb in read_frames(reader):
            start = start or time.monotonic()
            if is_recorded:
                time.sleep(max(0, start + seconds - time.monotonic()))
            yield seconds, rgb


def open_live_source(source: str) -> Frames:
    """Opens a camera index, a stream URL or a file path. A file is read at its playback speed."""
    if source.isdecimal() and len(source) < 4:
        cv2.utils.logging.setLogLevel(0)
        # Opened here, not in the generator: macOS asks for permission only on the main thread.
        return _read_camera(cv2.VideoCapture(int(source)), int(source))
    return _read_video(source if "://" in source else expand_path(source))


class LatestFrameReader:
    """Reads `frames` on a thread. Iteration yields only the newest frame, which bounds latency."""

    def __init__(self, frames: Frames) -> None:
        self.frame_count = 0
        self._frames, self._condition = frames, threading.Condition()
        self._latest_frame: tuple[float, np.ndarray] | None = None
        self._error: Exception | None = None
        self._is_finished = False

    def _read_frames(self) -> None:
        try:
            with closing(self._frames):
                for frame in self._frames:
                    with self._condition:
                        if self._is_finished:
                            return
                        self._latest_frame, self.frame_count = frame, self.frame_count + 1
                        self._condition.notify()
        except Exception as error:  # re-raised on the iterating thread
            self._error = error
        with self._condition:
            self._is_finished = True
            self._condition.notify()

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        thread = threading.Thread(target=self._read_frames, daemon=True)
        thread.start()
        try:
            while True:
                with self._condition:
                    self._condition.wait_for(lambda: self._latest_frame or self._is_finished)
                    frame, self._latest_frame = self._latest_frame, None
                if frame is None:
                    break
                yield frame
        finally:
            self._is_finished = True
            thread.join(1)
        if self._error:
            raise self._error
