"""The images that synthetic samples are made of, as tensors on the training device."""

import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from livetee.errors import LiveteeError
from livetee.synth.procedural_textures import generate_artwork
from livetee.synth.scenes import Scene

# Pixels a side: of a bank's images, of the canvas that they are drawn on, and of a bank's scenes.
ITEM_SIZE, CANVAS_SIZE, SCENE_SIZE = 256, 384, 320
MAX_RADIANCE = 4  # linear; highlights are clipped to it
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


@dataclass(frozen=True)
class SceneBank:
    uv: Tensor  # (scenes, 2, S, S) float32 cloth coordinates
    layers: Tensor  # (scenes, 10, S, S) float16: cloth, front and prop masks; light RGB; gloss; backdrop RGB


@dataclass(frozen=True)
class ArtworkBank:
    """uint8 (count, channels, ITEM_SIZE, ITEM_SIZE)."""

    clipart: Tensor  # RGBA
    photos: Tensor  # RGB
    fabrics: Tensor  # gray: photos of plain cloth, with a mean of 128
    lettering: Tensor  # alpha
    occluders: Tensor  # alpha


def stack_images(images: Iterable[np.ndarray], size: int, device: torch.device) -> Tensor:
    """(count, channels, size, size), in the images' data type."""
    resized = [
        np.atleast_3d(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)) for image in images
    ]
    return torch.from_numpy(np.stack(resized)).to(device).permute(0, 3, 1, 2).contiguous()


def _draw_text_line(rng: np.random.Generator, font: Font, alphabet: str, length: int) -> np.ndarray:
    text = "".join(rng.choice(list(alphabet), length))
    left, top, right, bottom = map(int, font.getbbox(text))
    image, is_outlined = Image.new("L", (right - left + 12, bottom - top + 12)), rng.random() < 0.12
    stroke_width = 2 if is_outlined else int(rng.choice([0, 0, 1, 2]))
    ImageDraw.Draw(image).text(
        (6 - left, 6 - top), text, 0 if is_outlined else 255, font, stroke_width=stroke_width, stroke_fill=255
    )
    padded = np.pad(np.array(image), ((0, 0), (int(rng.choice([0, 0, 0.1, 0.3]) * image.width),) * 2))
    return cv2.resize(padded, (CANVAS_SIZE, int(rng.integers(30, 90))), interpolation=cv2.INTER_AREA)


def _draw_badge(rng: np.random.Generator, lines: list[np.ndarray]) -> np.ndarray:
    """The lines of text bent into a ring, with circles around them."""
    radius = CANVAS_SIZE // 2
    band = cv2.resize(np.hstack([cv2.resize(line, (240, 44)) for line in (lines * 3)[:3]]), (720, 44))
    polar = np.zeros((720, radius), np.uint8)
    polar[:, 138:182] = band[::-1].T
    for circle_radius in rng.choice([188, 132, 124, 90], rng.integers(4)):
        polar[:, circle_radius : circle_radius + rng.integers(2, 5)] = 255
    flags = cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS | cv2.INTER_LINEAR
    badge = np.asarray(cv2.warpPolar(polar, (CANVAS_SIZE,) * 2, (radius, radius), radius, flags), np.uint8)
    if rng.random() < 0.6:
        badge[112:272, 102:282] |= np.asarray(cv2.resize(np.vstack(lines), (180, 160)), np.uint8)
    return badge


def draw_lettering(rng: np.random.Generator, fonts: Sequence[Font]) -> np.ndarray:
    """The uint8 alpha of random text: stacked lines, or a round badge."""
    line_count, main_font = rng.choice([1, 1, 2, 2, 3, 4, 5, 7]), rng.integers(len(fonts))
    alphabet = rng.choice(
        [string.ascii_uppercase, string.ascii_letters + string.digits, string.ascii_lowercase]
    )
    lines = [
        _draw_text_line(rng, fonts[index], alphabet, int(rng.integers(2, 7 + line_count)))
        for index in np.where(rng.random(line_count) < 0.3, rng.integers(len(fonts)), main_font)
    ]
    return _draw_badge(rng, lines) if rng.random() < 0.2 else np.vstack(lines)


