"""`livetee live`."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from queue import SimpleQueue
from typing import Annotated

import typer

from livetee.cli import common
from livetee.cli.common import TrimOption
from livetee.errors import LiveteeError, print_error
from livetee.media.display import open_preview, open_virtual_camera
from livetee.placement_parser import parse_placement
from livetee.runtime.design import Design
from livetee.runtime.frame_stats import FrameStats
from livetee.workspace.names import BASE_PRINT


class DesignSelector:
    """The selectable designs. Commands arrive from the terminal thread and the preview window."""

    def __init__(self, load_design: Callable[[str], Design], sources: Sequence[str]) -> None:
        self._load_design, self._sources, self._index = load_design, list(sources), 0
        self._commands: SimpleQueue[str] = SimpleQueue()
        self.submit_command = self._commands.put
        self.current_design, *_ = map(load_design, sources)  # validates all before the camera starts
        self.is_closed = False

    def _select_design(self, command: str) -> None:
        indices = {str(index + 1): index for index in range(len(self._sources))}
        index = {**indices, "next": self._index + 1, "previous": self._index - 1}.get(command)
        source = command if index is None else self._sources[index % len(self._sources)]
        self.current_design = self._load_design(source)
        if source not in self._sources:
            self._sources.append(source)
        self._index = self._sources.index(source)
        print(f"{self._index + 1}: {source}", flush=True)

    def process_commands(self) -> None:
        """Loads designs until 'quit'. It runs on a separate thread, so that the video does not stall."""
        while (command := self._commands.get()) != "quit":
            try:
                self._select_design(command)
            except (LiveteeError, OSError) as error:
                print_error(error)
        self.is_closed = True

    def read_terminal_commands(self) -> None:
        # Unbuffered, because a thread blocked on sys.stdin holds a lock that interpreter shutdown needs.
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as terminal:
            for line in terminal:
                self.submit_command(line.decode(errors="replace").strip().strip("'\"") or "next")


def live(
    designs: Annotated[
        list[str], typer.Option("--design", help="A design's name or file. Repeat it to offer several.")
    ],
    source: Annotated[str, typer.Argument(help="A camera's number, a video file or a stream's URL.")] = "0",
    print_: common.PrintOption = BASE_PRINT,
    use_virtual_camera: Annotated[
        bool, typer.Option("--virtual-camera", help="Send to Zoom, Meet or OBS instead of a window.")
    ] = False,
    trim: TrimOption = False,
    scale: common.ScaleOption = 1,
    offset: common.OffsetOption = "0,0",
    rotation: common.RotateOption = 0,
) -> None:
    """Show a design in place of the print, in live video."""
    from livetee.media.capture import LatestFrameReader, open_live_source

    placement = parse_placement(scale, offset, rotation)
    tee, _ = common.load_print(print_)
    selector = DesignSelector(partial(tee.design, trim=trim, **asdict(placement)), designs)
    frames, stats = LatestFrameReader(open_live_source(source)), FrameStats()
    stream, show_frame = tee.stream(selector.current_design), None
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        for seconds, rgb in frames:
            if show_frame is None:
                width, height = rgb.shape[1::-1]
                frame_sink = (
                    open_virtual_camera(width, height)
                    if use_virtual_camera
                    else open_preview(width, height, selector.submit_command)
                )
                show_frame = stack.enter_context(frame_sink)
                print("Enter shows the next design. Or type a number, a name, a file or quit.", flush=True)
                for target in (selector.process_commands, selector.read_terminal_commands):
                    threading.Thread(target=target, daemon=True).start()
            stream.switch(selector.current_design)
            show_frame(stream(rgb, seconds))
            stats.record_frame(stream.surfaces)
            if selector.is_closed:
                break
    summary = f"{stats.frames} frames at {stats.frame_rate:.0f} fps, {stats.frames_with_print} with the print"
    print(f"showed {summary}; dropped {frames.frame_count - stats.frames}")
