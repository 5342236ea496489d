"""Design lookup and mock-ups: the part of the Python interface that needs no print models."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np

from livetee.errors import LiveteeError
from livetee.media.designs import WHOLE_IMAGE, find_visible_window, read_first_frame
from livetee.resources import BUILT_IN_DESIGNS
from livetee.runtime.design import Design, DesignSource
from livetee.runtime.material import BASELINE_FILE, Artwork, MaterialImage, trim_artwork
from livetee.runtime.mockup import Mockups
from livetee.runtime.print_area import PrintPosition
from livetee.runtime.validation import Box, validate_frame
from livetee.utils.paths import expand_path
from livetee.workspace.layout import Method, Workspace, get_mockup_model_directory
from livetee.workspace.names import BASE_PRINT, NAME_PATTERN, make_design_key


def get_file_stamps(files: list[Path]) -> tuple[tuple[int, int], ...]:
    """A cache key that changes when one of `files` is replaced."""
    return tuple((status.st_mtime_ns, status.st_ino) for status in map(Path.stat, files))


class DesignResolver:
    def __init__(self, workspace: Workspace | None, name: str = BASE_PRINT) -> None:
        """`name` selects the print whose design champions are used."""
        self.name, self.workspace = name, workspace
        self._load_mockups = lru_cache(len(Method))(lambda directory, mtime_ns: Mockups(directory))
        self._read_material = lru_cache(4)(lambda directory, stamps: MaterialImage.from_directory(directory))

    def mockup(
        self,
        rgb: np.ndarray,
        design: DesignSource,
        box: Box | None = None,
        mask: np.ndarray | None = None,
        method: str = Method.SURFACE,
        *,
        placement: str = PrintPosition.FULL_FRONT,
        shirt_color: str | None = None,
    ) -> np.ndarray:
        """Returns the (H, W, 3) uint8 photo `rgb` with `design` on its shirt.

        `box` and the (H, W) `mask` override `placement`. `shirt_color` is hexadecimal, such as "#1e3a5f".
        """
        region = self.mockups(method).blank(rgb, box, mask, placement)
        return (region if shirt_color is None else region.recolor_shirt(shirt_color)).wearing(
            self.load_artwork(design)
        )

    def mockups(self, method: str = Method.SURFACE) -> Mockups:
        directory = get_mockup_model_directory(self.workspace, method)
        return self._load_mockups(directory, directory.stat().st_mtime_ns)

    def picture(self, source: DesignSource, trim: bool = False) -> np.ndarray:
        """A design's (H, W, 3 or 4) uint8 pixels, without padding. `trim` crops transparent margins."""
        if not isinstance(source, Design | str | os.PathLike):
            pixels = validate_frame(source, "design", (3, 4))
        elif file := source.file if isinstance(source, Design) else self.resolve_design_paths(source)[0]:
            pixels = read_first_frame(file)[source.window if isinstance(source, Design) else WHOLE_IMAGE]
        else:
            raise LiveteeError(
                "this Design was created from an array and has no file; pass that array instead"
            )
        return pixels[find_visible_window(pixels)] if trim else pixels

    def load_artwork(self, source: DesignSource, trim: bool = False) -> Artwork:
        """What a mock-up draws: the design's material if it has one, and otherwise its `picture`."""
        if isinstance(source, Design) and source.material is not None:
            return trim_artwork(source.material, trim)
        files = self.resolve_design_paths(source) if isinstance(source, str) else []
        if any(file.name == BASELINE_FILE for file in files[1:]):
            return trim_artwork(self._read_material(files[0].parent, get_file_stamps(files)), trim)
        return self.picture(source, trim)

    def find_champion_directory(self, name: str) -> Path | None:
        """Where the design's champion is, if it has one. A material's is the same for every print."""
        if self.workspace is None:
            return None
        shared_directory = self.workspace.get_champion_directory("designs", make_design_key(name, BASE_PRINT))
        if (shared_directory / BASELINE_FILE).is_file():
            return shared_directory
        return self.workspace.get_champion_directory("designs", make_design_key(name, self.name))

    def resolve_design_paths(self, source: str | os.PathLike) -> list[Path]:
        """The path of the design's image, then those of its champion's other files."""
        files = [expand_path(source)]
        if isinstance(source, str) and self.workspace and NAME_PATTERN.fullmatch(source):
            image_path = self.workspace.get_image_path("designs", source)
            directory = self.find_champion_directory(source)
            if directory and (directory / "design.png").is_file():
                files = sorted(directory.iterdir(), key=lambda path: (path.name != "design.png", path))
            elif image_path.is_file():
                files = [image_path]
        if files[0].is_file():
            return files
        if source in BUILT_IN_DESIGNS:
            return [BUILT_IN_DESIGNS[str(source)]]
        names = f"an onboarded or built-in design ({', '.join(BUILT_IN_DESIGNS)})"
        raise LiveteeError(f"{str(source)!r} is neither an image file nor the name of {names}")
