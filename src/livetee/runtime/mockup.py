"""Draws a design on a shirt that has no print."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import Crop
from livetee.geometry.surface import MIN_SIDE
from livetee.geometry.texture import MAX_SIDE, Texture
from livetee.resources import BUNDLED_MOCKUP_DIRECTORY
from livetee.runtime.compositing import blend_images, to_uint8
from livetee.runtime.garment_detection import GarmentDetection, GarmentDetector
from livetee.runtime.inpainting import draw_with_inpainter
from livetee.runtime.material import Artwork, create_texture, map_layers
from livetee.runtime.onnx_session import Network
from livetee.runtime.plain_cloth import PlainCloth
from livetee.runtime.print_area import PRINT_AREAS, PrintPosition, locate_print_area, parse_position
from livetee.runtime.shirt_recoloring import MAX_LEVEL, ShirtLayers, parse_color
from livetee.runtime.validation import Box, validate_box, validate_frame

OVERHANG = 4  # pixels beyond the box that may change


def _validate_region(rgb: np.ndarray, box: Box) -> Box:
    """Up to 10% of `box` may be outside the photo on each side, as when it is drawn by hand."""
    (x, y, width, height), size = box, (rgb.shape[1], len(rgb))
    if not (all(map(math.isfinite, box)) and min(width, height) >= MIN_SIDE):
        raise LiveteeError(
            f"the box must be finite and {MIN_SIDE} px or more a side, not {x:g},{y:g},{width:g},{height:g}"
        )
    if any(
        min(start, limit - start - length) < -length / 10
        for start, length, limit in zip((x, y), (width, height), size, strict=True)
    ):
        raise LiveteeError(
            f"the box {x:g},{y:g},{width:g},{height:g} is outside the {size[0]}x{size[1]} image "
            "by more than 10% of its width or height; move or shrink it"
        )
    return box


def _validate_mask(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return `mask` as (H, W) uint8 from 0 to 255."""
    if np.shape(mask) != rgb.shape[:2]:
        size = "x".join(map(str, (*np.shape(mask)[1::-1], *np.shape(mask)[2:])))
        raise LiveteeError(f"the mask is {size}, but the photo is {rgb.shape[1]}x{len(rgb)}; resize the mask")
    mask = np.asarray(mask)
    alpha = mask if mask.dtype == np.uint8 and mask.max() > 1 else to_uint8(mask.astype(np.float32), 255)
    if alpha.max() < 128:
        raise LiveteeError("the mask is empty; it must be white where the design goes")
    return alpha


def _make_editable_mask(shape: tuple[int, ...], box: Box, alpha: np.ndarray | None) -> np.ndarray:
    """(H, W) uint8: `alpha`, or else 255, within OVERHANG of `box`."""
    (x, y, width, height), editable_mask = box, np.zeros(shape[:2], np.uint8)
    box_slices = tuple(
        slice(max(math.ceil(start) - OVERHANG, 0), int(start + length) + OVERHANG)
        for start, length in ((y, height), (x, width))
    )
    editable_mask[box_slices] = 255 if alpha is None else alpha[box_slices]
    if editable_mask[box_slices].max() < 128:
        raise LiveteeError("the mask is empty within the box; move the box onto the mask's white area")
    return editable_mask


@cache
def load_garment_detector() -> GarmentDetector:
    return GarmentDetector(BUNDLED_MOCKUP_DIRECTORY / "garment.onnx")


class ShirtPhoto:
    """A photo and the analyses of it that do not depend on a region. Each is computed once, on demand."""

    def __init__(self, rgb: np.ndarray) -> None:
        self.rgb = validate_frame(rgb)

    @cached_property
    def garment(self) -> GarmentDetection | None:
        return load_garment_detector().detect_garment(self.rgb)

    @cached_property
    def _layers(self) -> ShirtLayers:
        if self.garment is None:
            raise LiveteeError("no shirt was found to recolor; use a photo that shows its front, upright")
        return ShirtLayers.from_detection(self.rgb, self.garment)

    def locate_area(self, position: PrintPosition) -> Crop:
        if self.garment is None:
            raise LiveteeError(
                "no shirt was found; use a photo that shows its front, upright, or give a box or a mask"
            )
        crop = locate_print_area(self.rgb, self.garment, position)
        if crop.extent.min() < MIN_SIDE:
            raise LiveteeError(
                f"the {position} area is {int(crop.extent.min())} px a side; the minimum is {MIN_SIDE}. "
                "Use a larger photo."
            )
        return crop

    def recolor_shirt(self, color: str) -> np.ndarray:
        """A copy of the photo with the shirt in the hexadecimal `color`."""
        parsed_color = parse_color(color)
        return self._layers.apply_color(self.rgb, parsed_color)