def draw_occluder(rng: np.random.Generator) -> np.ndarray:
    """The uint8 alpha of hair, a hand, a strap or a convex object that enters from the top."""
    mask, along, center = np.zeros((CANVAS_SIZE,) * 2, np.uint8), np.linspace(0, 1, 16), CANVAS_SIZE // 2

    def draw_stroke(points: np.ndarray, thickness: float) -> None:
        cv2.polylines(mask, [points.astype(np.int32)], False, (255,), int(thickness), cv2.LINE_AA)

    match rng.choice(["hair", "hand", "strap", "object"], p=[0.3, 0.35, 0.2, 0.15]):
        case "hair":
            bend, width = rng.normal(0, 50), rng.uniform(8, 45)
            for _ in range(rng.integers(30, 250)):
                x = center + rng.normal(0, width) * (1 - 0.4 * along) + (bend + rng.normal(0, 14)) * along**2
                draw_stroke(np.c_[x + 6 * np.sin(along * 9 + bend), along * rng.uniform(140, 300)], 1)
        case "hand":
            draw_stroke(np.array([[center, 0], [center, 150]]), rng.uniform(50, 70))
            cv2.ellipse(mask, (center, 180), (42, 50), 0, 0, 360, (255,), -1, cv2.LINE_AA)
            spread = rng.uniform(0.02, 0.3)
            fingers = [((index - 1.5) * spread, 162 + 20 * index, 205) for index in range(4)]
            for angle, *knuckle in [*fingers, (rng.uniform(0.4, 1.2), 220, 165)]:
                direction = np.array([np.sin(angle), np.cos(angle)])
                draw_stroke(np.outer([0, rng.uniform(35, 95)], direction) + knuckle, rng.uniform(15, 20))
        case "strap":
            x = center + rng.normal(0, 60) * np.sin(np.pi * along)
            draw_stroke(np.c_[x, along * CANVAS_SIZE], np.exp(rng.uniform(0.7, 4.4)))
        case _:
            points = rng.normal(center, rng.uniform(20, 70), (6, 2)).astype(np.int32)
            cv2.fillPoly(mask, [cv2.convexHull(points)], (255,), cv2.LINE_AA)
    return mask


def extract_fabric(photo: np.ndarray) -> np.ndarray | None:
    """The shading and grain at the center of an RGB photo of a shirt, or None if that area is not plain."""
    height, width = photo.shape[:2]
    radius, y, x = round(0.2 * min(height, width)), height // 2, width // 2
    patch = cv2.resize(photo[y - radius : y + radius, x - radius : x + radius], (ITEM_SIZE,) * 2) + 6.0
    gray = patch.mean(axis=2)
    chroma = cv2.GaussianBlur(patch / gray[..., None], (0, 0), 2).std(axis=(0, 1)).max()
    edges = np.abs(np.log(cv2.GaussianBlur(gray, (0, 0), 1.5) / cv2.GaussianBlur(gray, (0, 0), 6)))
    if chroma > 0.035 or np.quantile(edges, 0.997) > 0.14 or gray.mean() < 45:
        return None
    return (128 * gray / gray.mean()).clip(0, 255).astype(np.uint8)


def _read_assets[Asset](directory: Path | None, name: str, read: Callable[[Path], Asset]) -> list[Asset]:
    """`read` of each file in the subdirectory `name`, except hidden ones."""
    assets = []
    for path in sorted(directory.glob(f"{name}/[!.]*")) if directory else ():
        try:
            assets.append(read(path))
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise LiveteeError(f"cannot read {path} ({error}); remove it from {path.parent}") from None
    return assets


def _read_image(path: Path, mode: str) -> np.ndarray:
    with Image.open(path) as image:
        size = min(image.width, ITEM_SIZE), min(image.height, ITEM_SIZE)
        return np.array(image.convert(mode).resize(size, Image.Resampling.BOX))


