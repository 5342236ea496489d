"""Derives a material's relief, threads and colors from a design's colors and alpha."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from livetee.geometry.texture import Texture
from livetee.media.color import LINEAR
from livetee.model_kinds import Material
from livetee.synth.garments import PRINT_SIDE

MAP_SIDE = 1024  # pixels along the design's longer side; lengths below are in these pixels
PIXEL_METRES = PRINT_SIDE / MAP_SIDE
REGION_EDGE_CONTRAST = 160  # Canny's upper threshold: a weaker color change does not end a shape
PUFF_RADIUS, PUFF_HEIGHT, PUFF_SWELL = 30, 20, 2
SATIN_RADIUS, SATIN_HEIGHT = 16, 10
MAX_SATIN_HALF_WIDTH, BORDER_WIDTH = 34, 13  # a wider shape gets a satin border around a flat fill
THREAD_PITCH, THREAD_HEIGHT, FILL_STITCH_LENGTH = 8, 2.2, 30
FILL_ANGLE = np.radians(35)
DIRECTION_COUNT = 12
MIN_REFLECTANCE = 0.02


@dataclass(frozen=True)
class MaterialMaps:
    """Float32 maps with the design's aspect ratio."""

    color: np.ndarray  # (H, W, 3) linear RGB, continued beyond the ink
    coverage: np.ndarray  # from 0 for bare cloth to 1
    height: np.ndarray  # metres by which the cloth is displaced
    bump: np.ndarray  # metres of finer relief, which only tilts the normal
    thread_angle: np.ndarray  # radians from the u axis toward the v axis


def compute_map_size(aspect: float, side: int) -> tuple[int, int]:
    """The width and height with `side` pixels along the longer of them."""
    return max(2, round(side * min(aspect, 1))), max(2, round(side * min(1 / aspect, 1)))


def _blur_map(values: np.ndarray, radius: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), radius)


def _generate_noise(rng: np.random.Generator, shape: tuple[int, ...], radius: float) -> np.ndarray:
    noise = _blur_map(rng.standard_normal(shape, np.float32), radius)
    return noise / noise.std()