def _pad_below(design: np.ndarray, aspect: float, anchor: float) -> np.ndarray:
    """Once the result is centered in `aspect`, the fraction `anchor` of the padding is above `design`."""
    height, width = design.shape[:2]
    if (row_count := round((width / aspect - height) * (1 - 2 * anchor))) > 0 and width <= 4 * MAX_SIDE:
        design = design if design.shape[2] == 4 else cv2.cvtColor(design, cv2.COLOR_RGB2RGBA)
        design = cv2.copyMakeBorder(design, 0, row_count, 0, 0, cv2.BORDER_CONSTANT)
    return design


@dataclass(frozen=True)
class MockupRegion:
    """A region of a plain shirt in one photo, reusable for any number of designs and shirt colors."""

    photo: ShirtPhoto
    rgb: np.ndarray  # the photo, perhaps recolored
    cloth: PlainCloth
    draw_design: Callable[[PlainCloth, np.ndarray, Texture], None]
    editable_mask: np.ndarray | None  # uint8, over the cloth's window
    anchor: float  # as in PrintArea

    def recolor_shirt(self, color: str) -> Self:
        """The same region, with the shirt in the hexadecimal `color`. White ink is no darker than it."""
        cloth = self.cloth.raise_light(min(max(parse_color(color)), MAX_LEVEL) / 255)
        return replace(self, rgb=self.photo.recolor_shirt(color), cloth=cloth)

    def wearing(self, design: Artwork) -> np.ndarray:
        """`design` is RGB, straight RGBA or a material. It is drawn as large as fits, in its proportions."""
        window, frame = self.cloth.window, self.rgb.copy()
        width, height = self.cloth.canvas.extent
        padded = map_layers(design, partial(_pad_below, aspect=width / height, anchor=self.anchor))
        self.draw_design(self.cloth, frame, create_texture(padded, width / height))
        if self.editable_mask is not None:
            frame[window] = blend_images(self.rgb[window], frame[window], self.editable_mask)
        return frame


class Mockups:
    """`directory` contains draper.onnx, and finisher.onnx or inpainter.onnx."""

    def __init__(self, directory: Path) -> None:
        self._draper, inpainter = Network(directory / "draper.onnx"), directory / "inpainter.onnx"
        self._finisher = None if inpainter.exists() else Network(directory / "finisher.onnx")
        self._draw_design: Callable[[PlainCloth, np.ndarray, Texture], None] = (
            PlainCloth.draw_design
            if self._finisher
            else partial(draw_with_inpainter, inpainter=Network(inpainter))
        )

    def blank(
        self,
        rgb: np.ndarray | ShirtPhoto,
        box: Box | None = None,
        mask: np.ndarray | None = None,
        placement: str = PrintPosition.FULL_FRONT,
    ) -> MockupRegion:
        """Prepare `box`, or else the bounding box of `mask`, or else the shirt's area named by `placement`.

        Designs are drawn only within the mask.
        """
        photo, position = rgb if isinstance(rgb, ShirtPhoto) else ShirtPhoto(rgb), parse_position(placement)
        alpha = None if mask is None else _validate_mask(photo.rgb, mask)
        if box is None and alpha is not None:
            x, y, width, height = cv2.boundingRect((alpha >= 128).view(np.uint8))
            box = x, y, width, height
        if box is None:
            crop, editable_mask, anchor = photo.locate_area(position), None, PRINT_AREAS[position].anchor
        else:
            box = _validate_region(photo.rgb, validate_box(box))
            crop, editable_mask, anchor = (
                Crop.from_box(*box),
                _make_editable_mask(photo.rgb.shape, box, alpha),
                0.5,
            )
        cloth = PlainCloth.estimate_from_photo(photo.rgb, crop, photo.garment, self._draper, self._finisher)
        editable_mask = None if editable_mask is None else editable_mask[cloth.window]
        return MockupRegion(photo, photo.rgb, cloth, self._draw_design, editable_mask, anchor)
