"""Converts decoded frames to their display geometry and colors, in a pixel format that browsers support."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from livetee.media.filter_graph import Filter, FilterChain
from livetee.media.frame_difference import compute_change_mask, find_changed_window
from livetee.media.tone_mapping import PEAK_NITS, prepare_lut_filter

# Matrix codes from ITU-T H.273.
BT709, UNTAGGED, BT601_CODES = 1, 2, (5, 6)
COLOR_TAGS = ("colorspace", "color_primaries", "color_trc")
ORIENTATION_FILTERS: dict[tuple[bool, bool, bool], list[Filter]] = {
    (False, False, False): [],
    (False, True, False): [("hflip", "")],
    (False, False, True): [("vflip", ""), ("copy", "")],  # vflip alone gives planes a negative stride
    (False, True, True): [("vflip", ""), ("hflip", "")],
    (True, False, False): [("transpose", "cclock_flip")],
    (True, True, False): [("transpose", "clock")],
    (True, False, True): [("transpose", "cclock")],
    (True, True, True): [("transpose", "clock_flip")],
}


def _get_orientation(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Whether to transpose, then flip horizontally, then flip vertically, by the display matrix."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d, *_ = np.frombuffer(side_data, np.int32).tolist() if side_data else (1, 0, 0, 0, 1)
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)


def _infer_colorspace(frame: av.VideoFrame) -> int:
    """Players read untagged HD as BT.709 and untagged SD as BT.601."""
    is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) > 576
    return BT709 if frame.colorspace == UNTAGGED and is_hd and not frame.format.is_rgb else frame.colorspace


def has_alpha(frame: av.VideoFrame) -> bool:
    return not frame.format.has_palette and any(component.is_alpha for component in frame.format.components)


class FrameConverter:
    """Outputs deinterlaced, cropped, upright SDR frames in limited-range 4:2:0, at the first frame's size.

    With `square_pixels`, anamorphic frames are resampled. `max_side` limits the size, in pixels.
    """

    def __init__(
        self,
        stream: av.VideoStream,
        first_frame: av.VideoFrame,
        keep_alpha: bool = False,
        square_pixels: bool = False,
        max_side: int | None = None,
    ) -> None:
        cropping = stream.cctx.coded_side_data.get("frame_cropping", bytes(16))
        self._cropping = np.frombuffer(cropping, "<u4").tolist()  # top, bottom, left, right
        width, height = self._get_upright_size(first_frame)
        ratio = Fraction(stream.sample_aspect_ratio.numerator or 1, stream.sample_aspect_ratio.denominator)
        self.sample_aspect_ratio = 1 / ratio if _get_orientation(first_frame)[0] else ratio
        stretch = self.sample_aspect_ratio if square_pixels else 1
        scale = min(1, max_side / max(width * stretch, height)) if max_side else 1
        self._scales = float(scale * stretch), float(scale)
        self.unpadded_size = max(1, round(width * self._scales[0])), max(1, round(height * self._scales[1]))
        self.width, self.height = (length + length % 2 for length in self.unpadded_size)
        self.keeps_alpha = keep_alpha and has_alpha(first_frame)
        self.format = "yuva420p" if self.keeps_alpha else "yuv420p"
        self.tags = {name: getattr(first_frame, name) for name in COLOR_TAGS}
        if first_frame.color_trc in PEAK_NITS:
            self.tags = dict.fromkeys(COLOR_TAGS, BT709)
        elif first_frame.format.is_rgb or _infer_colorspace(first_frame) not in (UNTAGGED, *BT601_CODES):
            self.tags["colorspace"] = BT709
        self.tags["color_range"] = ColorRange.MPEG
        self._chain: FilterChain | None = None
        self._chain_key: tuple = ()
        self._is_interlaced, self._timings = False, deque[Any]()
        self._rgb_reformatter = VideoReformatter()

    def _get_cropped_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        top, bottom, left, right = self._cropping
        return max(frame.width - left - right, 1), max(frame.height - top - bottom, 1)

    def _get_upright_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        width, height = self._get_cropped_size(frame)
        return (height, width) if _get_orientation(frame)[0] else (width, height)

    def _list_geometry_filters(self, frame: av.VideoFrame) -> list[Filter]:
        """The filters that deinterlace, crop and orient the coded frame."""
        filters = [("bwdif", "mode=send_frame:deint=interlaced")] * self._is_interlaced
        if any(self._cropping):
            width, height = self._get_cropped_size(frame)
            filters.append(("crop", f"{width}:{height}:{self._cropping[2]}:{self._cropping[0]}:exact=1"))
        return filters + ORIENTATION_FILTERS[_get_orientation(frame)]

    def _list_output_filters(self, frame: av.VideoFrame) -> list[Filter]:
        """The filters to the output size and colors. A different aspect ratio is letterboxed."""
        size = np.multiply(self._get_upright_size(frame), self._scales)
        fitted = np.round(size * (self.unpadded_size / size).min()).astype(int).clip(1)
        width, height = self.unpadded_size if np.abs(fitted - self.unpadded_size).max() <= 2 else fitted
        matrix = self.tags["colorspace"]
        matrix = matrix if matrix != UNTAGGED or frame.colorspace == UNTAGGED else BT601_CODES[0]
        filters = [("premultiply", "inplace=1")] * (has_alpha(frame) and not self.keeps_alpha)
        filters.append(("scale", f"{width}:{height}:out_color_matrix={matrix}:out_range=tv"))
        if (width, height) != (self.width, self.height):
            left, top = (self.unpadded_size[0] - width) // 2, (self.unpadded_size[1] - height) // 2
            right, bottom = (length % 2 for length in self.unpadded_size)
            filters += [
                ("format", self.format.replace("420", "444")),  # `pad` rounds subsampled sizes down
                ("pad", f"{self.width}:{self.height}:{left}:{top}:black@0"),
                ("fillborders", f"right={right}:bottom={bottom}:mode=smear"),
            ]
        return [*filters, ("format", self.format)]

    def _create_chain(self, frame: av.VideoFrame) -> FilterChain:
        with ExitStack() as stack:
            filters = self._list_geometry_filters(frame)
            if frame.color_trc in PEAK_NITS:
                filters.append(
                    stack.enter_context(prepare_lut_filter(frame.color_trc, frame.color_primaries))
                )
            return FilterChain(frame, filters + self._list_output_filters(frame))

    def _run_chain(self, frame: av.VideoFrame | None) -> Iterator[tuple[Any, av.VideoFrame]]:
        for converted in self._chain.process_frame(frame) if self._chain else ():
            for name, value in self.tags.items():
                setattr(converted, name, value)
            yield self._timings.popleft(), converted

    def convert_frame[Timing](
        self, timing: Timing, frame: av.VideoFrame
    ) -> Iterator[tuple[Timing, av.VideoFrame]]:
        """Yields converted frames, each with its `timing`. Deinterlacing delays them by one."""
        frame.colorspace = _infer_colorspace(frame)
        self._is_interlaced |= frame.interlaced_frame
        key: tuple = (frame.width, frame.height, frame.format.name, frame.color_range, self._is_interlaced)
        key += (_get_orientation(frame), *(getattr(frame, name) for name in COLOR_TAGS))
        if key != self._chain_key:
            yield from self.flush_frames()
            self._chain, self._chain_key = self._create_chain(frame), key
        self._timings.append(timing)
        yield from self._run_chain(frame)

    def convert_frames[Timing](
        self, frames: Iterable[tuple[Timing, av.VideoFrame]]
    ) -> Iterator[tuple[Timing, av.VideoFrame]]:
        """Converts a whole stream, and flushes the filters at its end."""
        for timing, frame in frames:
            yield from self.convert_frame(timing, frame)
        yield from self.flush_frames()

    def flush_frames(self) -> Iterator[tuple[Any, av.VideoFrame]]:
        return self._run_chain(None)

    def get_pixels(self, converted: av.VideoFrame, with_alpha: bool = False) -> np.ndarray:
        """(height, width, 3 or 4) uint8 RGB or RGBA."""
        pixel_format = "rgba" if with_alpha else "rgb24"
        rgb = self._rgb_reformatter.reformat(converted, format=pixel_format, threads=1)
        return np.ascontiguousarray(rgb.to_ndarray())


def _get_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Writable views of Y, U and V."""
    frame.make_writable()
    return [
        np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
        for plane in frame.planes[:3]
    ]


