"""Refines uv by aligning the print with the photo: dense Lucas-Kanade, then thin-plate steps."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from livetee.geometry.crop import MARGIN, SPAN, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, Surface, clip_values, compute_coverage
from livetee.geometry.texture import Texture, sample_bilinear
from livetee.geometry.transforms import resize_image
from livetee.runtime.photometric_correction import accumulate_cloth_color, correct_light
from livetee.runtime.thin_plate_solver import FINE_SIZE, solve_thin_plate_step

# (crop size in pixels, window radius in map cells) of each step; a radius of None is a thin-plate step
VIDEO_PYRAMID = ((160, 1.4),)
KEYFRAME_PYRAMID = (*VIDEO_PYRAMID, (320, 1.0))
DETECTION_PYRAMID = ((160, 2.5), (160, 1.5), (160, 1.2), (320, 1.2), (320, 1.0), (320, 1.0))
PHOTO_PYRAMID = (
    *DETECTION_PYRAMID[:3],
    (160, 1.0),
    (160, 1.0),
    *DETECTION_PYRAMID[3:5],
    *[(320, None)] * 3,
    *[(640, None)] * 2,
)
DAMPING = 5e-5  # the squared gradient per pixel below which the tracker's uv outweighs the image
UV_NOISE_THRESHOLD = 0.003  # deviations in uv up to this size are noise; larger ones are folds
FLAT_VARIANCE = 3e-4  # variance below which a patch counts as featureless


BORDER = 0.035  # width in uv of the surrounding cloth that is also aligned, to include the print's edge
TONE_RADIUS = 1.5  # in map cells: the scale at which brightness and contrast may differ from the print's
# Fitted on frames of known blur: a sharp photo's squared ratio of edge energies, and the blur's scale.
SHARP_ENERGY_RATIO, BLUR_SCALE = 1.08, 1.55
MIN_BLUR = 0.72  # the blur, in frame pixels, of a photo that counts as sharp
MIN_COMPONENT_CORRELATION = 0.35  # mean correlation
WARM_START_WEIGHT = 0.85  # the fraction of the previous frame's correction that initializes a frame


@lru_cache(8)
def _render_templates(texture: Texture, size: int) -> list[np.ndarray]:
    """Two (size, size, 3) templates for an exact crop: the print on black cloth, and white cloth alone.

    The channels are the gray value and its gradients along u and v.
    """
    side, uv = round(size / SPAN), make_uv_grid(size)
    gray = sample_bilinear(
        cv2.cvtColor(texture.get_resized_copy(side, side), cv2.COLOR_RGB2GRAY), uv
    ) / np.float32(255)
    coverage = compute_coverage(uv, np.full(2, size / SPAN))
    blurred = (cv2.GaussianBlur(image, (0, 0), 0.6) for image in (gray * coverage, 1 - coverage))
    return [cv2.merge([image, *np.gradient(image)[::-1]]) for image in blurred]


def _resize_square(values: np.ndarray, size: int) -> np.ndarray:
    return resize_image(values, (size, size))


def _pool_to_cells(values: np.ndarray) -> np.ndarray:
    while len(values) > MAP_SIZE:
        values = _resize_square(values, len(values) // 2)
    return values


def _smooth_map(values: np.ndarray, radius: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (2 * round(2 * radius) + 1,) * 2, radius, borderType=cv2.BORDER_REPLICATE)


def _match_tone(
    photo: np.ndarray, drawn: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Match the local mean and contrast of `photo` to those of `drawn`.

    Returns the matched photo, and for each map cell the correlation and the amount of texture.
    """
    weighted_photo, weighted_drawn = weight * photo, weight * drawn
    cell_weight = _pool_to_cells(weight)
    total = _smooth_map(cell_weight, TONE_RADIUS) + 1e-6
    mean, drawn_mean, square, drawn_square, product = (
        _smooth_map(_pool_to_cells(values), TONE_RADIUS) / total
        for values in (
            weighted_photo,
            weighted_drawn,
            weighted_photo * photo,
            weighted_drawn * drawn,
            weighted_photo * drawn,
        )
    )
    deviation = np.sqrt(np.maximum(square - mean**2, 0) + FLAT_VARIANCE)
    drawn_deviation = np.sqrt(np.maximum(drawn_square - drawn_mean**2, 0) + FLAT_VARIANCE)
    gain = drawn_deviation / deviation
    matched = photo * _resize_square(gain, len(photo)) + _resize_square(drawn_mean - gain * mean, len(photo))
    return (
        matched,
        (product - mean * drawn_mean) / (deviation * drawn_deviation),
        cell_weight * (1 - FLAT_VARIANCE / drawn_deviation**2),
    )


