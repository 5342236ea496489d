"""`livetee print export` and `livetee print add`."""

from pathlib import Path
from typing import Annotated

import typer

from livetee.cli.common import list_directory
from livetee.cli.onboard import ForceOption, PresetOption, open_pipeline_workspace, print_training_result
from livetee.errors import LiveteeError
from livetee.media.image_color import flatten_on_white
from livetee.media.image_io import read_rgb
from livetee.model_kinds import ModelKind
from livetee.prints.base_print import VERSION
from livetee.prints.export import SHIRT_WIDTH, Paper, write_printable
from livetee.prints.trackability import MIN_SCORE, WARNING_SCORE, score_print
from livetee.utils.paths import expand_path
from livetee.workspace.layout import Workspace
from livetee.workspace.names import derive_name, validate_name

app = typer.Typer(help="The image that is physically on the shirt.")


@app.command("export")
def export_print(
    output: Annotated[
        Path, typer.Option("--output", "-o", parser=expand_path, metavar="PATH", help="A .png or .pdf file.")
    ],
    width: Annotated[float, typer.Option(min=5, max=45, help="In centimeters.")] = SHIRT_WIDTH,
    paper: Annotated[
        Paper | None, typer.Option(case_sensitive=False, help="Center it on a page, at most 19 cm wide.")
    ] = None,
) -> None:
    """Write the base print at 300 dpi."""
    width = write_printable(output, width, paper)
    print(f"{output}: the base print, version {VERSION}, {width:g} cm square")


def _check_trackability(image: Path) -> None:
    """For a print's own networks, which need more texture than the template networks."""
    score = score_print(read_rgb(image))
    if defect := score.describe_weakness(MIN_SCORE):
        raise LiveteeError(f"{image} is {defect}")
    weakness = score.describe_weakness(WARNING_SCORE)
    typer.echo(
        f"{image} may be {weakness}"
        if weakness
        else f"{image}: {score.detail:.0%} detailed, {score.uniqueness:.0%} unique",
        err=True,
    )


def _is_stored_with_own_networks(workspace: Workspace, name: str, image: Path) -> bool:
    """Whether an older format added this image without --from-scratch, so that a rerun trains nothing."""
    from livetee.workspace.catalog import Catalog
    from livetee.workspace.images import is_same_image, read_print

    entry, stored_image = (
        Catalog.from_workspace(workspace).prints.get(name),
        workspace.get_image_path(ModelKind.PRINT, name),
    )
    if entry is None or entry.tuned or entry.from_scratch or not stored_image.is_file():
        return False
    return is_same_image(stored_image, flatten_on_white(read_print(image)), read_rgb)


@app.command("add")
def add_print(
    image: Annotated[Path, typer.Argument(parser=expand_path)],
    more_footage: Annotated[
        list[Path] | None, typer.Argument(parser=expand_path, hidden=True, metavar="")
    ] = None,
    name: Annotated[str | None, typer.Option(help="By default, the file's stem.")] = None,
    preset: PresetOption = "standard",
    footage: Annotated[
        list[Path] | None,
        typer.Option(
            parser=expand_path,
            metavar="PATH...",
            help="Also learn from your photos, clips or directories of them.",
        ),
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Train a locator, a tracker and a finisher for it alone.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Fine-tune the shipped networks on your own print, and give it a name."""
    from livetee.flows import commands
    from livetee.runtime.template import create_templates
    from livetee.workspace.catalog import PrintEntry
    from livetee.workspace.images import read_print

    if more_footage and not footage:
        raise LiveteeError(f"unexpected argument {more_footage[0]}; add one print at a time")
    if footage and from_scratch:
        raise LiveteeError("--footage is for fine-tuning; omit it or --from-scratch")
    workspace = open_pipeline_workspace(preset)
    name = derive_name(image) if name is None else validate_name(name)
    is_stored = not (from_scratch or footage) and _is_stored_with_own_networks(workspace, name, image)
    entry = PrintEntry(preset=preset, from_scratch=from_scratch, tuned=not (from_scratch or is_stored))
    if is_stored:
        typer.echo(f"{name} keeps its own networks; to fine-tune instead, choose another --name", err=True)
    if entry.tuned:
        create_templates(read_print(image), str(image))
    else:
        _check_trackability(image)
    paths = [*(footage or ()), *(more_footage or ())]
    files = [file for path in paths for file in (list_directory(path) if path.is_dir() else [path])]
    if paths and not files:
        raise LiveteeError(f"{paths[0]} has no files; give --footage photos or clips")
    result = commands.add_print(workspace, image, name, entry, files, force)
    print_training_result(result)
    print(f"Use it with: --print {name}")
