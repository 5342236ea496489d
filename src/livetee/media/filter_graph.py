"""A linear chain of FFmpeg filters."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import av
from av.filter import Graph

Filter = tuple[str, str]  # name and arguments


class FilterChain:
    """Accepts audio or video frames with the format, size and time base of `template`."""

    def __init__(self, template: av.VideoFrame | av.AudioFrame, filters: Sequence[Filter]) -> None:
        self._graph = graph = Graph()
        if isinstance(template, av.AudioFrame):
            self._source = graph.add_abuffer(template, time_base=template.time_base)
            self._sink = graph.add("abuffersink")
        else:
            self._source = graph.add(
                "buffer",
                video_size=f"{template.width}x{template.height}",
                pix_fmt=template.format.name,
                time_base="1/1000",  # callers track video timestamps separately
                colorspace=str(template.colorspace),
                range=str(template.color_range),
            )
            self._sink = graph.add("buffersink")
        nodes = [graph.add(name, arguments) for name, arguments in filters]
        graph.link_nodes(self._source, *nodes, self._sink).configure()

    def process_frame(self, frame: av.VideoFrame | av.AudioFrame | None) -> Iterator[Any]:
        """Yields the frames that are ready. `None` flushes the chain."""
        self._source.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield self._sink.pull()
