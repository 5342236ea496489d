"""Cuts a print from one frame of a photo or clip, and anchors the tracking at that frame."""

import math
from collections import deque
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, MIN_SIDE, Surface
from livetee.geometry.transforms import invert_matrix
from livetee.media.frame_sequence import SequenceFrame, read_sequence
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY
from livetee.runtime.design import DesignSource
from livetee.runtime.stream import Stream
from livetee.runtime.template_correlation import compute_correlation
from livetee.runtime.template_tracker import TemplateTracker
from livetee.runtime.tracker import PrintTracker, suppress_duplicates
from livetee.runtime.validation import Box
from livetee.tee import Tee
from livetee.workspace.layout import Workspace

MAX_BACKWARD_FRAMES = 150  # buffered as JPEG; earlier frames rely on detection
TIME_TOLERANCE_SECONDS = 1e-6

Anchors = dict[int, Surface]  # known surfaces, by frame index


def _merge_anchor(tracker: PrintTracker, surfaces: list[Surface], anchor: Surface) -> list[Surface]:
    """`surfaces` and `anchor`. Of two that overlap, the one that correlates better with the print is kept."""
    assert isinstance(tracker, TemplateTracker)
    return suppress_duplicates(
        [
            replace(surface, confidence=compute_correlation(surface, tracker.templates[0]))
            for surface in (anchor, *surfaces)
        ]
    )


class AnchoredStream(Stream):
    """Resumes from a known surface in a frame where tracking and detection fail, or are less accurate."""

    def __init__(self, tee: Tee, design: DesignSource, box: Box | None, anchors: Anchors) -> None:
        super().__init__(tee.renderer, tee.design, design, box)
        self._anchors, self._frame_index = anchors, -1

    def track_frame(self, rgb: np.ndarray) -> list[Surface]:
        self._frame_index += 1
        surfaces = super().track_frame(rgb)
        if anchor := self._anchors.get(self._frame_index):
            anchor = replace(anchor, frame_size=(rgb.shape[1], len(rgb)))  # a transcode pads odd sizes
            self.surfaces = _merge_anchor(self.tracker, surfaces, anchor)
        return self.surfaces


class AnchoredTee(Tee):
    """For the one input that its print was cut from. `reference` is the frame that contains the box."""

    def __init__(self, tracker: PrintTracker, reference: np.ndarray, anchors: Anchors) -> None:
        super().__init__(tracker, workspace=Workspace.find_enclosing())
        self._reference, self._anchors = reference, anchors

    def find_surfaces(self, rgb: np.ndarray, box: Box | None = None) -> list[Surface]:
        surfaces = super().find_surfaces(rgb, box)
        if box or not self._anchors or not np.array_equal(rgb, self._reference):
            return surfaces
        return _merge_anchor(self.tracker, surfaces, self._anchors[max(self._anchors)])

    def stream(self, design: DesignSource, box: Box | None = None) -> Stream:
        return AnchoredStream(self, design, box, {} if box else self._anchors)


def _read_until(source: Path, seconds: float) -> tuple[int, SequenceFrame, deque[np.ndarray]]:
    """The index of the frame that is displayed at `seconds`, that frame, and the preceding JPEG frames."""
    if not 0 <= seconds < math.inf:
        raise LiveteeError(f"--print-time is {seconds:g}; it must be a finite number of seconds, 0 or more")
    preceding = deque[np.ndarray](maxlen=MAX_BACKWARD_FRAMES)
    with closing(read_sequence(source)) as frames:
        index, frame = 0, next(frames)
        if frame.is_still and seconds:
            raise LiveteeError(f"--print-time is {seconds:g} s, but {source} is a photo; omit the option")
        if not seconds:
            return index, frame, preceding
        for next_frame in frames:
            if next_frame.start > seconds + TIME_TOLERANCE_SECONDS:
                return index, frame, preceding
            preceding.append(cv2.imencode(".jpg", frame.rgb)[1])
            index, frame = index + 1, next_frame
    if seconds > (end := frame.start + frame.duration) + TIME_TOLERANCE_SECONDS:
        raise LiveteeError(
            f"--print-time is {seconds:g} s, but {source} ends at {end:g} s; choose an earlier time"
        )
    return index, frame, preceding


def _cut_print(frame: SequenceFrame, box: Box, label: str) -> tuple[np.ndarray, Crop]:
    """The pixels in `box`, which is in displayed pixels, and their position in `frame.rgb`."""
    height, width = len(frame.rgb), round(frame.rgb.shape[1] * frame.pixel_aspect)
    x, y, box_width, box_height = box
    if not (0 <= x <= width - box_width and 0 <= y <= height - box_height and min(box[2:]) >= MIN_SIDE):
        raise LiveteeError(
            f"{label} must be inside the {width}x{height} frame, and {MIN_SIDE} px or more a side"
        )
    left, top, right, bottom = map(round, (x, y, x + box_width, y + box_height))
    pixels = cv2.resize(frame.rgb, (width, height))[top:bottom, left:right].copy()
    stretch = float(frame.pixel_aspect)
    return pixels, Crop.from_box(left / stretch, top, (right - left) / stretch, bottom - top)


def _fit_reference(tracker: PrintTracker, rgb: np.ndarray, crop: Crop) -> Surface | None:
    """In the frame that the print was cut from, uv is exactly that of `crop`; only the rest is estimated."""
    if (surface := tracker.fit_crop(rgb, crop)) is None:
        return None
    to_print = invert_matrix(crop.matrix) @ surface.crop.matrix
    offset = cv2.transform(make_uv_grid(MAP_SIZE), (to_print - np.eye(3))[:2])
    return replace(surface, offset=offset, fine_offset=None, best_crop=crop)


def _track_backward(
    tracker: PrintTracker, index: int, surface: Surface, preceding: deque[np.ndarray]
) -> Anchors:
    """The earliest surface that is continuously tracked from `surface`, which is in frame `index`."""
    for jpeg in reversed(preceding):
        rgb = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))  # in the channel order that was encoded
        if (earlier := tracker.follow_surface(rgb, surface)) is None:
            break
        index, surface = index - 1, earlier
    return {index: surface}


def load_print_from_input(source: Path, box: Box, seconds: float = 0) -> Tee:
    """The Tee of the print in `box`, in the frame of `source` that is displayed at `seconds`."""
    label = f"--print-box {','.join(f'{value:g}' for value in box)}"
    index, frame, preceding = _read_until(source, seconds)
    pixels, crop = _cut_print(frame, box, label)
    tracker = TemplateTracker(pixels, BUNDLED_TEMPLATE_DIRECTORY, label)
    surface = _fit_reference(tracker, frame.rgb, crop)
    anchors = _track_backward(tracker, index, surface, preceding) | {index: surface} if surface else {}
    return AnchoredTee(tracker, frame.rgb, anchors)