def write_changed_pixels(frame: av.VideoFrame, before: np.ndarray, after: np.ndarray) -> None:
    """Writes the pixels that differ between two RGB images to a 4:2:0 `frame`. The others stay bit-exact."""
    difference = cv2.absdiff(before, after)
    if (changed_window := find_changed_window(difference)) is None:
        return
    chroma_window = tuple(slice(span.start // 2, (span.stop + 1) // 2) for span in changed_window)
    luma_window = tuple(slice(2 * span.start, 2 * span.stop) for span in chroma_window)
    red, blue = (0.2126, 0.0722) if frame.colorspace == BT709 else (0.299, 0.114)
    luma = np.array([red, 1 - red - blue, blue])
    rows = [219 * luma, 112 * (np.eye(3)[2] - luma) / (1 - blue), 112 * (np.eye(3)[0] - luma) / (1 - red)]
    y, u, v = cv2.split(
        cv2.transform(after[luma_window], np.column_stack([np.array(rows) / 255, [16, 128, 128]]))
    )
    mask = compute_change_mask(difference[luma_window])
    for plane, values, window in zip(
        _get_planes(frame), (y, u, v), (luma_window, chroma_window, chroma_window), strict=True
    ):
        size = plane[window].shape[::-1]
        cv2.copyTo(cv2.resize(values, size), cv2.resize(mask, size), plane[window])
