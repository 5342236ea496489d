"""Compares images, and prepares a design or a print for import into a workspace."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.media.designs import read_first_frame, read_still
from livetee.media.image_io import read_rgba, write_photo
from livetee.utils.hashing import compute_digest
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace


def is_same_image(
    path: Path, other: Path | np.ndarray, read: Callable[[Path], np.ndarray] = read_rgba
) -> bool:
    """Whether the pixels that `read` decodes are equal. Identical files are not decoded."""
    if isinstance(other, Path):
        return compute_digest(path) == compute_digest(other) or is_same_image(path, read(other), read)
    return np.array_equal(read(path), other)


def _compute_target_digest(target: Path) -> str | None:
    return compute_digest(target) if target.exists() else None


@dataclass(frozen=True)
class ImageImport:
    source: Path
    kind: str
    name: str
    target: Path
    target_digest: str | None  # when `source` was read; None if `target` did not exist
    png_content: bytes | None  # None if `target` has the same pixels
    read_pixels: Callable[[Path], np.ndarray]

    @property
    def is_stale(self) -> bool:
        return _compute_target_digest(self.target) != self.target_digest


def read_print(path: Path) -> np.ndarray:
    """(H, W, 4) uint8, from any file that `livetee.load` takes as a print."""
    pixels = read_first_frame(path)
    return pixels if pixels.shape[2] == 4 else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)


def prepare_import(
    workspace: Workspace, source: Path, kind: str, name: str, read: Callable[[Path], np.ndarray] = read_still
) -> ImageImport:
    """Decodes `source` and changes nothing. Refuses to replace a file of which no version has a copy."""
    target, catalog = workspace.get_image_path(kind, name), Catalog.from_workspace(workspace)
    digest, pixels = _compute_target_digest(target), read(source)
    if digest and (source.samefile(target) or is_same_image(target, pixels, read)):
        return ImageImport(source, kind, name, target, digest, None, read)
    if digest and name not in (catalog.get_image_name(kind, key) for key in catalog.get_entries(kind)):
        raise LiveteeError(f"{target} is another image, which would be lost; choose another name with --name")
    with tempfile.TemporaryDirectory() as directory:
        write_photo(png_path := Path(directory, target.name), pixels)
        return ImageImport(source, kind, name, target, digest, png_path.read_bytes(), read)


def has_champion_of_other_image(workspace: Workspace, kind: str, key: str) -> bool:
    """Whether the design's or print's image in the workspace differs from the one that its champion draws."""
    image_path = workspace.get_image_path(kind, key.partition("+")[0])
    champion_images = workspace.get_champion_directory(kind, key).glob("*.png")
    return any(not (image_path.exists() and is_same_image(image_path, file)) for file in champion_images)
