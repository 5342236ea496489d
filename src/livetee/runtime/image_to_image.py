"""Draws a design by image-to-image translation of the crop with a U-Net."""

import cv2
import numpy as np

from livetee.geometry.surface import Surface
from livetee.geometry.transforms import invert_matrix, warp_image
from livetee.runtime.compositing import blend_images, dilate_mask, to_uint8
from livetee.runtime.onnx_session import Network, to_chw

EDIT_RADIUS, FEATHER_WIDTH = 6, 5  # pixels; the rest of the crop keeps its resolution


def draw_with_unet(frame: np.ndarray, surface: Surface, unet: Network) -> np.ndarray:
    """Draw on `frame` in place, and return the uint8 mask over `surface.window`."""
    crop, side, photo = surface.next_crop or surface.crop, unet.input_shape[-1], frame[surface.window]
    size, to_crop = (photo.shape[1], len(photo)), invert_matrix(crop.to_frame(side)) @ surface.from_window
    (predicted,) = unet(to_chw(crop.extract_pixels(frame, side)))
    editable = dilate_mask(surface.resample_uv_and_mask(surface.from_window, size)[1] > 0.5, EDIT_RADIUS)
    alpha = cv2.blur(editable * np.uint8(255), (FEATHER_WIDTH, FEATHER_WIDTH))
    photo[:] = blend_images(
        photo, warp_image(to_uint8(predicted, 1), to_crop, size, cv2.BORDER_REPLICATE), alpha
    )
    return alpha