def _measure_shape_depth(rgb: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """The distance from each pixel to the outline of its shape, which is ink of about one color."""
    edges = cv2.Canny(cv2.GaussianBlur(rgb, (0, 0), 1.2), REGION_EDGE_CONTRAST / 3, REGION_EDGE_CONTRAST)
    is_inside = np.pad((coverage > 0.5 * coverage.max()) & (edges == 0), 1)
    return cv2.distanceTransform(is_inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def _round_profile(depth: np.ndarray, radius: float) -> np.ndarray:
    """A quarter circle, from 0 at the outline to 1 at `radius`. The blur removes the ridge of a stroke."""
    return _blur_map(np.sqrt(1 - (1 - np.minimum(depth / radius, 1)) ** 2), 2)


def _compute_thread_angles(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Satin stitches cross a stroke. Returns the angles, and the boolean mask of the fill inside borders."""
    size = 2 * (MAX_SATIN_HALF_WIDTH - BORDER_WIDTH) + 1
    is_core = (depth > MAX_SATIN_HALF_WIDTH).view(np.uint8)
    is_fill = cv2.dilate(is_core, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))) > 0
    down, right = np.gradient(_blur_map(depth, 1.5))
    # The doubled angle is the same on both sides of a stroke, so it can be averaged across its middle.
    angle = np.arctan2(_blur_map(2 * right * down, 6), _blur_map(right**2 - down**2, 6)) / 2
    return np.where(is_fill, np.float32(FILL_ANGLE), angle), is_fill


def _filter_along_threads(
    values: np.ndarray, angle: np.ndarray, across: float, along: float, wavelength: float
) -> np.ndarray:
    """A Gabor filter that turns with `angle`. `across` and `along` are its radii."""
    indices, result = np.round(angle / np.pi * DIRECTION_COUNT) % DIRECTION_COUNT, np.empty_like(values)
    for index in range(DIRECTION_COUNT):
        normal = (index / DIRECTION_COUNT + 0.5) * np.pi
        size = (2 * round(2 * along) + 1,) * 2
        kernel = cv2.getGaborKernel(size, across, normal, wavelength, across / along, 0, cv2.CV_32F)
        np.copyto(result, cv2.filter2D(values, -1, kernel), where=indices == index)
    return result / (result.std() + 1e-6)


def _draw_threads(angle: np.ndarray, is_fill: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The threads' profile, from 0 in the gaps to 1. Repeated filtering grows stripes out of noise."""
    stripes = rng.standard_normal(angle.shape, np.float32)
    for _ in range(3):
        stripes = _filter_along_threads(stripes, angle, THREAD_PITCH / 2, 7, THREAD_PITCH)
        stripes /= np.sqrt(2 * _blur_map(stripes**2, 3) + 1e-4)
    # A fill has straight rows, in which the needle enters at staggered intervals.
    y, x = np.indices(angle.shape, np.float32)
    row = (y * np.cos(FILL_ANGLE) - x * np.sin(FILL_ANGLE)) / THREAD_PITCH
    stitch = (x * np.cos(FILL_ANGLE) + y * np.sin(FILL_ANGLE)) / FILL_STITCH_LENGTH + 0.382 * np.floor(row)
    fill = np.abs(np.sin(np.pi * row)) * np.abs(np.sin(np.pi * stitch)) ** 0.5
    return np.where(is_fill, fill, np.sqrt((stripes.clip(-1, 1) + 1) / 2)).astype(np.float32)


def _embroider_shapes(color: np.ndarray, coverage: np.ndarray, depth: np.ndarray) -> MaterialMaps:
    rng, (angle, is_fill) = np.random.default_rng(0), _compute_thread_angles(depth)
    threads = _draw_threads(angle, is_fill, rng)
    tension = _filter_along_threads(rng.standard_normal(depth.shape, np.float32), angle, 2.5, 12, MAP_SIDE)
    border_depth = np.minimum(depth, ndimage.distance_transform_edt(~is_fill) if is_fill.any() else depth)
    height = SATIN_HEIGHT * _round_profile(border_depth.astype(np.float32), SATIN_RADIUS)
    height = np.maximum(height, 0.35 * SATIN_HEIGHT * _blur_map(is_fill.astype(np.float32), 2))
    return MaterialMaps(
        color * ((0.5 + 0.55 * threads) * (1 + 0.09 * tension)).clip(0, 1)[..., None],
        coverage * (depth / 2 + threads).clip(0, 1) ** (_blur_map(coverage, 2) < 0.9),
        height * PIXEL_METRES,
        (THREAD_HEIGHT * threads + 0.5 * tension) * PIXEL_METRES,
        angle,
    )


def derive_material_maps(design: np.ndarray, material: str) -> MaterialMaps:
    """`design` is (H, W, 4) uint8 RGBA with straight alpha. The result depends on nothing else."""
    texture, rng = Texture(design), np.random.default_rng(0)
    size = compute_map_size(texture.aspect, MAP_SIDE)
    pixels = cv2.resize(texture.get_resized_copy(*size), size)
    rgba: np.ndarray = cv2.cvtColor(
        pixels, cv2.COLOR_mRGBA2RGBA if texture.is_transparent else cv2.COLOR_RGB2RGBA
    )
    coverage = rgba[..., 3] / np.float32(255)
    nearest_ink = ndimage.distance_transform_edt(
        coverage < 0.5 * coverage.max(), return_distances=False, return_indices=True
    )
    rgb = np.ascontiguousarray(rgba[*nearest_ink, :3])
    color, zeros = np.maximum(LINEAR[rgb], MIN_REFLECTANCE), np.zeros_like(coverage)
    if material == Material.FOIL:  # pressed into the knit, and crinkled
        crinkles = np.abs(_generate_noise(rng, zeros.shape, 14))
        bump = 0.35 * _generate_noise(rng, zeros.shape, 2.5) + 1.3 * crinkles
        return MaterialMaps(color, coverage, zeros, bump * PIXEL_METRES, zeros)
    depth = _measure_shape_depth(rgb, coverage)
    if material == Material.EMBROIDERY:
        return _embroider_shapes(color, coverage, depth)
    height = PUFF_HEIGHT * _round_profile(depth, PUFF_RADIUS)
    foam = 0.1 * _generate_noise(rng, zeros.shape, 1.5) + 0.55 * _generate_noise(rng, zeros.shape, 4)
    swollen = cv2.dilate(coverage, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * PUFF_SWELL + 1,) * 2))
    return MaterialMaps(color, swollen, height * PIXEL_METRES, foam * PIXEL_METRES, zeros)
