"""`livetee apply`."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from livetee.apply_files import PhotoResult, apply_to_photo, apply_to_video
from livetee.cli import common
from livetee.cli.common import TrimOption
from livetee.errors import LiveteeError, report_warning
from livetee.media.file_type import is_video
from livetee.media.formats import PHOTO_SUFFIXES, WRITABLE_VIDEO_SUFFIXES
from livetee.media.image_encode import OUTPUT_FORMATS
from livetee.media.image_io import read_photo
from livetee.media.image_open import is_image
from livetee.media.photo import Photo
from livetee.placement_parser import parse_placement
from livetee.runtime.design import Design
from livetee.runtime.frame_stats import FrameStats
from livetee.runtime.validation import Box, parse_box
from livetee.tee import Tee
from livetee.utils.paths import expand_path


def _describe_photo_result(result: PhotoResult) -> str:
    if print_count := len(result.surfaces):
        return f"replaced {print_count} print{'s' * (print_count > 1)}"
    return f"no print found; the image is {'unchanged' if result.is_identical else 'only re-encoded'}"


def _describe_video_stats(stats: FrameStats) -> str:
    if not stats.frames_with_print:
        return f"no print found in any of {stats.frames} frames; they are only re-encoded"
    frame_counts = f"{stats.frames_with_print} of {stats.frames} frames"
    return f"replaced the print in {frame_counts}, at {stats.frame_rate:.0f} fps"


def _apply_to_file(
    tee: Tee, design: Design, source: Path, output: Path, box: Box | None, first_frame: Future[Photo] | None
) -> str:
    is_gif_to_video = source.suffix.lower() == ".gif" and output.suffix.lower() in WRITABLE_VIDEO_SUFFIXES
    if is_gif_to_video or is_video(source):
        return _describe_video_stats(apply_to_video(tee, design, source, output, box))
    return _describe_photo_result(apply_to_photo(tee, design, source, output, box, first_frame=first_frame))


def _get_output_name(path: Path) -> str | None:
    """The same name, plus a suffix if its format is not writable. None for a non-media file."""
    suffix = path.suffix.lower()
    try:
        if is_video(path):
            return path.name + ".mp4" * (suffix not in WRITABLE_VIDEO_SUFFIXES)
        if suffix not in PHOTO_SUFFIXES and not is_image(path):
            return None
    except LiveteeError:  # raised again, and reported, when the file is processed
        pass
    return path.name + ".png" * (suffix not in OUTPUT_FORMATS)


def _list_jobs(source: Path, output: Path) -> dict[Path, Path]:
    """Maps each input path to its output path."""
    if source.is_file():
        return {source: output}
    if not source.is_dir():
        raise LiveteeError(f"there is no file or directory {source}")
    if output.is_file():
        raise LiveteeError(f"{source} is a directory, so the output must be one too; {output} is a file")
    names = {}
    for path in common.list_directory(source):
        if name := _get_output_name(path):
            names[path] = name
        else:
            report_warning(f"skipped {path}: it is neither a photo nor a video")
    if not names:
        raise LiveteeError(f"there are no photos or videos in {source}")
    return common.assign_output_paths(names, output)


def apply(
    source: Annotated[
        Path,
        typer.Argument(metavar="INPUT", parser=expand_path, help="A photo, a video or a directory of them."),
    ],
    design: Annotated[str, typer.Option(help="A design's name, or an image, SVG, PDF or video file.")],
    output: Annotated[Path, typer.Option("--output", "-o", parser=expand_path, metavar="PATH")],
    print_: common.OptionalPrintOption = None,
    print_box: common.PrintBoxOption = None,
    print_time: common.PrintTimeOption = None,
    box: common.BoxOption = None,
    trim: TrimOption = False,
    scale: common.ScaleOption = 1,
    offset: common.OffsetOption = "0,0",
    rotation: common.RotateOption = 0,
) -> None:
    """Show a design in place of the print, in photos or video."""
    jobs, parsed_box = _list_jobs(source, output), parse_box(box) if box else None
    placement = parse_placement(scale, offset, rotation)
    with ThreadPoolExecutor(1) as executor:  # decodes a single photo while the models load
        is_photo = source.is_file() and source.suffix.lower() in PHOTO_SUFFIXES
        first_frame = executor.submit(read_photo, source) if is_photo else None
        tee, print_file = common.load_input_print(source, print_, print_box, print_time)
        loaded_design = tee.design(design, trim, **asdict(placement))
    inputs = [*jobs, *filter(None, [loaded_design.file, print_file])]
    common.check_outputs_differ_from_inputs(inputs, jobs.values())
    common.run_jobs(
        jobs, partial(_apply_to_file, tee, loaded_design, box=parsed_box, first_frame=first_frame)
    )
