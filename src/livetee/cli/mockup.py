"""`livetee mockup`."""

from pathlib import Path
from typing import Annotated

import typer

from livetee.apply_files import MockupWriter, prepare_mockup
from livetee.cli import common
from livetee.cli.common import TrimOption
from livetee.cli.mockup_batch import SHEET_NAME, Combination, MockupBatch, assign_outputs, list_images
from livetee.cli.mockup_sheet import MockupSheet
from livetee.design_resolver import DesignResolver
from livetee.errors import LiveteeError
from livetee.media.image_encode import get_output_format
from livetee.runtime.material import Artwork
from livetee.runtime.print_area import PrintPosition
from livetee.runtime.shirt_recoloring import parse_color
from livetee.runtime.validation import parse_box
from livetee.utils.paths import expand_path
from livetee.workspace.layout import Method, Workspace


def _parse_colors(values: list[str]) -> list[str | None]:
    """The distinct colors as rrggbb; [None] if there are none."""
    colors = [bytes(parse_color(text)).hex() for value in values for text in value.split(",")]
    return list(dict.fromkeys(colors)) if colors else [None]


def mockup(
    photo: Annotated[
        Path,
        typer.Argument(
            parser=expand_path, help="Of a plain shirt, unless --print is given; or a directory of them."
        ),
    ],
    design: Annotated[str, typer.Option(help="A design's name, an image or SVG, or a directory of them.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            parser=expand_path,
            metavar="PATH",
            help="A file; or a directory, for several photos, designs or colors.",
        ),
    ],
    placement: Annotated[
        PrintPosition | None, typer.Option(help="Where on the shirt the design goes. By default, full-front.")
    ] = None,
    shirt_color: Annotated[
        list[str] | None,
        typer.Option(metavar="HEX", help="Recolor the shirt. Repeat it, or use commas, for several colors."),
    ] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            parser=expand_path,
            metavar="FILE",
            help=f"The contact sheet. A batch of photos or colors gets {SHEET_NAME} by default.",
        ),
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(metavar="X,Y,W,H", help="Where the design goes, in pixels; overrides --placement."),
    ] = None,
    mask: Annotated[
        Path | None,
        typer.Option(
            parser=expand_path, metavar="PATH", help="An image that is white where the design goes."
        ),
    ] = None,
    print_: Annotated[
        str | None,
        typer.Option(
            "--print",
            metavar="FILE|NAME",
            help="A print to erase first. By default, the design goes where it was.",
        ),
    ] = None,
    method: Annotated[
        Method, typer.Option(help="Any but the default must be trained first.")
    ] = Method.SURFACE,
    trim: TrimOption = False,
) -> None:
    """Put a design on a plain shirt, with its folds, light and whatever is in front."""
    colors, parsed_box = _parse_colors(shirt_color or []), parse_box(box) if box else None
    tee, print_file = (None, None) if print_ is None else common.load_print(print_)
    resolver, has_design_directory = DesignResolver(Workspace.find_enclosing()), expand_path(design).is_dir()
    resolver.mockups(method)  # a method that is not trained fails once, instead of for each photo
    photos = list_images(photo) if photo.is_dir() else {photo: ""}
    designs = (
        list_images(expand_path(design))
        if has_design_directory
        else {resolver.resolve_design_paths(design)[0]: ""}
    )
    outputs: dict[Combination, Path] = {(photo, next(iter(designs)), colors[0]): output}
    if photo.is_dir() or has_design_directory or len(colors) > 1:
        if output.is_file():
            raise LiveteeError(f"a batch needs an output directory, but {output} is a file")
        outputs = assign_outputs(photos, designs, colors, output)
    if sheet:
        get_output_format(sheet)
    elif photo.is_dir() or len(colors) > 1:
        sheet = output / SHEET_NAME
    if sheet and sheet.resolve() in {path.resolve() for path in outputs.values()}:
        raise LiveteeError(f"--sheet {sheet} is also a mock-up's output; choose another name")
    inputs = filter(Path.exists, [*photos, *designs, *filter(None, [mask, print_file])])
    common.check_outputs_differ_from_inputs(inputs, [*outputs.values(), *filter(None, [sheet])])

    def prepare_photo(path: Path) -> MockupWriter:
        writer = prepare_mockup(resolver, path, parsed_box, mask, method, tee, placement)
        writer.get_region(colors[0])  # a shirt that cannot be recolored fails once
        return writer

    def read_design(path: Path) -> Artwork:
        return resolver.load_artwork(path if has_design_directory else design, trim)  # a name has a material

    contact_sheet = MockupSheet(len(outputs)) if sheet else None
    batch = MockupBatch(outputs, prepare_photo, read_design, contact_sheet)
    batch.write_mockups()
    if sheet and contact_sheet:
        contact_sheet.write_file(sheet, len(colors) if len(colors) > 1 else len(designs))
        print(sheet)
    if batch.failed_paths:
        raise typer.Exit(1)
