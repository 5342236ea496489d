"""Trains every recipe and backbone on the example design for the same time, and prints the docs' table.

    python benchmarks/models.py WORKSPACE [--minutes 3]

The workspace is created if needed, and its standard preset is overwritten. An interrupted run resumes.
"""

import argparse
from pathlib import Path

from pipeline import EXAMPLE, measure

from livetee.workspace.layout import Workspace
from livetee.workspace.params import edit_params
from livetee.workspace.scaffold import create_workspace

ROWS = [
    *(f"--recipe {recipe}" for recipe in ("perceptual", "nogan", "pix2pix")),
    "--no-frozen",
    *(f"--backbone resnet18 --recipe {recipe}" for recipe in ("perceptual", "nogan", "pix2pix")),
    "--backbone resnet18 --no-frozen",
    *(f"--backbone {name}" for name in ("resnet34", "mobilenetv3_small_100", "efficientnet_b0")),
]
NOGAN_FRACTIONS = {"finisher": 0.7, "unet": 0.7, "critic": 0.1, "adversarial": 0.2}


def set_time_limits(root: Path, seconds: float, nogan: bool) -> None:
    with edit_params(Workspace(root)) as params:
        for phase, fraction in NOGAN_FRACTIONS.items():
            params["presets"]["standard"][phase].update(
                steps=10**6, seconds=round(seconds * (fraction if nogan else 1))
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--minutes", type=float, default=3, help="of training for each row")
    arguments = parser.parse_args()
    root = arguments.workspace
    create_workspace(root)
    (completed_file := root / "rows-done.txt").touch()
    for row in [row for row in ROWS if row not in completed_file.read_text().splitlines()]:
        set_time_limits(root, 60 * arguments.minutes, "nogan" in row)
        measure(row, root, "onboard", EXAMPLE, *row.split())
        completed_file.write_text(f"{completed_file.read_text()}{row}\n")
    measure("compare", root, "models", "compare", EXAMPLE.stem)


if __name__ == "__main__":
    main()
