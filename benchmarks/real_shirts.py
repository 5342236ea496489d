"""Scores tracking and erasing on real shirts, with no training on their prints.

    python benchmarks/real_shirts.py DIRECTORY [--mismatches N] [--images DIRECTORY]

Each subdirectory holds print.png and worn.jpg, the same shirt on a person.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

import livetee
from livetee.media.image_io import read_rgb, write_photo

TRANSPARENT = np.zeros((8, 8, 4), np.uint8)
MAX_REMAINING_CONTRAST, MAX_CLOTH_CHANGE = 0.15, 8


def compute_local_contrast(rgb: np.ndarray, side: float) -> np.ndarray:
    """A band-pass filter between 1/120 and 1/20 of the print's `side`."""
    gray = cv2.GaussianBlur(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), max(0.7, side / 120)
    )
    return gray - cv2.GaussianBlur(gray, (0, 0), side / 20)


def score_shirt(
    tee: livetee.Tee, photo: np.ndarray, surface: livetee.Surface, erased: np.ndarray
) -> dict[str, float]:
    drawn, side = tee.tracker.texture.sample_colors(surface.uv, surface.crop.extent), surface.crop.side
    is_inside = cv2.erode((surface.mask > 0.5).view(np.uint8), np.ones((round(side / 20) * 2 + 1,) * 2)) > 0
    observed, expected, remaining = (
        compute_local_contrast(rgb, side)[is_inside] for rgb in (photo, drawn, erased)
    )
    pixels = tee.tracker.texture.pixels
    cloth_color = np.median(np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    is_bare = cv2.erode((np.abs(drawn - cloth_color).max(axis=2) < 20).view(np.uint8), np.ones((5, 5))) > 0
    return {
        "is_upright": not surface.crop.is_mirrored
        and surface.crop.matrix[1, 1] > 0.8 * surface.crop.extent[1],
        "correlation": np.corrcoef(observed, expected)[0, 1],
        "remaining_contrast": remaining.std() / observed.std(),
        "cloth_change": cv2.absdiff(erased, photo)[is_bare & (surface.mask > 0.5)].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--mismatches", type=int, default=18, help="other shirts to search for each print")
    parser.add_argument("--images", type=Path, help="where to write each photo beside its erased copy")
    arguments = parser.parse_args()
    shirts = sorted(path.parent for path in arguments.directory.glob("*/print.png"))
    photos, scores, load_seconds, false_finds = [read_rgb(shirt / "worn.jpg") for shirt in shirts], [], [], []
    for index, (shirt, photo) in enumerate(zip(shirts, photos, strict=True)):
        start = time.perf_counter()
        tee = livetee.load(print=shirt / "print.png")
        load_seconds.append(time.perf_counter() - start)
        false_finds += [
            bool(tee.track(other)) for other in (photos[index + 1 :] + photos[:index])[: arguments.mismatches]
        ]
        if not (surfaces := tee.track(photo)):
            print(shirt.name, "not found")
            continue
        erased = tee.draw_design(photo, tee.design(TRANSPARENT), surfaces)
        scores.append(score_shirt(tee, photo, surfaces[0], erased))
        print(shirt.name, *(f"{name} {value:.3g}" for name, value in scores[-1].items()), flush=True)
        if arguments.images:
            write_photo(arguments.images / f"{shirt.name}.png", np.hstack([photo, erased]))
    clean_count = sum(
        score["remaining_contrast"] <= MAX_REMAINING_CONTRAST and score["cloth_change"] <= MAX_CLOTH_CHANGE
        for score in scores
    )
    print(
        f"found {len(scores)} of {len(shirts)}",
        f"upright {sum(score['is_upright'] for score in scores)}",
        f"median correlation {np.median([score['correlation'] for score in scores]):.3f}",
        f"erased cleanly {clean_count}",
        f"false finds {sum(false_finds)} of {len(false_finds)}",
        f"slowest load {max(load_seconds):.2f} s",
        sep=", ",
    )


if __name__ == "__main__":
    main()
