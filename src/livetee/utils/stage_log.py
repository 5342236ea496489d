"""A stage's output lines and loss values, as JSON lines that the flow follows while the stage runs."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from livetee.utils.determinism import CHECKPOINTS_VARIABLE

STAGE_LOG_NAME = "log.jsonl"  # in the directory of the stage's checkpoints


def append_record(**fields: Any) -> None:
    """The fields are `text`, or `phase` and `row`. Does nothing outside a flow, or on a full disk."""
    if directory := os.environ.get(CHECKPOINTS_VARIABLE):
        with suppress(OSError), Path(directory, STAGE_LOG_NAME).open("ab", buffering=0) as file:
            file.write(json.dumps(fields).encode() + b"\n")


def read_records(file: BinaryIO) -> Iterator[dict[str, Any]]:
    """Yields the records after the file's position, and leaves the position before an incomplete line."""
    while (line := file.readline()).endswith(b"\n"):
        with suppress(ValueError):
            yield json.loads(line)
    file.seek(-len(line), os.SEEK_CUR)


class _RecordingStream:
    """Unlike a pipe, it leaves the stream a terminal, so that progress bars still redraw."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._partial_line = stream, ""

    def write(self, text: str) -> int:
        *lines, partial_line = (self._partial_line + text).split("\n")
        self._partial_line = partial_line.rpartition("\r")[2]
        for line in filter(str.strip, (line.rpartition("\r")[2] for line in lines)):
            append_record(text=line)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def record_standard_streams() -> None:
    if CHECKPOINTS_VARIABLE in os.environ:
        sys.stdout, sys.stderr = _RecordingStream(sys.stdout), _RecordingStream(sys.stderr)
