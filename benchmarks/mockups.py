"""Mock-ups on the frames that frames.py renders: every method's scores, then its times.

    python benchmarks/mockups.py FRAMES [--sheet FILE] [--only scores|times]

Run in a workspace, it includes that workspace's champion diffusion models.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import httpx
import numpy as np
import psutil
from pipeline import EXAMPLE, measure
from tabulate import tabulate

import livetee
from livetee.datasets.mockup_samples import MockupTestCase, get_bounding_box
from livetee.evaluation.mockup import PASTES, load_mockup_function, score_mockups
from livetee.geometry.crop import Crop
from livetee.media.image_io import read_rgb, write_photo
from livetee.utils.timing import measure_milliseconds
from livetee.workspace.layout import Method, Workspace, get_mockup_model_directory

SIDE = 720


def load_test_cases(frames: Path) -> Iterator[MockupTestCase]:
    """Yield the square of each frame that contains its print."""
    for frame in map(np.load, sorted(frames.glob("*.npz"))):
        left, _, width, _ = cv2.boundingRect(frame["printed"].view(np.uint8))
        start = np.clip(left + (width - SIDE) // 2, 0, frame["printed"].shape[1] - SIDE)
        photo, ground_truth, print_mask = (
            frame[name][:, start : start + SIDE].copy() for name in ("bare", "artwork_truth", "printed")
        )
        if box := get_bounding_box(print_mask):
            yield MockupTestCase(
                photo, frame["artwork"], box, ground_truth, print_mask, frame["shirt"] < 0.35
            )


def measure_latencies(
    frame: Path, methods: list[str], directory: Path, http: httpx.Client, height: int
) -> None:
    stored, scale, tee = np.load(frame), height / SIDE, livetee.load()
    photo = cv2.resize(stored["bare"], None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    box = tuple(round(scale * n) for n in cv2.boundingRect(stored["printed"].view(np.uint8)))
    write_photo(file := directory / "shirt.jpg", photo)
    for index in range(20):
        write_photo(directory / "designs" / f"{index}.png", np.roll(read_rgb(EXAMPLE), 9 * index, axis=1))
    print(f"\n{photo.shape[1]}x{height}, a box of {Crop.from_box(*box).side:.0f} px")
    files, box_argument = (
        {"photo": file.read_bytes(), "design": EXAMPLE.read_bytes()},
        ",".join(map(str, box)),
    )

    def post_mockup(method: str) -> None:
        http.post("/api/mockup", files=files, data={"box": box_argument, "method": method}).raise_for_status()

    for method in methods:
        interfaces = {
            "Python": (tee.mockup, photo, EXAMPLE, box, None, method),
            "HTTP": (post_mockup, method),
        }
        for label, call in interfaces.items():
            print(f"{method}, {label}: {np.median([measure_milliseconds(*call) for _ in range(7)]):.0f} ms")
        command = "mockup", file, "--box", box_argument, "--method", method, "--design"
        measure(f"{method}, shell", Path.cwd(), *command, EXAMPLE, "-o", directory / "out.jpg")
        measure(
            f"{method}, shell, 20 designs",
            Path.cwd(),
            *command,
            directory / "designs",
            "-o",
            directory / "out",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--sheet", type=Path)
    parser.add_argument("--only", choices=["scores", "times"])
    arguments, renderers = parser.parse_args(), {}
    for method in Method:
        with suppress(livetee.LiveteeError):
            renderers[method.value] = load_mockup_function(
                get_mockup_model_directory(Workspace.find_enclosing(), method)
            )
    if arguments.only != "times":
        scores, sheet = score_mockups(load_test_cases(arguments.frames), PASTES | renderers, every=7)
        rows = [{"": name, **dict(sorted(row.items()))} for name, row in scores.items()]
        print(tabulate(rows, "keys", floatfmt=".3f"))
        if arguments.sheet:
            write_photo(arguments.sheet, sheet)
    if arguments.only != "scores":
        command = [Path(sys.executable).with_name("livetee"), "serve", "--port", "0"]
        with (
            tempfile.TemporaryDirectory() as directory,
            psutil.Popen(command, stdout=-1, text=True) as server,
        ):
            try:
                http = httpx.Client(base_url=server.stdout.readline().split()[1], trust_env=False, timeout=60)
                for height in (1080, 2600):
                    measure_latencies(
                        min(arguments.frames.glob("*.npz")), list(renderers), Path(directory), http, height
                    )
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
