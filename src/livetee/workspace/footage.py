"""Frames of the user's photos and clips, divided into splits and stored under their digest."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.media.file_type import is_video
from livetee.media.image_io import read_rgb, write_photo
from livetee.utils.hashing import compute_digest
from livetee.workspace.layout import FOOTAGE_DIRECTORY, Workspace

MAX_FRAME_COUNT, MAX_FRAME_SIDE = 40, 1280
HELD_OUT_FRACTION = 0.2  # of the frames, for validation and again for testing


def _select_indices(total_count: int, max_count: int) -> list[int]:
    count = min(total_count, max_count)
    return [index * total_count // count for index in range(count)]


def _read_frames(path: Path, max_count: int) -> Iterator[np.ndarray]:
    """A photo, or evenly spaced frames of a clip."""
    if not is_video(path):
        rgb = read_rgb(path)
        scale = min(MAX_FRAME_SIDE / max(rgb.shape), 1)
        yield cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return
    from livetee.media.video_decode import open_video, read_frames  # loads FFmpeg

    with open_video(path) as reader:
        selected = _select_indices(
            sum(packet.stream is reader.stream for packet in reader.read_packets()), max_count
        )
    with open_video(path) as reader:
        for index, (_, _, rgb) in enumerate(read_frames(reader, max_side=MAX_FRAME_SIDE)):
            if index in selected:
                yield rgb


def extract_frames(files: Sequence[Path], output_directory: Path) -> None:
    """Writes SPLIT-INDEX.png. Each split is one contiguous run of frames, because neighbors are alike."""
    paths: list[Path] = []
    files = [files[index] for index in _select_indices(len(files), MAX_FRAME_COUNT)]
    for file in files:
        for rgb in _read_frames(file, MAX_FRAME_COUNT // len(files)):
            paths.append(output_directory / f"{len(paths):03}.png")
            write_photo(paths[-1], rgb)
    if not paths:
        raise LiveteeError("--footage has no photo and no decodable frame; give it photos or clips")
    held_out_count = round(HELD_OUT_FRACTION * len(paths))
    splits = (
        ["train"] * (len(paths) - 2 * held_out_count) + ["valid"] * held_out_count + ["test"] * held_out_count
    )
    for path, split in zip(paths, splits, strict=True):
        path.rename(path.with_name(f"{split}-{path.name}"))


def list_frame_files(directory: Path, split: str) -> list[Path]:
    return sorted(directory.glob(f"{split}-*.png"))


def store_frames(workspace: Workspace, frame_directory: Path) -> str:
    """Copies the output of `extract_frames` into the workspace, and returns its relative path."""
    relative_path = f"{FOOTAGE_DIRECTORY}/{compute_digest(frame_directory)[:16]}"
    shutil.copytree(frame_directory, workspace.root / relative_path, dirs_exist_ok=True)
    return relative_path