def _solve_step(
    offset: np.ndarray, error: np.ndarray, image_gradients: list, weight: np.ndarray, radius: float
) -> np.ndarray:
    """One Lucas-Kanade step, which removes the tracker's uv noise and preserves discontinuities at folds."""
    pixel_size = SPAN / len(error)
    uv_noise = clip_values(offset - _smooth_map(offset, 1.5), -UV_NOISE_THRESHOLD, UV_NOISE_THRESHOLD)
    du, dv = uv_noise[..., 0] / pixel_size, uv_noise[..., 1] / pixel_size
    weight = weight / (1 + 25 * error * error)  # robust to highlights and undetected occluders
    along_u, along_v = weight * image_gradients[0], weight * image_gradients[1]
    uu, uv, vv = (
        _pool_to_cells(along_u * image_gradients[0]) + DAMPING,
        _pool_to_cells(along_u * image_gradients[1]),
        _pool_to_cells(along_v * image_gradients[1]) + DAMPING,
    )
    gradient_u = _smooth_map(_pool_to_cells(along_u * error) + uu * du + uv * dv, radius)
    gradient_v = _smooth_map(_pool_to_cells(along_v * error) + uv * du + vv * dv, radius)
    uu, uv, vv = (_smooth_map(values, radius) for values in (uu, uv, vv))
    scale = pixel_size / (uu * vv - uv * uv)
    update = cv2.merge(
        [(vv * gradient_u - uv * gradient_v) * scale, (uu * gradient_v - uv * gradient_u) * scale]
    )
    return (
        offset
        - uv_noise
        + clip_values(update, -2 * pixel_size - UV_NOISE_THRESHOLD, 2 * pixel_size + UV_NOISE_THRESHOLD)
    )


def _estimate_blur(photo: np.ndarray, drawn: np.ndarray, weight: np.ndarray) -> float:
    """The Gaussian radius, in crop pixels, by which `photo` is blurrier than `drawn`.

    It compares edge energies, which do not depend on the alignment.
    """

    def compute_edge_energy(image: np.ndarray) -> float:
        magnitude = cv2.magnitude(cv2.Sobel(image, -1, 1, 0, ksize=1), cv2.Sobel(image, -1, 0, 1, ksize=1))
        return cv2.sumElems(magnitude * magnitude * weight)[0] + 1e-6

    return (
        BLUR_SCALE
        * float(
            np.clip(
                (compute_edge_energy(drawn) / compute_edge_energy(photo)) ** 2 - SHARP_ENERGY_RATIO, 0, 40
            )
        )
        ** 0.5
    )


