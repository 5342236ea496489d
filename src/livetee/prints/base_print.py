"""The base print: a grid of distinct geometric tiles, so that any patch identifies its position.

Every tile pairs a light ink with a dark one, which preserves its edges in a gray or blurred image. Inks are
grouped in regions, which give the orientation when the tiles are too small to resolve. No ink is near black,
because black hides the shading.
"""

import itertools
import random
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor, ImageDraw

VERSION = 1  # physical prints exist, so a different image needs a new version and new models
DRAWN_SIZE = 5760
LIGHT = {"c": "#fbf3df", "y": "#ffd95a", "p": "#ffc4c9", "m": "#b4ecd4", "s": "#b9dcfb"}
DEEP = {"r": "#dc4a48", "t": "#2f8f86", "b": "#4668c4", "v": "#93509f", "g": "#5f8a3c"}
LIGHT_REGIONS = (
    "yyyccccs",
    "yyyccsss",
    "ppyccsss",
    "pppymmcc",
    "ccpmmmyy",
    "ccsmmyyy",
    "ssscppyy",
    "ssccpppm",
)
DEEP_REGIONS = (
    "rrrrrbbb",
    "rrrvvbbb",
    "rrvvvbbt",
    "ggvvtttt",
    "gggbbttg",
    "ggbbbrgg",
    "tttbrrrv",
    "ttttrvvv",
)


@dataclass(frozen=True)
class Style:
    """The parameters that benchmarks/base_print.py varies. The defaults give the base print."""

    tiles: int = 8  # along each side
    regions: bool = True  # False assigns the inks at random
    lighten: float = 0.0  # moves the deep inks towards white, or below 0 towards black


def _draw_tile(
    rng: random.Random, background: str, foreground: str, accents: tuple, size: int
) -> Image.Image:
    def choose_option(options: tuple) -> str:
        return options[int(rng.random() * len(options))]  # random() alone is stable across Python versions

    def make_bounds(x: float, y: float, radius: float) -> list[float]:
        return [(x - radius) * size, (y - radius) * size, (x + radius) * size, (y + radius) * size]

    tile = Image.new("RGB", (size, size), background)
    draw, accent = ImageDraw.Draw(tile), choose_option(accents)
    match choose_option(("quarter", "arch", "ring", "triangle", "dots", "diamond")):
        case "quarter":
            draw.ellipse(make_bounds(0.14, 0.14, 0.72), foreground)
            draw.ellipse(make_bounds(0.36, 0.36, 0.17), accent)
        case "arch":
            draw.ellipse(make_bounds(0.5, 0, 0.42), foreground)
            draw.ellipse(make_bounds(0.5, 0, 0.19), accent)
            draw.ellipse(make_bounds(0.5, 0.71, 0.15), foreground)
        case "ring":
            draw.ellipse(make_bounds(0.5, 0.5, 0.37), foreground)
            draw.ellipse(make_bounds(0.44, 0.44, 0.17), accent)
        case "triangle":
            draw.polygon(
                [(0.14 * size, 0.14 * size), (0.86 * size, 0.14 * size), (0.14 * size, 0.86 * size)],
                foreground,
            )
            draw.ellipse(make_bounds(0.72, 0.72, 0.14), foreground)
        case "dots":
            draw.ellipse(make_bounds(0.33, 0.33, 0.22), foreground)
            draw.ellipse(make_bounds(0.72, 0.7, 0.16), foreground)
        case "diamond":
            draw.regular_polygon((size / 2, size / 2, 0.41 * size), 4, rotation=45, fill=foreground)
            draw.ellipse(make_bounds(0.5, 0.5, 0.12), accent)
    return tile.rotate(90 * int(rng.random() * 4))


def _lighten_color(ink: str, amount: float) -> str:
    channels = (value + amount * (255 - value if amount > 0 else value) for value in ImageColor.getrgb(ink))
    return "#" + bytes(map(round, channels)).hex()


def draw_base_print(size: int = 1024, style: Style | None = None) -> np.ndarray:
    """(size, size, 3) uint8 sRGB."""
    style, rng = style or Style(), random.Random(7)
    deep_inks = {letter: _lighten_color(ink, style.lighten) for letter, ink in DEEP.items()}
    tile_size = DRAWN_SIZE // style.tiles
    canvas = Image.new("RGB", (style.tiles * tile_size,) * 2)
    for row, column in itertools.product(range(style.tiles), repeat=2):
        position = ((row + 0.5) / style.tiles, (column + 0.5) / style.tiles)
        y, x = (int(8 * (fraction if style.regions else rng.random())) for fraction in position)
        light, deep = LIGHT[LIGHT_REGIONS[y][x]], deep_inks[DEEP_REGIONS[y][x]]
        background, foreground, accents = (
            (deep, light, deep_inks) if (row + column) % 2 else (light, deep, LIGHT)
        )
        tile = _draw_tile(rng, background, foreground, tuple(accents.values()), tile_size)
        canvas.paste(tile, (column * tile_size, row * tile_size))
    return np.array(canvas.resize((size, size), Image.Resampling.BOX))
