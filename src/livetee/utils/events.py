"""Progress events for a supervising process, as JSON lines in the file that it names in the environment."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

EVENT_FILE_VARIABLE = "LIVETEE_EVENT_FILE"


@dataclass(frozen=True)
class StageFinished:
    label: str


@dataclass(frozen=True)
class ProgressUpdated:
    label: str
    fraction: float  # in [0, 1]
    remaining_seconds: float | None


@dataclass(frozen=True)
class CommandFailed:
    message: str


Event = StageFinished | ProgressUpdated | CommandFailed
_EVENT_CLASSES = {cls.__name__: cls for cls in (StageFinished, ProgressUpdated, CommandFailed)}


def emit_event(event: Event) -> None:
    """Appends in one write, so that processes can share the file. A full disk drops the event."""
    if path := os.environ.get(EVENT_FILE_VARIABLE):
        with suppress(OSError), Path(path).open("ab", buffering=0) as file:
            file.write(json.dumps([type(event).__name__, asdict(event)]).encode() + b"\n")


def read_events(file: BinaryIO) -> Iterator[Event]:
    """Yields the events after the file's position, and leaves the position before an incomplete line."""
    while (line := file.readline()).endswith(b"\n"):
        with suppress(ValueError):  # a write was truncated
            class_name, fields = json.loads(line)
            yield _EVENT_CLASSES[class_name](**fields)
    file.seek(-len(line), os.SEEK_CUR)
