"""Blends the cloth under a transparent design seamlessly into the surrounding cloth."""

import cv2
import numpy as np

from livetee.geometry.surface import MAP_SIZE, Surface, clip_values, compute_edge_distance
from livetee.geometry.texture import Texture
from livetee.runtime.compositing import Canvas, dilate_mask
from livetee.runtime.push_pull import fill_by_push_pull

TOLERANCE = 45  # the largest difference, in uint8 values, from the median color that counts as cloth
GHOST_LEVELS, GHOST_GAIN = 9, 0.02  # variations of the light and of the gain that are not kept
OVERDRAW_WIDTH, FADE_WIDTH = 3.0, 3.0  # pixels: cloth is drawn this far past the edge, then fades out

FinisherOutput = tuple[np.ndarray, np.ndarray, np.ndarray]  # mask, gain and offset


def _estimate_cloth_maps(surface: Surface, rgb: np.ndarray) -> np.ndarray:
    """(MAP_SIZE, MAP_SIZE, 4): uint8-scale RGB offsets for the lit cloth; 1 where cloth is adjacent."""
    color = surface.cloth_color.astype(np.float32)
    lit = 255 * np.hypot(color * surface.light[..., :3], surface.light[..., 3:])
    # On plain cloth, ripples of a few levels in the light would show as a ghost of the print.
    smooth = cv2.bilateralFilter(lit, 7, GHOST_LEVELS, 3)
    residual = surface.crop.extract_pixels(rgb, MAP_SIZE) - smooth
    is_cloth = (
        surface.cloth_cells & (cv2.inRange(residual, (-TOLERANCE,) * 3, (TOLERANCE,) * 3) > 0)
    ).astype(np.float32)
    cloth_density, border_density = (
        cv2.GaussianBlur(cells.astype(np.float32), (0, 0), 2) for cells in (is_cloth, surface.border_cells)
    )
    # The light is least reliable along the print's edge, so the cloth is interpolated across it.
    interior = clip_values(-25 * surface.edge_distance - 0.4)
    cloth = cv2.copyTo(
        smooth + residual, is_cloth.astype(np.uint8), smooth + fill_by_push_pull(residual, is_cloth)
    )
    bridged = fill_by_push_pull(cloth, np.maximum(is_cloth, interior) + 0.01, saturation=3)
    offsets = cv2.blendLinear(cloth, bridged, interior, 1 - interior) - lit
    return np.dstack([offsets, clip_values(4 * cloth_density / (border_density + 1e-4) - 2.6)])


def remove_seam(
    finisher_output: FinisherOutput, rgb: np.ndarray, surface: Surface, canvas: Canvas, design: Texture
) -> FinisherOutput:
    """Adjust the finisher's output so that the print's edge is invisible where the design is transparent."""
    mask, gain, offset = finisher_output
    (maps,) = surface.resample_maps(
        [_estimate_cloth_maps(surface, rgb)], canvas.to_frame, (mask.shape[1], len(mask))
    )
    transparency, outside_distance = (
        design.sample_transparency(canvas.uv, canvas.extent),
        -compute_edge_distance(canvas.uv, surface.crop.extent),
    )
    near_occluder = dilate_mask(
        (mask < 0.4) & (outside_distance < -OVERDRAW_WIDTH),
        (2 * OVERDRAW_WIDTH + FADE_WIDTH) / canvas.to_frame[0, 0],
    )
    seam = (
        transparency
        * maps[..., 3]
        * clip_values(outside_distance / (2 * FADE_WIDTH) + 1.5)
        * (1 - near_occluder)
    )
    overdraw_alpha = (
        seam
        * clip_values((OVERDRAW_WIDTH + FADE_WIDTH - outside_distance) / FADE_WIDTH)
        * (outside_distance > -OVERDRAW_WIDTH)
    )
    mask = np.where(overdraw_alpha > 0, np.maximum(mask, overdraw_alpha), mask)
    gain = gain - transparency * clip_values(gain - 1, -GHOST_GAIN, GHOST_GAIN)
    # The finisher's offset is needed only in pixels that mix the print with an occluder.
    is_interior = cv2.blur(cv2.erode(clip_values(10 * mask - 8.5), np.ones((5, 5), np.uint8)), (3, 3))
    unchanged = np.maximum(seam, transparency * is_interior)
    offset_weight, cloth_weight = (
        cv2.cvtColor(channel, cv2.COLOR_GRAY2RGB)
        for channel in (1 - unchanged, transparency * clip_values(mask))
    )
    return (
        mask,
        gain + seam * (1 - gain),
        offset * offset_weight + cv2.cvtColor(maps, cv2.COLOR_RGBA2RGB) * cloth_weight,
    )