def _read_shirt(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """The photo, and its fabric if it is plain."""
    with Image.open(path) as image:
        return _read_image(path, "RGB"), extract_fabric(np.array(image.convert("RGB")))


def draw_clipart(rng: np.random.Generator) -> np.ndarray:
    """RGBA: procedural artwork within a few ellipses."""
    alpha = np.zeros((ITEM_SIZE,) * 2, np.uint8)
    for _ in range(rng.integers(1, 7)):
        center, axes = (ITEM_SIZE * rng.uniform(*limits, 2) for limits in ((0.25, 0.75), (0.1, 0.8)))
        cv2.ellipse(alpha, (center.tolist(), axes.tolist(), rng.uniform(0, 180)), (255,), -1, cv2.LINE_AA)
    return np.dstack([cv2.resize(generate_artwork(rng), alpha.shape), alpha])


def draw_fabric(rng: np.random.Generator) -> np.ndarray:
    """Gray, with a mean of about 128: elongated wrinkles and grain."""
    shading = np.zeros((ITEM_SIZE,) * 2)
    for cells, deviation in (((4, 10), 7), ((12, 40), 2.5), ((200, 200), 3)):
        noise = rng.normal(0, rng.uniform(0, deviation), cells)
        shading += cv2.resize(noise, shading.shape, interpolation=cv2.INTER_CUBIC)
    return (128 + shading).clip(0, 255).astype(np.uint8)


def load_artwork_bank(directory: Path | None, item_count: int, device: torch.device) -> ArtworkBank:
    """From the subdirectories clipart, photos, shirts and fonts, with `item_count` drawn masks.

    Procedural images replace a subdirectory that is missing or empty, and Pillow's font replaces the fonts.
    """
    rng, drawn_indices = np.random.default_rng(0), range(max(item_count // 3, 1))
    fonts: Sequence[Font] = _read_assets(directory, "fonts", lambda path: ImageFont.truetype(path, 64))
    fonts, shirts = fonts or [ImageFont.load_default(64)], _read_assets(directory, "shirts", _read_shirt)
    clipart = _read_assets(directory, "clipart", lambda path: _read_image(path, "RGBA"))
    photos = _read_assets(directory, "photos", lambda path: _read_image(path, "RGB"))
    banks = (
        clipart or (draw_clipart(rng) for _ in drawn_indices),
        (photos or [generate_artwork(rng) for _ in drawn_indices]) + [photo for photo, _ in shirts],
        [fabric for _, fabric in shirts if fabric is not None] or (draw_fabric(rng) for _ in drawn_indices),
        (draw_lettering(rng, fonts) for _ in range(item_count)),
        (draw_occluder(rng) for _ in drawn_indices),
    )
    return ArtworkBank(*(stack_images(images, ITEM_SIZE, device) for images in banks))


def load_scene_bank(files: Sequence[Path], max_count: int, device: torch.device) -> SceneBank:
    """Up to `max_count` evenly spaced scenes of `files`. Each takes 2.9 MB."""
    count, size = min(len(files), max_count), (SCENE_SIZE, SCENE_SIZE)
    bank = SceneBank(
        torch.empty(count, 2, *size, device=device),
        torch.empty(count, 10, *size, dtype=torch.float16, device=device),
    )
    for index in range(count):
        scene = Scene.read_npz(files[index * len(files) // count])
        layers = scene.cloth, scene.front, scene.prop, scene.light, scene.gloss, scene.backdrop
        interpolation = cv2.INTER_AREA if len(scene.uv) > SCENE_SIZE else cv2.INTER_LINEAR
        stacked = np.dstack(
            [cv2.resize(layer.astype(np.float32), size, interpolation=interpolation) for layer in layers]
        )
        bank.uv[index] = torch.from_numpy(cv2.resize(scene.uv, size).clip(-1, 2)).permute(2, 0, 1)
        bank.layers[index] = torch.from_numpy(stacked.clip(0, MAX_RADIANCE)).permute(2, 0, 1)
    return bank
