"""The geometry, visibility and lighting of one print in one frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from livetee.geometry.crop import Crop, make_uv_grid
from livetee.geometry.transforms import (
    invert_matrix,
    make_scaling,
    make_translation,
    resize_image,
    transform_points,
    warp_image,
)

MAP_SIZE = 80
MIN_VISIBLE_CELLS = 150  # about 5% of a print
MIN_SIDE = 16  # pixels


def clip_values(values: np.ndarray, low: float = 0, high: float = 1) -> np.ndarray:
    """A faster np.clip for float32 images of up to four channels."""
    values = cv2.max(values, (low,) * 4)
    return cv2.min(values, (high,) * 4, values)


def compute_edge_distance(uv: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """(H, W) distance in pixels to the edge, positive inside, of a print of size `extent` (width, height)."""
    from_center = cv2.absdiff(uv, (0.5, 0.5, 0, 0))  # type: ignore[call-overload]
    distances = cv2.transform(from_center, np.column_stack([np.diag(-extent), extent / 2]))
    return np.minimum(distances[..., 0], distances[..., 1])


def compute_coverage(uv: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """(H, W) fraction of each pixel that the print covers, from 0 to 1."""
    return clip_values(compute_edge_distance(uv, extent) + 0.5)


@dataclass(frozen=True)
class Surface:
    """Float32 maps of MAP_SIZE x MAP_SIZE over a crop. `uv`, `mask` and `shade` are at the frame size."""

    crop: Crop
    frame_size: tuple[int, int]  # width, height
    offset: np.ndarray  # (2 channels) uv minus that of a flat print
    visibility: np.ndarray  # logit that the print, or the adjacent cloth, is visible
    light: np.ndarray  # (4 channels) sRGB: the color of white ink, then the gray value of black ink
    pixels: np.ndarray | None = None  # the uint8 RGB crop, if extracted
    fine_offset: np.ndarray | None = None  # the offset at a higher resolution, if computed
    correction: np.ndarray | None = None  # the change of the offset by `refine_surface`
    best_crop: Crop | None = None  # a precomputed `next_crop`
    inks: np.ndarray | None = None  # 3x4 affine on uint8 sRGB: image colors to printed colors
    # The weighted unlit sRGB color (0 to 1) of the cloth around the print, then the weight.
    cloth: np.ndarray = field(default_factory=lambda: np.zeros(4))
    blur: float = 0.0  # Gaussian radius of the photo's blur, in frame pixels
    confidence: float = 0.0  # correlation between the photo and the print rendered through uv
    colorized: np.ndarray | None = None  # uint8 RGB over `window`, if the frame is monochrome
    # (6 channels) the logits of visible cloth and of ink, then the light, from the template networks
    appearance: np.ndarray | None = None
    is_keyframe: bool = False  # whether its drawing is likely to be reused, and so is worth more pixels
    is_panel: bool = False  # whether the template's background is ink, on cloth of another color
    template_index: int = 0  # of a transparent print's templates, the one that suits the cloth
    refined_mask: np.ndarray | None = None  # the finisher's uint8 mask over `window`

    @cached_property
    def uv(self) -> np.ndarray:
        """(H, W, 2) float32, from 0 to 1 across the print. Valid where `mask` is positive."""
        return self.resample_uv_and_mask(np.eye(3), self.frame_size)[0]

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) float32, from 0 for hidden to 1 for visible."""
        if self.refined_mask is None:
            return self.resample_uv_and_mask(np.eye(3), self.frame_size)[1]
        mask = np.zeros(self.frame_size[::-1], np.float32)
        mask[self.window] = self.refined_mask / np.float32(255)
        return mask

    @cached_property
    def shade(self) -> np.ndarray:
        """(H, W, 3) float32 sRGB: the color of a white print under the estimated light."""
        return self.resample_maps([self.light], np.eye(3), self.frame_size)[0][..., :3]

    @property
    def cloth_color(self) -> np.ndarray:
        """Unlit sRGB from 0 to 1; white if no cloth was visible."""
        return self.cloth[:3] / self.cloth[3] if self.cloth[3] > 1e-9 else np.ones(3)

    @cached_property
    def map_uv(self) -> np.ndarray:
        return make_uv_grid(MAP_SIZE) + self.offset

    @cached_property
    def edge_distance(self) -> np.ndarray:
        """The distance in uv from each map cell to the print's edge; negative on the print."""
        from_center = np.abs(self.map_uv - 0.5)
        return np.maximum(from_center[..., 0], from_center[..., 1]) - 0.5

    @cached_property
    def border_cells(self) -> np.ndarray:
        """Boolean map of the cells in a narrow band around the print."""
        return (self.edge_distance > 0.015) & (self.edge_distance < 0.05)

    @cached_property
    def cloth_cells(self) -> np.ndarray:
        """Boolean map of the border cells that show cloth; empty if there are fewer than 20."""
        ring = self.border_cells & (self.visibility > 0)
        return ring & (np.count_nonzero(ring) >= 20)

    @cached_property
    def visible_cells(self) -> np.ndarray:
        """Boolean map of the cells in which the print is visible."""
        return (self.visibility > 0) & (self.edge_distance < 0)

    @cached_property
    def visible_points(self) -> np.ndarray:
        """(n, 2) frame positions of the cells in which the print is visible."""
        return self.locate_cells(self.visible_cells)

    def locate_cells(self, is_selected: np.ndarray) -> np.ndarray:
        """(n, 2) float32 frame positions of the cells that a boolean map selects."""
        cells = cv2.findNonZero(is_selected.view(np.uint8))
        if cells is None:
            return np.empty((0, 2))
        return cv2.transform(cells.astype(np.float32).reshape(-1, 1, 2), self.crop.to_frame(MAP_SIZE)[:2])[
            :, 0
        ]

    @cached_property
    def next_crop(self) -> Crop | None:
        """The best-fitting crop; None if it is degenerate or fewer than MIN_VISIBLE_CELLS are visible."""
        if self.best_crop:
            return self.best_crop
        cells = np.flatnonzero(self.visible_cells)
        if len(cells) < MIN_VISIBLE_CELLS:
            return None
        uv, flat_uv = (
            values.reshape(-1, 2).take(cells[::11], axis=0)
            for values in (self.map_uv, make_uv_grid(MAP_SIZE))
        )
        crop = Crop(self.crop.matrix @ Crop.fit_to_points(uv, flat_uv).matrix)
        return crop if crop.side > MIN_SIDE and crop.extent.max() < 8 * crop.side else None

    def translate_by(self, shift: np.ndarray) -> "Surface":
        """The same surface, moved by (x, y) frame pixels."""
        crop, best_crop = (
            Crop(make_translation(*shift) @ each.matrix) for each in (self.crop, self.next_crop or self.crop)
        )
        return replace(self, crop=crop, best_crop=best_crop)

    def contains_point(self, point: np.ndarray) -> bool:
        """Whether the frame position `point` is on the print, ignoring folds and occlusion."""
        return bool(np.abs(transform_points(invert_matrix(self.crop.matrix), point) - 0.5).max() < 0.5)

    def compute_overlap(self, points: np.ndarray) -> float:
        """The fraction of the (n, 2) frame positions that are on the visible print."""
        cells = transform_points(invert_matrix(self.crop.to_frame(MAP_SIZE)), points).round().astype(int)
        cells = cells[((cells >= 0) & (cells < MAP_SIZE)).all(axis=1)]
        return float(self.visible_cells[cells[:, 1], cells[:, 0]].sum() / len(points))

    def resample_maps(
        self, maps: Sequence[np.ndarray], to_frame: np.ndarray, size: tuple[int, int]
    ) -> list[np.ndarray]:
        """Resample to a window of `size` (width, height). `to_frame` maps its pixels to frame pixels."""
        to_map = invert_matrix(self.crop.to_frame(len(maps[0]))) @ to_frame
        # Warping is ten times slower than resizing, so warp at the map's resolution and then resize.
        resolution_ratio = min(1, np.hypot(*to_map[:2, :2]).max() / 0.55)
        coarse_size = math.ceil(size[0] * resolution_ratio), math.ceil(size[1] * resolution_ratio)
        to_map = to_map @ make_scaling(size[0] / coarse_size[0], size[1] / coarse_size[1])
        return [
            cv2.resize(warp_image(values, to_map, coarse_size, cv2.BORDER_REPLICATE), size) for values in maps
        ]

    def resample_uv_and_mask(
        self, to_frame: np.ndarray, size: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """(h, w, 2) uv and (h, w) mask for a window, as in `resample_maps`."""
        neighborhood = cv2.dilate(self.visible_cells.view(np.uint8), np.ones((5, 5), np.uint8))
        neighborhood[[0, -1]] = neighborhood[:, [0, -1]] = 0
        visible = np.where(neighborhood, clip_values(self.visibility / 3 + 0.5, -1.5, 2.5), np.float32(-1.5))
        offset_size = MAP_SIZE if self.fine_offset is None else len(self.fine_offset)
        (visible,) = self.resample_maps([resize_image(visible, (offset_size, offset_size))], to_frame, size)
        uv = self.resample_uv(to_frame, size)
        return uv, clip_values(visible) * compute_coverage(uv, self.crop.extent / abs(to_frame[0, 0]))

    def resample_uv(self, to_frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(h, w, 2) uv for a window, as in `resample_maps`."""
        # Only the offset is interpolated: OpenCV's 1/32 pixel steps would show in uv itself.
        (uv,) = self.resample_maps(
            [self.offset if self.fine_offset is None else self.fine_offset], to_frame, size
        )
        to_uv = (invert_matrix(self.crop.matrix) @ to_frame).astype(np.float32)
        x, y = (np.arange(length, dtype=np.float32)[:, None] for length in size)
        uv += x * to_uv[:2, 0]
        # As complex numbers, because NumPy is slow to broadcast along an axis of two.
        uv.view(np.complex64)[..., 0] += (y * to_uv[:2, 1] + to_uv[:2, 2]).view(np.complex64)
        return uv

    @cached_property
    def window(self) -> tuple[slice, slice]:
        """The row and column slices of the frame that contain the print."""
        return self.compute_window(self.visible_points)

    def compute_window(self, points: np.ndarray) -> tuple[slice, slice]:
        """The row and column slices of the frame around the (n, 2) positions of some map cells."""
        margin = int(self.crop.extent.max() * 0.012 + 6)
        left, top, width, height = cv2.boundingRect(points)

        def make_slice(start: int, length: int, limit: int) -> slice:
            first = min(max(start - margin, 0), limit - 1)
            return slice(first, min(max(start + length + margin, first + 1), limit))

        return make_slice(top, height, self.frame_size[1]), make_slice(left, width, self.frame_size[0])

    @property
    def from_window(self) -> np.ndarray:
        """The 3x3 matrix from window pixels to frame pixels."""
        return make_translation(self.window[1].start, self.window[0].start)
