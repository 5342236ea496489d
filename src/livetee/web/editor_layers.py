"""The design-independent layers of a photo, on which the page previews a placement without a request."""

import base64
from typing import Literal, Self

import cv2
import numpy as np
from pydantic import BaseModel, Field

from livetee.errors import LiveteeError
from livetee.frame_layers import NO_UV, compute_frame_layers
from livetee.geometry.crop import Crop
from livetee.geometry.placement import Placement
from livetee.geometry.surface import Surface
from livetee.geometry.transforms import downsample_image, invert_matrix, make_scaling, make_translation
from livetee.runtime.compositing import to_uint8
from livetee.runtime.mockup import ShirtPhoto
from livetee.runtime.print_area import PRINT_AREAS, PrintPosition
from livetee.runtime.validation import Box
from livetee.tee import Tee
from livetee.web.mockup_placement import choose_fallback_box

PLATE_SIDE, MAP_SIDE = 1280, 512
REACH = 3  # the side of the estimated cloth, in print sizes; beyond it, the cloth is flat
UV_STEPS, WHITE_LEVEL = 2048, 200  # the stored values of a uv of 1, and of a shade of 1


class Reference(BaseModel):
    """The rectangle to which a placement is relative: a print, or a mock-up's area."""

    matrix: list[list[float]] = Field(description="2x3, from its uv to fractions of the frame's size.")
    aspect: float
    anchor: float = Field(0.5, description="The fraction of the spare height that is above a wide design.")

    @classmethod
    def from_crop(cls, crop: Crop, frame_size: tuple[int, int], aspect: float, anchor: float = 0.5) -> Self:
        matrix = (make_translation(0.5, 0.5) @ crop.matrix)[:2] / np.array(frame_size)[:, None]
        return cls(matrix=matrix.tolist(), aspect=aspect, anchor=anchor)

    @classmethod
    def from_surface(cls, surface: Surface, tee: Tee) -> Self:
        return cls.from_crop(
            surface.next_crop or surface.crop, surface.frame_size, tee.tracker.texture.aspect
        )


class EditorLayers(BaseModel):
    mode: Literal["print", "mockup"] = Field(description="Whether to call /api/apply or /api/mockup.")
    size: tuple[int, int] = Field(description="The upright photo's width and height.")
    reference: Reference
    fallback_box: Box | None = Field(description="Without a print or a shirt: the box for /api/mockup.")
    plate: str = Field(description="Base64 JPEG: the photo with the prints erased.")
    map_size: tuple[int, int]
    uv: str = Field(description=f"Base64 little-endian int16, (height, width, 2): uv times {UV_STEPS}.")
    light: str = Field(description=f"Base64 uint8, (height, width, 4): shade times {WHITE_LEVEL}, and matte.")


def _shrink_to_side(image: np.ndarray, max_side: int) -> np.ndarray:
    size = np.array(image.shape[1::-1]) * min(1, max_side / max(image.shape[:2]))
    width, height = size.round().clip(1).astype(int).tolist()
    return downsample_image(image, (width, height))


def _compute_flat_uv(reference: Reference, width: int, height: int) -> np.ndarray:
    positions = np.dstack(np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height))
    to_uv = invert_matrix(np.vstack([reference.matrix, [0, 0, 1]]))
    return cv2.transform(positions.astype(np.float32), to_uv[:2])


def _estimate_plain_shade(rgb: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """(H, W, 3): the brightness relative to the median in the reference rectangle."""
    gray = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32) + 20, (0, 0), 1)
    inside = gray[np.abs(uv - 0.5).max(axis=2) < 0.5]
    return np.dstack([np.clip(0.85 * gray / np.median(inside if inside.size else gray), 0.3, 1)] * 3)


def _refit_surfaces(tee: Tee, surfaces: list[Surface], rgb: np.ndarray, small: np.ndarray) -> list[Surface]:
    """The `surfaces` of `rgb` in its downscaled copy `small`, which bounds the size of the layers."""
    if small.shape == rgb.shape:
        return surfaces
    to_small = make_scaling(small.shape[1] / rgb.shape[1], len(small) / len(rgb))
    crops = (Crop(to_small @ (surface.next_crop or surface.crop).matrix) for surface in surfaces)
    return list(filter(None, (tee.tracker.fit_crop(small, crop) for crop in crops)))


def compute_editor_layers(tee: Tee, rgb: np.ndarray, position: PrintPosition) -> EditorLayers:
    """Finds the same prints as `tee.apply`, and estimates their layers at the faster quality of video."""
    surfaces, size = tee.tracker.search_frame(rgb), (rgb.shape[1], len(rgb))
    fallback_box = None
    if surfaces:
        reference = Reference.from_surface(surfaces[0], tee)
    else:
        try:
            area, anchor = ShirtPhoto(rgb).locate_area(position), PRINT_AREAS[position].anchor
        except LiveteeError:
            fallback_box = choose_fallback_box(rgb)
            area, anchor = Crop.from_box(*fallback_box), 0.5
        reference = Reference.from_crop(area, size, area.extent[0] / area.extent[1], anchor)
    plate = _shrink_to_side(rgb, PLATE_SIDE)
    small = _shrink_to_side(plate, MAP_SIDE)
    map_size = small.shape[1], len(small)
    uv = _compute_flat_uv(reference, *map_size)
    shade = _estimate_plain_shade(small, uv)
    matte: np.ndarray = np.ones(uv.shape[:2], np.float32)
    if fitted := _refit_surfaces(tee, surfaces, rgb, plate):
        layers = compute_frame_layers(tee.renderer, plate, fitted, Placement(REACH), is_still=False)
        st_map, shade, matte = (
            cv2.resize(values, map_size, interpolation=cv2.INTER_NEAREST_EXACT)
            for values in (layers.st_map, layers.shade, layers.matte)
        )
        is_near = (matte > 0) | (np.abs(uv - 0.5).max(axis=2) < 0.45 * REACH)
        is_tracked = is_near & (st_map[..., 0] != NO_UV)
        uv[is_tracked] = (st_map[is_tracked, :2] - 0.5) * (REACH, -REACH) + 0.5
        plate, matte = layers.plate, np.where(is_near, matte, np.float32(1))
    return EditorLayers(
        mode="print" if surfaces else "mockup",
        size=size,
        reference=reference,
        fallback_box=fallback_box,
        plate=base64.b64encode(cv2.imencode(".jpg", plate[..., ::-1])[1].tobytes()).decode(),
        map_size=map_size,
        uv=base64.b64encode((uv.clip(-15, 15) * UV_STEPS).round().astype("<i2").tobytes()).decode(),
        light=base64.b64encode(
            np.dstack([to_uint8(shade, WHITE_LEVEL), to_uint8(matte, 255)]).tobytes()
        ).decode(),
    )
