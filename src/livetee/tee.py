"""The Python interface: `livetee.load()` and what it returns."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from livetee.design_resolver import DesignResolver, get_file_stamps
from livetee.geometry.placement import Placement
from livetee.geometry.surface import Surface
from livetee.geometry.texture import Texture
from livetee.media.designs import read_first_frame
from livetee.media.image_io import read_rgba
from livetee.print_file import find_print_file
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY
from livetee.runtime.dedicated_tracker import DedicatedTracker
from livetee.runtime.design import Design, DesignSource
from livetee.runtime.material import BASELINE_FILE
from livetee.runtime.onnx_session import Network
from livetee.runtime.renderer import Renderer
from livetee.runtime.stream import Stream
from livetee.runtime.template_tracker import TemplateTracker
from livetee.runtime.tracker import PrintTracker
from livetee.runtime.validation import Box, validate_frame
from livetee.utils.paths import expand_path
from livetee.workspace.layout import Workspace, get_print_model_directory
from livetee.workspace.names import BASE_PRINT

PrintSource = str | os.PathLike | np.ndarray


class Tee(DesignResolver):
    """The models of one print. Frames are (H, W, 3) uint8 RGB and are never modified in place."""

    def __init__(
        self, source: Path | PrintTracker, name: str = BASE_PRINT, workspace: Workspace | None = None
    ) -> None:
        """`source` is a tracker, or a directory of print.png and its networks."""
        super().__init__(workspace, name)
        self.tracker: PrintTracker
        self.general_finisher: Network | None = None
        if isinstance(source, PrintTracker):
            self.tracker = source
        elif (source / "detail.onnx").is_file():
            self.tracker = TemplateTracker(read_rgba(source / "print.png"), source)
        else:
            self.tracker, self.general_finisher = DedicatedTracker(source), Network(source / "finisher.onnx")
        self._uses_champions = isinstance(source, Path)  # finishers are trained for one named print
        self.renderer = Renderer(self.tracker, self.general_finisher)
        self._read_design_cached = lru_cache(8)(self._read_design)

    def track(self, rgb: np.ndarray, box: Box | None = None) -> list[Surface]:
        """The visible prints, by descending confidence. `box` restricts the search to one print."""
        return [
            replace(surface, refined_mask=self.renderer.estimate_mask(rgb, surface))
            for surface in self.find_surfaces(rgb, box)
        ]

    def find_surfaces(self, rgb: np.ndarray, box: Box | None = None) -> list[Surface]:
        """Like `track`, without the refined masks, which `draw` does not need."""
        rgb = validate_frame(rgb)
        surfaces = self.tracker.search_frame(rgb) if box is None else self.tracker.search_box(rgb, box)
        return [self.tracker.refine_for_still_image(rgb, surface) for surface in surfaces]

    def apply(self, rgb: np.ndarray, design: DesignSource, box: Box | None = None) -> np.ndarray:
        """A copy of the frame with `design` on every visible print; unchanged if there is none."""
        return self.draw_design(rgb, self.design(design), self.find_surfaces(rgb, box))

    def stream(self, design: DesignSource, box: Box | None = None) -> Stream:
        """A stateful frame-to-frame callable for video. `box` is the print's initial position."""
        return Stream(self.renderer, self.design, design, box)

    def draw_design(self, rgb: np.ndarray, design: Design, surfaces: list[Surface]) -> np.ndarray:
        frame = rgb.copy()
        for surface in reversed(surfaces):
            self.renderer.draw_design(frame, surface, design, is_still=True)
        return frame

    def design(
        self,
        source: DesignSource,
        trim: bool = False,
        *,
        scale: float = 1,
        offset: tuple[float, float] = (0, 0),
        rotation: float = 0,
    ) -> Design:
        """Load from a design name (with its champion), a file path, or an RGB or RGBA array.

        `trim` crops transparent margins. `scale`, `offset` and `rotation` are those of a Placement.
        A flat design that is trimmed or moved is drawn without its trained finisher.
        """
        placement = Placement(scale, offset, rotation)
        if isinstance(source, Design):
            design = source
        elif isinstance(source, str | os.PathLike):
            files = self.resolve_design_paths(source)
            design = self._read_design_cached(get_file_stamps(files), trim, *files)
        else:
            pixels = self.picture(source, trim).copy()
            design = Design(Texture(pixels, self.tracker.texture.aspect), self.general_finisher)
        return design if placement == Placement() else replace(design, placement=placement)

    def _read_design(self, file_stamps: tuple, trim: bool, image_path: Path, *model_paths: Path) -> Design:
        """`file_stamps` is part of the cache key, so that a replaced file is read again."""
        aspect = self.tracker.texture.aspect
        if any(self._uses_champions or path.name == BASELINE_FILE for path in model_paths):
            return Design.from_version(image_path.parent, aspect, self.general_finisher, trim)
        return Design.from_file(image_path, aspect, self.general_finisher, trim)


def load(print: PrintSource = BASE_PRINT, workspace: str | os.PathLike | None = None) -> Tee:
    """`print` is an image file, an RGB or RGBA array, or the name of a print that has its own models.

    Names of prints and designs are looked up in `workspace`, by default the current one.
    """
    resolved_workspace = (
        Workspace.find_enclosing()
        if workspace is None
        else Workspace.require_enclosing(expand_path(workspace))
    )
    if isinstance(print, str) and not find_print_file(print, resolved_workspace):
        return Tee(get_print_model_directory(resolved_workspace, print), print, resolved_workspace)
    if isinstance(print, str | os.PathLike):
        pixels, label = read_first_frame(expand_path(print)), str(print)
    else:
        pixels, label = validate_frame(print, "print", (3, 4)).copy(), "the print"
    return Tee(TemplateTracker(pixels, BUNDLED_TEMPLATE_DIRECTORY, label), workspace=resolved_workspace)
