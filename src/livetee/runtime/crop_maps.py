"""Estimates the visibility, the light and the plain cloth over a template's crop, at full detail."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from livetee.geometry.crop import SPAN
from livetee.geometry.surface import Surface, clip_values
from livetee.geometry.texture import sample_bilinear
from livetee.geometry.transforms import resize_image
from livetee.runtime.cloth_segmentation import restrict_visibility
from livetee.runtime.color_distance import compute_color_distance
from livetee.runtime.erasing import estimate_plain_cloth
from livetee.runtime.light_calibration import (
    calibrate_light,
    compute_exposure_gain,
    estimate_fidelity,
    estimate_fine_shading,
)
from livetee.runtime.occluder_matting import sharpen_visibility
from livetee.runtime.onnx_session import to_chw
from livetee.runtime.template import ANALYSIS_SIZE, Template
from livetee.runtime.template_tracker import TemplateTracker

PHOTO_SIZES, KEYFRAME_SIZES, VIDEO_SIZES = (320, 640), (160, 256), (160, 160)  # the range of the maps' side
INK_SPREAD = 2.5  # frame pixels by which blur and compression widen a stroke
MAX_MISALIGNMENT = 0.05  # in uv: how far from the template's ink the photo's may be


@dataclass(frozen=True)
class CropMaps:
    """Float32 maps over a surface's crop, at about the frame's resolution."""

    visibility: np.ndarray  # logits
    light: np.ndarray  # as in Surface
    cloth: np.ndarray  # RGB levels of the plain shirt
    erased: np.ndarray  # the opacity of `cloth`
    bare: np.ndarray  # 1 on visible cloth without ink
    cloth_color: np.ndarray  # (3,) the median of `cloth` on the print


def _predict_pixels(drawn: np.ndarray, light: np.ndarray, cloth: np.ndarray) -> np.ndarray:
    """Float32 RGB levels: the lit RGBA template `drawn` over `cloth`."""
    ink, white = (cv2.cvtColor(image, cv2.COLOR_RGBA2RGB) for image in (drawn, light))
    shaded = cv2.multiply(ink, white, dtype=cv2.CV_32F)
    alpha = drawn[..., 3] / np.float32(255)
    return cv2.blendLinear(
        cv2.magnitude(shaded, cv2.merge([255 * light[..., 3]] * 3)), cloth, alpha, 1 - alpha
    )


def _locate_ink(surface: Surface, template: Template, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Maps from 0 to 1: the template's ink, where ink may be, and its area with margins."""
    margins = cv2.blur(sample_bilinear(template.erase_margins, surface.map_uv), (3, 3))
    area = resize_image(clip_values(50 * (margins - surface.edge_distance)), (side, side))
    if surface.is_panel:
        return area, area, area
    distance = sample_bilinear(template.ink_distance, resize_image(surface.map_uv, (side, side)))
    spread = 0.006 + INK_SPREAD / surface.crop.side
    certain, possible = (
        clip_values(150 * (radius - distance) + 0.5) * area for radius in (spread, spread + MAX_MISALIGNMENT)
    )
    return certain, possible, area


def _compute_erase_opacity(
    surface: Surface,
    pixels: np.ndarray,
    cloth: np.ndarray,
    certain: np.ndarray,
    possible: np.ndarray,
    visibility: np.ndarray,
) -> np.ndarray:
    """Where ink is `certain`, and where it is `possible` and the crop differs from `cloth`."""
    side = len(pixels)
    difference = clip_values(
        compute_color_distance(pixels.astype(np.float32), cloth, min_gain=0.8) / 10 - 1.5
    )
    kernel = np.ones((2 * (side // 100) + 1,) * 2, np.uint8)
    # Beyond the template, only what is certainly on the cloth is erased.
    tolerance = resize_image(clip_values(0.75 - 25 * surface.edge_distance, 0, 0.75), (side, side))
    erased = np.maximum(certain, possible * cv2.blur(cv2.dilate(difference, kernel), (3, 3)))
    erased *= clip_values(visibility / 3 + tolerance)
    erased[[0, -1]] = erased[:, [0, -1]] = 0
    return erased


def estimate_crop_maps(
    rgb: np.ndarray, surface: Surface, tracker: TemplateTracker, covers_cloth: bool, is_still: bool
) -> CropMaps:
    """`covers_cloth` says whether the visibility beyond the print is needed."""
    assert surface.appearance is not None
    size_range = PHOTO_SIZES if is_still else KEYFRAME_SIZES if surface.is_keyframe else VIDEO_SIZES
    side = int(np.clip(32 * math.ceil(surface.crop.side * SPAN / 32), *size_range))
    template, pixels = tracker.templates[surface.template_index], surface.crop.extract_pixels(rgb, side)
    drawn = template.render_crop(surface.offset if surface.fine_offset is None else surface.fine_offset, side)
    prior = resize_image(surface.appearance, (side, side))
    visibility, ink, *light_channels = cv2.split(
        tracker.models.detail(to_chw(pixels, drawn), prior)[0] if is_still else prior
    )
    visible = clip_values(visibility / 2)
    fidelity = estimate_fidelity(pixels, drawn, visible, surface.crop.side)
    light = calibrate_light(np.maximum(cv2.merge(light_channels), 0), pixels, drawn, visible, fidelity)

    certain, possible, area = _locate_ink(surface, template, side)
    is_inked = clip_values(np.maximum(ink, prior[..., 1]) / 2 + 0.9)
    bare = (1 - np.maximum(certain * is_inked, 0.7 * possible * is_inked)) ** 2 * clip_values(visibility)
    cloth, cloth_shading = estimate_plain_cloth(pixels, light, bare, template.border_color / 255)
    cloth_color = np.median(cloth[side // 4 : -side // 4 : 8, side // 4 : -side // 4 : 8], axis=(0, 1))

    # Ink beyond the template has unknown colors.
    expected, is_known = (
        _predict_pixels(drawn, light, cloth),
        np.maximum(drawn[..., 3] / np.float32(255), 1 - area),
    )
    visibility += is_known * (sharpen_visibility(visibility, pixels, expected) - visibility)
    erased = is_inked * _compute_erase_opacity(surface, pixels, cloth, certain, possible, visibility)
    if covers_cloth:
        visibility = restrict_visibility(visibility, pixels, 1 - area, cloth_color)

    gain = np.full_like(
        bare, compute_exposure_gain(rgb, light, template.get_square(ANALYSIS_SIZE)) ** (1 - fidelity)
    )
    if (
        template.has_plain_border and not surface.is_panel
    ):  # bare cloth shows the folds best, unless it is dark
        gain *= clip_values(cloth_shading, 0.5, 1.25) ** min(float(cloth_color.max()) / 120, 1)
    if fidelity:
        gain *= estimate_fine_shading(
            pixels, expected, fidelity * clip_values(visibility / 2) * is_known * (1 - bare)
        )
    light *= cv2.merge([gain] * 3 + [np.ones_like(gain)])
    if (oversampling := side / (surface.crop.side * SPAN)) > 1.3:  # edges must not alias in the frame
        visibility, erased = (
            cv2.GaussianBlur(clip_values(values, -3, 3), (0, 0), 0.5 * oversampling)
            for values in (visibility, erased)
        )
    return CropMaps(visibility, light, cloth, erased, bare, cloth_color)
