"""Every combination of photos, designs and shirt colors."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from livetee.apply_files import MockupWriter
from livetee.cli import common
from livetee.cli.mockup_sheet import MockupSheet
from livetee.errors import LiveteeError, print_error, report_warning
from livetee.media.formats import STILL_SUFFIXES
from livetee.media.image_encode import OUTPUT_FORMATS
from livetee.runtime.material import Artwork

SHEET_NAME = "contact-sheet.jpg"
Combination = tuple[Path, Path, str | None]  # a photo, a design and a shirt color


def list_images(directory: Path) -> dict[Path, str]:
    """Maps each still image to its part of an output's name: its stem, or its name if stems collide."""
    images = []
    for path in common.list_directory(directory):
        if path.suffix.lower() in STILL_SUFFIXES:
            images.append(path)
        else:
            report_warning(f"skipped {path}: its suffix is not that of a still image")
    if not images:
        raise LiveteeError(f"there are no images in {directory}")
    stem_counts = Counter(path.stem.lower() for path in images)
    return {path: path.name if stem_counts[path.stem.lower()] > 1 else path.stem for path in images}


def assign_outputs(
    photos: dict[Path, str], designs: dict[Path, str], colors: list[str | None], output_directory: Path
) -> dict[Combination, Path]:
    """Names each output PHOTO_DESIGN_COLOR, omitting empty labels and a color that does not vary."""
    combinations, names = list(product(photos, designs, colors)), {}
    for index, (photo, design, color) in enumerate(combinations):
        stem = "_".join(filter(None, [photos[photo], designs[design], color if len(colors) > 1 else ""]))
        names[Path(str(index))] = stem + (photo.suffix if photo.suffix.lower() in OUTPUT_FORMATS else ".png")
    outputs = common.assign_output_paths({Path(SHEET_NAME): SHEET_NAME} | names, output_directory)
    return {combination: outputs[key] for combination, key in zip(combinations, names, strict=True)}


@dataclass
class MockupBatch:
    """An invalid photo or design is reported once, and does not stop the other combinations."""

    outputs: dict[Combination, Path]
    prepare_photo: Callable[[Path], MockupWriter]
    read_design: Callable[[Path], Artwork]
    sheet: MockupSheet | None
    failed_paths: set[Path] = field(default_factory=set)

    @contextmanager
    def _record_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # decoders raise many types
            print_error(error if path.name in str(error) else f"{path}: {error}")
            self.failed_paths.add(path)

    def _write_design(self, writer: MockupWriter, design: Path, outputs: dict[str | None, Path]) -> None:
        artwork = self.read_design(design)
        for color, output in outputs.items():
            label = f"{output} (overwritten)" if output.exists() else output
            with self._record_failure(output):
                rgb = writer(artwork, output, color)
                print(label, flush=True)
                if self.sheet is not None:
                    self.sheet.add_image(rgb, output.stem)

    def write_mockups(self) -> None:
        """Each photo is analyzed once."""
        groups: dict[Path, dict[Path, dict[str | None, Path]]] = {}
        for (photo, design, color), output in self.outputs.items():
            groups.setdefault(photo, {}).setdefault(design, {})[color] = output
        for photo, designs in groups.items():
            with self._record_failure(photo):
                writer = self.prepare_photo(photo)
                for design, outputs in designs.items():
                    if design not in self.failed_paths:
                        with self._record_failure(design):
                            self._write_design(writer, design, outputs)
