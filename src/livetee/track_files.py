"""Tracks the prints of a photo or clip, and writes image sequences for compositing programs."""

from contextlib import closing
from fractions import Fraction
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from livetee.frame_layers import UNTRACKED_ST, FrameLayers, compute_frame_layers
from livetee.geometry.placement import Placement
from livetee.media.color import to_linear
from livetee.media.exr import write_exr
from livetee.media.frame_sequence import read_sequence
from livetee.runtime.frame_stats import FrameStats
from livetee.runtime.validation import Box
from livetee.tee import Tee
from livetee.track_directory import INDEX_HEADER, INDEX_NAME, get_frame_path, replace_sequences
from livetee.utils.concurrency import map_concurrently
from livetee.utils.progress import create_progress_bar


def _write_layers(directory: Path, frame_number: int, layers: FrameLayers, pixel_aspect: Fraction) -> None:
    """Colors in EXR files are linear, as compositing programs expect."""
    size = layers.plate.shape[1], len(layers.plate)
    images = {  # the pixels in the window, and the value outside it
        "stmap": (layers.st_map, UNTRACKED_ST),
        "shade": (to_linear(layers.shade).astype(np.float16), (1, 1, 1)),
        "matte": (layers.matte.astype(np.float16), (0, 0, 0, 0)),
        "black": (to_linear(layers.black).astype(np.float16), (0, 0, 0)),
    }

    def write_layer(name: str) -> None:
        write_exr(
            get_frame_path(directory, name, frame_number), size, layers.window, *images[name], pixel_aspect
        )

    map_concurrently(write_layer, list(images))
    png = cv2.imencode(".png", cv2.cvtColor(layers.plate, cv2.COLOR_RGB2BGR))[1]
    get_frame_path(directory, "plate", frame_number).write_bytes(png.tobytes())


def write_track_sequences(
    tee: Tee,
    source: Path,
    output_directory: Path,
    box: Box | None,
    placement: Placement,
    print_file: Path | None = None,
) -> FrameStats:
    """Holds one frame in memory at a time. Neither `source` nor `print_file` is overwritten."""
    stream, stats = tee.stream(np.zeros((1, 1, 4), np.uint8), box), FrameStats()  # the design is not drawn
    with closing(read_sequence(source)) as frames:
        first_frame = next(frames)  # an unreadable `source` fails before the directory is created
        with (
            replace_sequences(output_directory, [source, *filter(None, [print_file])]) as directory,
            (directory / INDEX_NAME).open("w") as index_file,
            create_progress_bar(source.name, None) as progress_bar,
        ):
            print(INDEX_HEADER, file=index_file)
            for number, frame in enumerate(chain([first_frame], frames), 1):
                rgb, is_still = frame.rgb, frame.is_still
                surfaces = tee.find_surfaces(rgb, box) if is_still else stream.track_frame(rgb)
                layers = compute_frame_layers(
                    tee.renderer, rgb, surfaces, placement, is_still, crops_to_prints=True
                )
                _write_layers(directory, number, layers, frame.pixel_aspect)
                aspect, blur = tee.tracker.texture.aspect, surfaces[0].blur if surfaces else 0
                print(f"{number},{frame.start:.6f},{len(surfaces)},{aspect:.6g},{blur:.2f}", file=index_file)
                stats.record_frame(surfaces)
                progress_bar.update()
    return stats
