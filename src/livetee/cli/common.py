"""Options and checks that several commands share."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import typer

from livetee.errors import LiveteeError, format_message_line, print_error, report_warning
from livetee.placement_parser import OFFSET_HELP, ROTATE_HELP, SCALE_HELP
from livetee.print_file import find_print_file
from livetee.print_from_input import load_print_from_input
from livetee.runtime.validation import parse_box
from livetee.tee import Tee, load
from livetee.utils.events import CommandFailed, emit_event
from livetee.workspace.layout import Workspace
from livetee.workspace.names import BASE_PRINT

TrimOption = Annotated[bool, typer.Option("--trim", help="Crop the design's transparent margins.")]
PRINT_HELP = "The print that is on the shirt: an image file, or a print's name."
PrintOption = Annotated[str, typer.Option("--print", metavar="FILE|NAME", help=PRINT_HELP)]
OptionalPrintOption = Annotated[
    str | None, typer.Option("--print", metavar="FILE|NAME", help=f"{PRINT_HELP} By default, {BASE_PRINT}.")
]
PrintBoxOption = Annotated[
    str | None,
    typer.Option("--print-box", metavar="X,Y,W,H", help="Cut the print from the input, in displayed pixels."),
]
PrintTimeOption = Annotated[
    float | None,
    typer.Option("--print-time", metavar="SECONDS", help="The frame of --print-box. By default, the first."),
]
BoxOption = Annotated[
    str | None, typer.Option("--box", metavar="X,Y,W,H", help="Where to search for the print, in pixels.")
]
ScaleOption = Annotated[float, typer.Option("--scale", help=SCALE_HELP)]
OffsetOption = Annotated[str, typer.Option("--offset", metavar="X,Y", help=OFFSET_HELP)]
RotateOption = Annotated[float, typer.Option("--rotate", metavar="DEGREES", help=ROTATE_HELP)]


def load_print(print_: str) -> tuple[Tee, Path | None]:
    """The Tee for `--print`, and the print's file if `print_` is not a name."""
    print_file = find_print_file(print_, Workspace.find_enclosing())
    return load(print_file or print_), print_file


def load_input_print(
    source: Path, print_: str | None, print_box: str | None, print_time: float | None
) -> tuple[Tee, Path | None]:
    """Like `load_print`, for commands that can also cut the print from their input `source`."""
    if print_box is None:
        if print_time is not None:
            raise LiveteeError("--print-time selects the frame of --print-box; pass --print-box X,Y,W,H too")
        return load_print(BASE_PRINT if print_ is None else print_)
    if print_ is not None:
        raise LiveteeError("--print and --print-box both specify the print; pass only one")
    if source.is_dir():
        raise LiveteeError(
            f"--print-box needs one photo or video, but {source} is a directory; use --print FILE"
        )
    return load_print_from_input(source, parse_box(print_box), print_time or 0), None


def report_failure(message: object) -> None:
    """Prints the error that fails a command, and emits it as an event."""
    print_error(message)
    emit_event(CommandFailed(format_message_line(message)))


def list_directory(directory: Path) -> list[Path]:
    """The files directly in `directory`. Each hidden file and subdirectory gets a warning."""
    files = []
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or not path.is_file():
            report_warning(f"skipped {path}: it is {'hidden' if path.name.startswith('.') else 'not a file'}")
        else:
            files.append(path)
    return files


def assign_output_paths(names: dict[Path, str], output_directory: Path) -> dict[Path, Path]:
    """Each input's output, numbered where `names` collide, also on a file system that ignores case."""
    outputs, used_names = {}, set[str]()
    for source in sorted(names, key=lambda source: source.name != names[source]):  # unchanged names first
        path = preferred = output_directory / names[source]
        number = 1
        while path.name.casefold() in used_names:
            path = preferred.with_stem(f"{preferred.stem}-{(number := number + 1)}")
        used_names.add(path.name.casefold())
        outputs[source] = path
    return {source: outputs[source] for source in names}


def run_jobs(jobs: dict[Path, Path], process: Callable[[Path, Path], str | None]) -> None:
    """Calls `process(input, output)` for each job and prints what it returns. Exits with 1 if any failed."""
    has_failed = False
    for source, output in jobs.items():
        label = f"{output} (overwritten)" if output.exists() else output
        try:
            summary = process(source, output)
            print(f"{label}: {summary}" if summary else label, flush=True)
        except Exception as error:  # decoders raise many types, and no file may stop the others
            print_error(error if isinstance(error, LiveteeError) else f"cannot process {source}: {error}")
            has_failed = True
    if has_failed:
        raise typer.Exit(1)


def check_outputs_differ_from_inputs(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    files = {(status.st_dev, status.st_ino) for status in map(os.stat, inputs)}
    for target in filter(Path.exists, outputs):
        if (target.stat().st_dev, target.stat().st_ino) in files:
            raise LiveteeError(f"{target} is an input, which would be lost; choose another output")
