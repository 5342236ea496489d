"""The loss curves and preview images of a training run."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from livetee.media.image_io import write_photo
from livetee.utils.stage_log import append_record

Curve = list[dict[str, Any]]  # rows of step, seconds, train_loss, valid_loss and perhaps an image
RowCallback = Callable[[dict[str, Any]], None]
LOSS_NAMES = ("train_loss", "valid_loss")


class TrainingHistory:
    def __init__(self, directory: Path) -> None:
        self.directory, self._file = directory, directory / "curves.json"
        self.rates_plot = directory / "rates.png"
        directory.mkdir(parents=True, exist_ok=True)

    @property
    def phase_curves(self) -> dict[str, Curve]:
        """The curve of each phase."""
        return json.loads(self._file.read_text()) if self._file.exists() else {}

    def open_phase(self, phase: str) -> RowCallback:
        """Returns a function that appends a row to `phase`, continuing from its last step and time."""
        last_row = self.phase_curves.get(phase, [{"step": 0, "seconds": 0}])[-1]

        def append_row(row: dict[str, Any]) -> None:
            if last_row["step"] and not row["step"]:
                return
            row = row | {name: row[name] + last_row[name] for name in ("step", "seconds")}
            if "image" in row:
                image = row.pop("image").cpu().numpy()
                write_photo(self.directory / "steps" / f"{phase}-{row['step']:06}.png", image)
            curves = self.phase_curves
            curves.setdefault(phase, []).append(row)
            self._file.write_text(json.dumps(curves))
            append_record(phase=phase, row=row)

        return append_row

    def write_plot_files(self, output_directory: Path) -> None:
        """A CSV file of `step` and `loss` for each curve, for `dvc plots`."""
        for phase, curve in self.phase_curves.items():
            for name in LOSS_NAMES:
                lines = [f"{row['step']},{row[name]:.6g}\n" for row in curve if name in row]
                (output_directory / f"{phase}_{name}.csv").write_text("".join(["step,loss\n", *lines]))

    def list_previews(self) -> Iterator[tuple[str, int, Path]]:
        """Yield the phase, step and path of each preview image."""
        for path in sorted(self.directory.glob("steps/*.png")):
            phase, step = path.stem.rsplit("-", 1)
            yield phase, int(step), path
