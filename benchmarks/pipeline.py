"""Time and peak memory of the pipeline's commands, in a new workspace.

    python benchmarks/pipeline.py NEW_WORKSPACE [--footage DIRECTORY]

The last command is what `make demo` runs. With a directory that holds print.png and video.mp4, it also
adds that print, trains a finisher for it, and writes footage.mp4 in the workspace.
"""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from livetee.media.image_io import write_photo
from livetee.synth.procedural_textures import generate_artwork
from livetee.workspace.scaffold import create_workspace

EXAMPLE = Path(__file__).resolve().parents[1] / "designs" / "dune-sunrise.png"


def measure(label: str, workspace: Path, *arguments: object) -> float:
    """Prints and returns the time. Memory is the resident size of the command and its children, sampled."""
    command = [Path(sys.executable).with_name("livetee"), *map(str, arguments)]
    start_time, peak_bytes = time.perf_counter(), 0
    with psutil.Popen(command, cwd=workspace, stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(
                    peak_bytes, sum(member.memory_info().rss for member in [process, *process.children(True)])
                )
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
    seconds = time.perf_counter() - start_time
    if process.returncode:
        sys.exit(f"{label} failed")
    print(f"{label}: {seconds:.2f} s, {peak_bytes / 1e6:.0f} MB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--footage", type=Path)
    arguments = parser.parse_args()
    root = arguments.workspace
    root.mkdir()
    create_workspace(root)
    write_photo(root / "designs" / "second.png", generate_artwork(np.random.default_rng(3)))

    measure("first onboard, with rendering", root, "onboard", EXAMPLE)
    measure("unchanged rerun", root, "onboard", EXAMPLE)
    measure("onboard", root, "onboard", "designs/second.png")
    measure("onboard --recipe perceptual", root, "onboard", "designs/second.png", "--recipe", "perceptual")
    if arguments.footage:
        footage, print_options = arguments.footage.resolve(), ("--print", "footage")
        measure("print add", root, "print", "add", footage / "print.png", "--name", "footage")
        measure("onboard --print", root, "onboard", EXAMPLE, "--model", "finisher", *print_options)
        apply_arguments = ("apply", footage / "video.mp4", "--design", EXAMPLE.stem, "-o", "footage.mp4")
        measure("apply on the video", root, *apply_arguments, *print_options)
    measure("onboard --material foil", root, "onboard", EXAMPLE, "--material", "foil")


if __name__ == "__main__":
    main()
