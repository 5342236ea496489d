"""The output directory of `livetee track`: its file names, and the replacement of an earlier run."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from livetee.errors import LiveteeError

SUFFIXES = {"stmap": ".exr", "matte": ".exr", "shade": ".exr", "black": ".exr", "plate": ".png"}
INDEX_NAME = "livetee-track.csv"  # one row per frame; it also records which frame files livetee wrote
INDEX_HEADER = "frame,seconds,print_count,print_aspect,blur"
# Any padding, case and separator, because compositing programs may group those into one sequence.
FRAME_NAME_PATTERN = re.compile(
    "|".join(rf"{layer}[._]?\d+\{suffix}" for layer, suffix in SUFFIXES.items()), re.IGNORECASE
)


def get_frame_path(directory: Path, layer: str, frame_number: int) -> Path:
    return directory / f"{layer}.{frame_number:06d}{SUFFIXES[layer]}"


def _count_indexed_frames(directory: Path) -> int:
    if not (path := directory / INDEX_NAME).exists():
        return 0
    with path.open(errors="replace") as file:
        if file.readline().strip() != INDEX_HEADER:
            raise LiveteeError(f"{path} was not written by livetee track; move it, or choose another output")
        return sum(1 for _ in file)


def _list_previous_frames(directory: Path, inputs: Iterable[Path]) -> list[Path]:
    """The frame files of the earlier run. Raises if replacing them would lose an input or another file."""
    frame_count = _count_indexed_frames(directory)
    paths = sorted(path for path in directory.iterdir() if FRAME_NAME_PATTERN.fullmatch(path.name))
    for path in paths:
        layer, number = path.name.partition(".")[0], int(re.sub(r"\D", "", path.name))
        is_indexed = layer in SUFFIXES and 1 <= number <= frame_count
        if not (is_indexed and path.name == get_frame_path(directory, layer, number).name and path.is_file()):
            raise LiveteeError(
                f"{path} is not from an earlier livetee track, and would be overwritten or join its "
                "sequence; move it, or choose another output"
            )
        if any(map(path.samefile, inputs)):
            raise LiveteeError(f"{path} is an input, which would be lost; choose another output")
    return paths


@contextmanager
def replace_sequences(directory: Path, inputs: list[Path]) -> Iterator[Path]:
    """Yields a staging directory, whose files replace the earlier run's if the block succeeds."""
    if directory.exists() and not directory.is_dir():
        raise LiveteeError(f"the output must be a directory; {directory} is a file")
    directory.mkdir(parents=True, exist_ok=True)
    _list_previous_frames(directory, inputs)  # fails before any frame is processed
    with tempfile.TemporaryDirectory(dir=directory, prefix=".writing-") as staging_name:
        yield (staging_directory := Path(staging_name))
        # In this order, the index covers every frame file even if the process is killed.
        for path in _list_previous_frames(directory, inputs):
            path.unlink()
        (staging_directory / INDEX_NAME).replace(directory / INDEX_NAME)
        for path in staging_directory.iterdir():
            path.replace(directory / path.name)
