"""Mock-ups on real plain shirts: placement without a box, holes within one, and times at 1080p.

python benchmarks/real_mockups.py DIRECTORY

DIRECTORY has photos, and boxes.json, which maps each file name to a chest box as x, y, width, height.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

import livetee
from livetee.media.image_io import read_rgb
from livetee.runtime.mockup import MockupRegion
from livetee.utils.timing import measure_milliseconds

MAX_ERROR_ACROSS, MAX_ERROR_DOWN, SCALE_RANGE = 0.15, 0.35, (0.7, 1.5)
BOX_MARGIN = 0.08  # folds move the design's edges, so holes are counted inside this fraction of the box


def find_ink(region: MockupRegion, width: int, height: int) -> np.ndarray:
    """(H, W) bool: where a white and a black design of this size give different pixels."""
    white, black = (region.wearing(np.full((height, width, 3), level, np.uint8)) for level in (255, 0))
    return cv2.absdiff(white, black).max(axis=2) > 40


def score_photo(tee: livetee.Tee, rgb: np.ndarray, box: list[int]) -> dict[str, float]:
    x, y, width, height = box
    margin_x, margin_y = round(BOX_MARGIN * width), round(BOX_MARGIN * height)
    is_ink = find_ink(tee.mockups().blank(rgb, box), width, height)
    row = {
        "no ink, %": 100
        * (~is_ink)[y + margin_y : y + height - margin_y, x + margin_x : x + width - margin_x].mean()
    }
    try:
        is_ink = find_ink(tee.mockups().blank(rgb), 256, 256)
    except livetee.LiveteeError:
        return row | {"is placed": False}
    left, top, ink_width, ink_height = cv2.boundingRect(is_ink.view(np.uint8))
    across, down = (
        (left - x + (ink_width - width) / 2) / width,
        (top - y + (ink_height - height) / 2) / height,
    )
    is_placed = abs(across) <= MAX_ERROR_ACROSS and abs(down) <= MAX_ERROR_DOWN
    is_placed &= SCALE_RANGE[0] <= ink_width / width <= SCALE_RANGE[1]
    return row | {"across": across, "down": down, "scale": ink_width / width, "is placed": is_placed}


def measure_times(tee: livetee.Tee, rgb: np.ndarray, design: np.ndarray) -> dict[str, float]:
    """The photo is scaled to fill the height of a 1920 x 1080 frame."""
    scaled = cv2.resize(
        rgb, (min(1080 * rgb.shape[1] // len(rgb), 1920), 1080), interpolation=cv2.INTER_CUBIC
    )
    padding = 1920 - scaled.shape[1]
    frame = cv2.copyMakeBorder(scaled, 0, 0, padding // 2, padding - padding // 2, cv2.BORDER_REPLICATE)
    try:
        region = tee.mockups().blank(frame)
    except livetee.LiveteeError:
        return {}
    return {
        "first, ms": np.median([measure_milliseconds(tee.mockup, frame, design) for _ in range(3)]),
        "further, ms": np.median([measure_milliseconds(region.wearing, design) for _ in range(3)]),
        "first color, ms": measure_milliseconds(region.recolor_shirt, "1e3a5f"),
        "further color, ms": measure_milliseconds(region.recolor_shirt, "f5f0dc"),
    }


def main(directory: Path) -> None:
    tee, rows = livetee.load(), []
    design = cv2.resize(tee.picture("afterglow"), (1024, 1024))
    for name, box in json.loads((directory / "boxes.json").read_text()).items():
        rgb = read_rgb(directory / name)
        rows.append({"": name} | score_photo(tee, rgb, box) | measure_times(tee, rgb, design))
    print(tabulate(rows, "keys", floatfmt=".2f"))
    print(f"\nPlaced: {sum(row['is placed'] for row in rows)} of {len(rows)}")
    for column in ("first, ms", "further, ms", "first color, ms", "further color, ms"):
        times = [row[column] for row in rows if column in row]
        print(f"{column}: median {np.median(times):.0f}, maximum {max(times):.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