def _extrapolate_map(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Extrapolate `values` smoothly into the cells where `known` falls from 1 to 0."""
    weight = known + 1e-4
    total, total_weight = (
        _smooth_map(_resize_square(term, MAP_SIZE // 2), 1) for term in (values * weight, weight)
    )
    smoothed = _resize_square(total / total_weight, MAP_SIZE)
    return smoothed + known * (values - smoothed)


def _remove_outlier_components(surface: Surface, correlation: np.ndarray) -> np.ndarray:
    """The visibility without the disconnected components that correlate poorly with the print."""
    count, labels = cv2.connectedComponents(surface.visible_cells.view(np.uint8))
    components = np.asarray(labels, np.int32)
    if count <= 2:
        return surface.visibility
    areas, correlation_sums = (
        np.bincount(components.ravel()),
        np.bincount(components.ravel(), correlation.ravel()),
    )
    is_outlier = correlation_sums < MIN_COMPONENT_CORRELATION * areas
    is_outlier[[0, 1 + int(areas[1:].argmax())]] = False
    return np.where(
        cv2.dilate(is_outlier[components].view(np.uint8), np.ones((3, 3))), np.float32(-6), surface.visibility
    )


def align_texture(
    surface: Surface,
    rgb: np.ndarray,
    texture: Texture,
    steps: tuple = DETECTION_PYRAMID,
    previous: Surface | None = None,
    has_edge: bool = True,
) -> tuple[Surface, np.ndarray]:
    """Refine uv, and estimate blur and confidence. `texture` is the print.

    The tracker's errors are correlated in time, so the `previous` frame's correction is a warm start.
    `has_edge` says whether the edge of `texture` is visible on the cloth. Also returns the largest crop.
    """
    max_size = steps[-1][0]
    visible = clip_values(surface.visibility / 3)
    known = clip_values(surface.visibility / 2 + 0.5)
    known, known_light = cv2.merge([known] * 2), cv2.merge([known] * 4)
    offset, light = _extrapolate_map(surface.offset, known), _extrapolate_map(surface.light, known_light)
    initial_offset = offset
    if previous and previous.correction is not None:
        offset = cv2.scaleAdd(previous.correction, WARM_START_WEIGHT, offset)
    cached_pixels = surface.pixels
    pixels = (
        cached_pixels
        if cached_pixels is not None and len(cached_pixels) == max_size
        else surface.crop.extract_pixels(rgb, max_size)
    )
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    gray *= _resize_square(1 / (255 * (cv2.cvtColor(light, cv2.COLOR_RGBA2GRAY) + 0.02)), max_size)
    sizes = {size for size, _ in steps}
    photos = {size: cv2.GaussianBlur(_resize_square(gray, size), (3, 3), 0.6) for size in sizes}

    border_grays = np.sort(_pool_to_cells(gray)[surface.cloth_cells])
    has_border, cloth_gray = (
        (True, float(border_grays[len(border_grays) // 2])) if len(border_grays) else (False, 1.0)
    )
    margin = BORDER * has_border if has_edge else -0.01
    weight = visible * clip_values((margin - surface.edge_distance) * (MAP_SIZE / SPAN))
    weights = {size: _resize_square(weight, size) for size in sizes}
    templates = {
        size: cv2.scaleAdd(
            _render_templates(texture, size)[1], cloth_gray, _render_templates(texture, size)[0]
        )
        for size in sizes
    }

    for size, radius in steps:
        template_uv = cv2.addWeighted(
            make_uv_grid(size), 1 / SPAN, _resize_square(offset, size), 1 / SPAN, MARGIN / SPAN
        )
        drawn, *image_gradients = sample_bilinear(templates[size], template_uv).transpose(2, 0, 1).copy()
        photo, correlation, texture_weight = _match_tone(photos[size], drawn, weights[size])
        if radius:
            offset = _solve_step(offset, photo - drawn, image_gradients, weights[size], radius)
        else:
            offset = solve_thin_plate_step(
                _resize_square(offset, FINE_SIZE), photo - drawn, image_gradients, weights[size]
            )
    # Textured cells have equal weight. The border has none, since any background has a few strong edges.
    texture_weight *= surface.edge_distance < -0.04
    confidence = float((correlation * texture_weight).sum() / (texture_weight.sum() + 20))
    blur = max(
        _estimate_blur(photo, drawn, weights[max_size]) * surface.crop.side * SPAN / max_size, MIN_BLUR
    )
    fine, offset = offset if len(offset) > MAP_SIZE else None, _extrapolate_map(_pool_to_cells(offset), known)
    if fine is not None:
        upsampled = _resize_square(offset, FINE_SIZE)
        fine = upsampled + _resize_square(known, FINE_SIZE) * (fine - upsampled)
    return replace(
        surface,
        offset=offset,
        fine_offset=fine,
        visibility=_remove_outlier_components(surface, correlation),
        correction=offset - initial_offset,
        best_crop=surface.next_crop,
        light=light,
        blur=blur,
        confidence=confidence,
    ), pixels


def refine_surface(
    surface: Surface,
    rgb: np.ndarray,
    texture: Texture,
    steps: tuple = DETECTION_PYRAMID,
    previous: Surface | None = None,
) -> Surface:
    """`align_texture`, and then the light, the ink's colors and the cloth's color."""
    aligned, pixels = align_texture(surface, rgb, texture, steps, previous)
    relative_blur = aligned.blur / surface.crop.side
    light, inks = correct_light(
        aligned.light, aligned.map_uv, surface.visible_cells, pixels, texture, relative_blur
    )
    return replace(
        aligned, light=light, inks=inks, cloth=accumulate_cloth_color(surface, light, pixels, previous)
    )
