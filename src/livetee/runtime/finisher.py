"""Composites a design, with the finisher correcting edges, light and blur."""

from dataclasses import replace

import cv2
import numpy as np

from livetee.geometry.surface import Surface
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import downsample_image, make_scaling, resize_image
from livetee.runtime.compositing import FIXED_POINT_SCALE, Canvas, blend_images, dilate_mask, to_uint8
from livetee.runtime.onnx_session import Network, to_chw
from livetee.runtime.seam_blending import remove_seam

# Input channels: photo (3), rendered design (3), residual ratio (3), its gray value, its magnitude, mask.
CHANNELS, GRAIN, MASK = 12, 9, 11
MAX_MASK_GROWTH = 18  # pixels by which the finisher may extend the tracker's mask, as between fingers
EDIT_RADIUS, MASK_THRESHOLD = (
    6,
    0.9,
)  # pixels may change within EDIT_RADIUS of mask values above the threshold
ALIGNMENT = 16  # the input's sides are multiples of this
# The finisher runs at about this many pixels at most; the design is composited at full resolution.
PHOTO_PIXELS, KEYFRAME_PIXELS, VIDEO_PIXELS = 640**2, 320**2, 208**2


def make_finisher_input(
    photo: np.ndarray, print_image: np.ndarray, design: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    """(CHANNELS, h, w) uint8. The residual ratio is `photo` over `print_image`; 128 where they are equal."""
    observed, expected = (cv2.convertScaleAbs(rgb, alpha=0.94, beta=15) for rgb in (photo, print_image))
    residual_ratio = cv2.divide(observed, expected, scale=128)
    residual_gray = cv2.cvtColor(residual_ratio, cv2.COLOR_RGB2GRAY)
    residual_magnitude = cv2.cvtColor(cv2.convertScaleAbs(residual_ratio, beta=-128), cv2.COLOR_RGB2GRAY)
    return to_chw(
        photo, design, residual_ratio, residual_gray, residual_magnitude, cv2.convertScaleAbs(mask, alpha=255)
    )


def _run_finisher(finisher: Network, pixels: np.ndarray) -> list[np.ndarray]:
    """The mask, gain and offset at the input's height and width."""
    height, width = pixels.shape[1:]
    if height % ALIGNMENT or width % ALIGNMENT:
        pixels = np.pad(pixels, ((0, 0), (0, -height % ALIGNMENT), (0, -width % ALIGNMENT)), mode="edge")
    return [values[:height, :width] for values in finisher(pixels)]


def draw_with_finisher(
    frame: np.ndarray,
    surface: Surface,
    print_texture: Texture,
    design: Texture,
    finisher: Network | None,
    max_pixels: int,
) -> np.ndarray:
    """Draw on `frame` in place, and return the uint8 mask over `surface.window`."""
    photo = frame[surface.window]
    size, to_frame = (photo.shape[1], len(photo)), surface.from_window
    scale = np.sqrt(max_pixels / (size[0] * size[1]))
    scale = scale if finisher and scale < 0.9 else 1
    width, height = size if scale == 1 else (ALIGNMENT * max(1, round(n * scale / ALIGNMENT)) for n in size)
    canvas = Canvas.from_surface(
        surface, to_frame @ make_scaling(size[0] / width, size[1] / height), (width, height)
    )
    full_canvas = replace(
        canvas, uv=resize_image(canvas.uv, size), extent=surface.crop.extent, blur=surface.blur
    )
    ink = full_canvas.sample_ink(canvas.relight_texture(design), surface.cloth_color)
    small_ink = downsample_image(ink, (width, height))
    rendered = canvas.apply_lighting(small_ink)
    if finisher is None:
        alpha = to_uint8(canvas.mask, 255)
        photo[:] = blend_images(photo, rendered, alpha)
        return alpha

    pixels = make_finisher_input(
        downsample_image(photo, (width, height)), canvas.render_texture(print_texture), rendered, canvas.mask
    )
    mask, gain, offset = _run_finisher(finisher, pixels)
    editable = dilate_mask(
        (mask > MASK_THRESHOLD) & dilate_mask(pixels[MASK] > 25, MAX_MASK_GROWTH * scale).view(bool),
        EDIT_RADIUS * scale,
    )
    if design.is_transparent:
        mask, gain, offset = remove_seam((mask, gain, offset), frame, surface, canvas, design)
    mask, shade = cv2.copyTo(mask, editable), cv2.convertScaleAbs(canvas.shade, alpha=FIXED_POINT_SCALE)
    # The design is shaded at full resolution. Its faint sheen is added to the offset.
    sheen = cv2.subtract(rendered, cv2.multiply(small_ink, shade, scale=1 / FIXED_POINT_SCALE))
    sheen = cv2.multiply(sheen, cv2.cvtColor(to_uint8(mask, 255), cv2.COLOR_GRAY2RGB), scale=1 / 255)
    offset = cv2.copyTo(cv2.add(offset, sheen.astype(np.float32), dtype=cv2.CV_16S), editable)
    light = cv2.multiply(
        cv2.cvtColor(to_uint8(gain, FIXED_POINT_SCALE), cv2.COLOR_GRAY2RGB),
        shade,
        scale=1 / FIXED_POINT_SCALE,
    )
    alpha = to_uint8(resize_image(mask, size), 255)  # clipped after upsampling, to keep edges sharp
    blended = blend_images(
        photo, cv2.multiply(ink, resize_image(light, size), ink, scale=1 / FIXED_POINT_SCALE), alpha
    )
    # Operands of one type are several times faster than mixed ones.
    total = cv2.add(blended.astype(np.int16), resize_image(offset, size))
    cv2.convertScaleAbs(cv2.max(total, (0,) * 4, total), photo)
    return alpha
