"""Times each feature from file to file through Python, the shell and HTTP, at 720p and at 12 MP.

python benchmarks/features.py FRAME    a file rendered by frames.py

Python and HTTP have their models loaded; the shell's time includes start-up.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from clips import Clip, add_noise
from PIL import Image

import livetee
from livetee.apply_files import apply_to_photo, prepare_mockup
from livetee.geometry.placement import Placement
from livetee.media.image_io import write_photo
from livetee.resources import BUILT_IN_DESIGNS
from livetee.track_files import write_track_sequences
from livetee.utils.timing import measure_milliseconds

LIVETEE = Path(sys.executable).with_name("livetee")
SOURCE, OUTPUT = Path("photo.jpg"), Path("out.jpg")


def write_inputs(frame: Path, size: tuple[int, int]) -> None:
    clip, rng = Clip(frame, size, 0.45), np.random.default_rng(0)
    small = Clip(frame, (size[0] // 2, size[1] // 2), 0.6).warp_map("photo")
    images = {
        "photo": clip.warp_map("photo"),
        "bare": clip.warp_map("bare"),
        "four": np.tile(small, (2, 2, 1)),
    }
    for name, rgb in images.items():
        write_photo(Path(f"{name}.jpg"), add_noise(rgb, rng))
    write_photo(Path("art.png"), artwork := clip.frame["artwork"])
    write_photo(Path("print.png"), clip.frame["print_image"])
    Image.fromarray(artwork).save("art.gif", append_images=[Image.fromarray(255 - artwork)], duration=100)
    Path("art.svg").write_bytes(BUILT_IN_DESIGNS["bolt"].read_bytes())


def run_command(*arguments: object) -> None:
    subprocess.run([LIVETEE, *map(str, arguments)], check=True, capture_output=True)


def list_features(
    client: httpx.Client, size: tuple[int, int]
) -> dict[str, list[Callable[[], object] | None]]:
    """For each feature, its call through Python, the shell and HTTP."""
    base, side = livetee.load(), size[1] * 2 // 5
    box = ((size[0] - side) // 2, (size[1] - side) // 2, side, side)

    def post_files(endpoint: str, fields: dict[str, str], **files: str) -> None:
        contents = {field: (name, Path(name).read_bytes()) for field, name in files.items()}
        client.post(endpoint, files=contents, data=fields).raise_for_status()

    def list_apply_calls(photo: str, design: str, **print_file: str) -> list[Callable[[], object] | None]:
        tee, options = livetee.load(**print_file), [f"--print={name}" for name in print_file.values()]
        return [
            lambda: apply_to_photo(tee, tee.design(design), Path(photo), OUTPUT, None),
            partial(run_command, "apply", photo, "--design", design, "-o", OUTPUT, *options),
            partial(post_files, "/api/apply", {}, photo=photo, design=design, **print_file),
        ]

    box_text = ",".join(map(str, box))
    return {
        "Base print": list_apply_calls("photo.jpg", "art.png"),
        "Any print": list_apply_calls("photo.jpg", "art.png", print="print.png"),
        "Any print, not in view": list_apply_calls("bare.jpg", "art.png", print="print.png"),
        "Four prints": list_apply_calls("four.jpg", "art.png"),
        "SVG design": list_apply_calls("photo.jpg", "art.svg"),
        "Animated design": list_apply_calls("photo.jpg", "art.gif"),
        "Mock-up": [
            lambda: prepare_mockup(base, Path("bare.jpg"), box, None, "surface")(
                base.picture("art.png"), OUTPUT
            ),
            partial(
                run_command, "mockup", "bare.jpg", "--design", "art.png", "--box", box_text, "-o", OUTPUT
            ),
            partial(post_files, "/api/mockup", {"box": box_text}, photo="bare.jpg", design="art.png"),
        ],
        "`track`": [
            partial(write_track_sequences, base, SOURCE, Path("shot"), None, Placement()),
            partial(run_command, "track", SOURCE, "-o", "shot"),
            None,
        ],
    }


def measure_seconds(call: Callable[[], object] | None) -> str:
    """The faster of two runs."""
    return f"{min(measure_milliseconds(call) for _ in range(2)) / 1000:.2f}" if call else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frame", type=Path)
    frame = parser.parse_args().frame.absolute()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with (
        tempfile.TemporaryDirectory() as directory,
        chdir(directory),
        subprocess.Popen([LIVETEE, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            client = httpx.Client(base_url=server.stdout.readline().split()[1], timeout=120, trust_env=False)
            for size in ((1280, 720), (4032, 3024)):
                write_inputs(frame, size)
                print(f"\n| {size[0]}x{size[1]}, seconds | Python | Shell | HTTP |")
                for name, calls in list_features(client, size).items():
                    print("|", " | ".join([name, *map(measure_seconds, calls)]), "|", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
