"""`livetee track`."""

from pathlib import Path
from typing import Annotated

import typer

from livetee.cli import common
from livetee.errors import LiveteeError
from livetee.placement_parser import parse_placement
from livetee.runtime.validation import parse_box
from livetee.utils.paths import expand_path


def track_prints(
    source: Annotated[Path, typer.Argument(metavar="INPUT", parser=expand_path, help="A photo or a video.")],
    output_directory: Annotated[
        Path, typer.Option("--output", "-o", parser=expand_path, metavar="DIRECTORY")
    ],
    print_: common.OptionalPrintOption = None,
    print_box: common.PrintBoxOption = None,
    print_time: common.PrintTimeOption = None,
    box: common.BoxOption = None,
    scale: common.ScaleOption = 1,
    offset: common.OffsetOption = "0,0",
    rotation: common.RotateOption = 0,
) -> None:
    """Write ST maps, mattes, shading and clean plates, for compositing programs."""
    from livetee.track_files import write_track_sequences  # loads FFmpeg

    if source.is_dir():
        raise LiveteeError(f"{source} is a directory; track takes one photo or video")
    if not source.is_file():
        raise LiveteeError(f"there is no file {source}")
    placement, parsed_box = parse_placement(scale, offset, rotation), parse_box(box) if box else None
    tee, print_file = common.load_input_print(source, print_, print_box, print_time)
    stats = write_track_sequences(tee, source, output_directory, parsed_box, placement, print_file)
    frame_count = f"{stats.frames} frame{'s' * (stats.frames > 1)}"
    print(
        f"{output_directory}: wrote {frame_count}, {stats.frames_with_print or 'none'} with the print; "
        f"the ST map expects a design with an aspect ratio of {tee.tracker.texture.aspect:.4g}:1"
    )
