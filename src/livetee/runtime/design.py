"""A design's texture and network for one print."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from livetee.geometry.placement import Placement
from livetee.geometry.surface import Surface
from livetee.geometry.texture import Texture
from livetee.media.designs import WHOLE_IMAGE, Window, find_visible_window, is_animated, read_first_frame
from livetee.media.image_io import read_rgba
from livetee.runtime.finisher import draw_with_finisher
from livetee.runtime.image_to_image import draw_with_unet
from livetee.runtime.material import BASELINE_FILE, Artwork, MaterialImage, create_texture, trim_artwork
from livetee.runtime.monochrome import draw_in_color
from livetee.runtime.onnx_session import Network


def find_trained_model(directory: Path) -> Path | None:
    """The finisher or U-Net among a design's exported files, or None."""
    return next(filter(Path.is_file, (directory / "unet.onnx", directory / "finisher.onnx")), None)


@dataclass(frozen=True, eq=False)
class Design:
    texture: Texture  # the first frame, for an animation
    finisher: Network | None = None  # with neither network, the plain composite is drawn
    unet: Network | None = None
    file: Path | None = None
    animated: bool = False
    window: Window = WHOLE_IMAGE  # the displayed region of each frame of `file`
    placement: Placement = Placement()  # noqa: RUF009 (it is immutable)
    material: Artwork | None = None  # what `texture` was made from, for foil, embroidery or puff

    @classmethod
    def from_file(cls, file: Path, aspect: float, finisher: Network | None, trim: bool = False) -> Self:
        pixels = read_first_frame(file)
        window = find_visible_window(pixels, file) if trim else WHOLE_IMAGE
        return cls(
            Texture(pixels[window], aspect), finisher, None, file.absolute(), is_animated(file), window
        )

    @classmethod
    def from_version(
        cls, directory: Path, aspect: float, finisher: Network | None, trim: bool = False
    ) -> Self:
        """Load a version's files. `finisher` is the general one, which a trimmed flat design always uses."""
        model, file = find_trained_model(directory), directory.absolute() / "design.png"
        if (directory / BASELINE_FILE).is_file():
            material = trim_artwork(MaterialImage.from_directory(directory), trim)
            window = find_visible_window(read_rgba(file)) if trim else WHOLE_IMAGE
            return cls(
                create_texture(material, aspect), finisher, None, file, window=window, material=material
            )
        if trim or model is None:
            return cls.from_file(file, aspect, finisher, trim)
        network = Network(model)
        finisher, unet = (None, network) if model.stem == "unet" else (network, None)
        return cls(Texture(read_rgba(file), aspect), finisher, unet, file)

    def draw_on_frame(
        self, frame: np.ndarray, surface: Surface, print_texture: Texture, max_pixels: int
    ) -> np.ndarray:
        """Draw on `frame` in place, and return the uint8 mask over `surface.window`."""
        with draw_in_color(frame, surface):
            if self.unet:
                return draw_with_unet(frame, surface, self.unet)
            return draw_with_finisher(frame, surface, print_texture, self.texture, self.finisher, max_pixels)


DesignSource = str | os.PathLike | np.ndarray | Design
