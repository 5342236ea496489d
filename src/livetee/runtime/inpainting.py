"""Inpaints a design on a plain shirt with an exported diffusion model."""

import cv2
import numpy as np

from livetee.geometry.crop import SPAN, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, compute_coverage
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import invert_matrix, resize_image, warp_image
from livetee.runtime.compositing import blend_images, dilate_mask, to_uint8
from livetee.runtime.onnx_session import Network, to_chw
from livetee.runtime.plain_cloth import PlainCloth

PHOTO, DESIGN, MASK = slice(0, 3), slice(3, 6), slice(6, 7)  # the inpainter's input planes
CHANNELS = 7
MAX_INK_SHIFT = 0.06  # displacement of ink by folds and pose, as a fraction of the box


def make_inpainter_input(
    photo: np.ndarray, cloth_mask: np.ndarray, design: Texture, cloth_color: np.ndarray
) -> np.ndarray:
    """(CHANNELS, h, w) uint8 from a crop, its float mask of visible cloth, and that cloth's sRGB color."""
    uv, extent = make_uv_grid(len(photo)), np.full(2, len(photo) / SPAN)
    mask = (cloth_mask * compute_coverage(uv, extent) > 0.5).view(np.uint8)
    if design.is_transparent:
        mask = mask * dilate_mask(design.sample_transparency(uv, extent) < 0.98, MAX_INK_SHIFT * extent[0])
    return to_chw(photo, design.sample_colors(uv, extent, cloth_color), mask * np.uint8(255))


def draw_with_inpainter(cloth: PlainCloth, frame: np.ndarray, design: Texture, inpainter: Network) -> None:
    """Draw on `frame` in place. Only the visibility and the brightness of `cloth` are used."""
    surface, size = cloth.surface, inpainter.input_shape[-1]
    photo, view = frame[surface.window], surface.crop.extract_pixels(frame, size)
    cloth_mask = (resize_image(surface.visibility, (size, size)) + 0.5).clip(0, 1)
    median_color = np.median(resize_image(view, (MAP_SIZE, MAP_SIZE))[surface.visible_cells], axis=0)
    light = np.median(surface.light[surface.visible_cells][:, :3], axis=0) + 1e-3
    pixels = make_inpainter_input(view, cloth_mask, design, np.minimum(median_color / 255 / light, 1))
    (predicted,), alpha = inpainter(pixels), cv2.GaussianBlur(pixels[MASK.start], (3, 3), 0)
    to_crop = invert_matrix(surface.crop.to_frame(size)) @ surface.from_window
    predicted, alpha = (
        warp_image(image, to_crop, (photo.shape[1], len(photo)), cv2.BORDER_REPLICATE)
        for image in (to_uint8(predicted, 1), alpha)
    )
    photo[:] = blend_images(photo, predicted, alpha)
