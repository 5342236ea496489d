"""Corrects the tracker's light and estimates the ink and cloth colors of an aligned print."""

from functools import lru_cache

import cv2
import numpy as np

from livetee.geometry.surface import MAP_SIZE, Surface
from livetee.geometry.texture import Texture, sample_bilinear
from livetee.geometry.transforms import downsample_image, invert_matrix, solve_least_squares
from livetee.media.color import LINEAR, to_bytes, to_srgb

TINT_SIZE, TINT_RADIUS = 20, 1.7  # in cells of the coarse tint map
MIN_FLAT_CELLS = 60
FLAT_BLUR = 0.012  # as a fraction of the side; a blur this wide mixes inks even in uniform patches
MAX_INK_CHANGE = 0.35
CLOTH_MEMORY = 0.98  # decay factor per frame


def _smooth_tint(light: np.ndarray, is_visible: np.ndarray) -> np.ndarray:
    """Low-pass the light's chroma, whose high frequencies are leakage from the print's colors."""

    def to_gray(values: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(cv2.cvtColor(values, cv2.COLOR_RGBA2GRAY), cv2.COLOR_GRAY2RGBA)

    tint = downsample_image(cv2.copyTo(light, is_visible.view(np.uint8), light * 1e-4), (TINT_SIZE,) * 2)
    tint = cv2.GaussianBlur(tint, (9, 9), TINT_RADIUS)
    return cv2.resize(tint / (to_gray(tint) + 1e-9), (MAP_SIZE,) * 2) * to_gray(light)


@lru_cache(8)
def _find_flat_inks(print_texture: Texture) -> np.ndarray:
    """The print at 256 x 256, with a fourth channel that is 255 where its color is uniform."""
    ink = cv2.resize(print_texture.get_resized_copy(256, 256), (256, 256))
    flat = cv2.cvtColor(cv2.absdiff(ink, cv2.blur(ink, (7, 7))), cv2.COLOR_RGB2GRAY) < 15
    return np.dstack([ink, flat * np.uint8(255)])


def _fit_black_level(ink: np.ndarray, light: np.ndarray, photo: np.ndarray) -> float:
    """The factor, from 0 to 1, by which to scale the tracker's black level to match the photo.

    The tracker assumes a typical ink; the intercept of a line through the uniform patches measures this one.
    """
    white = LINEAR.take(to_bytes(light)[:, :3]) + 1e-4
    expected = (LINEAR.take(ink) * white).ravel()
    weight = 1 / (expected + 0.02 * white.mean())
    _, black = solve_least_squares(
        np.column_stack([expected * weight, weight]), LINEAR.take(photo.ravel()) * weight
    )
    return float(np.clip(to_srgb(black[None]).item() / (light[:, 3].mean() + 1e-6), 0, 1))


def _remove_light(photo: np.ndarray, light: np.ndarray) -> np.ndarray:
    """(n, 3) sRGB from 0 to 1, from uint8 colors and their light."""
    return np.sqrt(np.maximum((photo / np.float32(255)) ** 2 - light[:, 3:] ** 2, 0)) / (light[:, :3] + 1e-3)


def _fit_color_correction(ink: np.ndarray, light: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """The 3x4 matrix that, added to the identity, maps the print's colors to the photo's unlit colors.

    It models the printer's color shift and the tracker's global error in the light.
    """
    terms = cv2.copyMakeBorder(ink / np.float32(255), 0, 0, 0, 1, cv2.BORDER_CONSTANT, value=(1,))
    residual, change = _remove_light(photo, light) - terms[:, :3], np.zeros((4, 3))
    for tolerance in (0.2, 0.08):  # robust to highlights and undetected occluders
        weighted = terms.T / (1 + np.square(residual - terms @ change).sum(axis=1) / tolerance**2)
        change = invert_matrix(weighted @ terms + (0.3 + 1e-3 * len(ink)) * np.eye(4)) @ (weighted @ residual)
    return change.T.clip(-MAX_INK_CHANGE, MAX_INK_CHANGE) * (1, 1, 1, 255)


def correct_light(
    light: np.ndarray,
    uv: np.ndarray,
    is_visible: np.ndarray,
    pixels: np.ndarray,
    print_texture: Texture,
    blur: float,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Compute Surface.light and Surface.inks from maps of MAP_SIZE x MAP_SIZE.

    `pixels` is the crop at a multiple of MAP_SIZE. `blur` is a fraction of the print's side.
    """
    corrected, step = _smooth_tint(light, is_visible), 2 * len(pixels) // MAP_SIZE
    corrected[..., 3] = light[..., 3]
    ink = sample_bilinear(_find_flat_inks(print_texture), uv[::2, ::2])
    rows, columns = np.nonzero(is_visible[::2, ::2] & (ink[..., 3] > 230))
    if len(rows) < MIN_FLAT_CELLS:
        return corrected, None
    ink, photo = ink[rows, columns, :3], pixels[rows * step + step // 4, columns * step + step // 4]
    corrected[..., 3] *= _fit_black_level(ink, light[2 * rows, 2 * columns], photo)
    confidence = min(2 - 2 * blur / FLAT_BLUR, len(rows) / MIN_FLAT_CELLS - 1, 1)
    if confidence <= 0:
        return corrected, None
    return corrected, np.eye(3, 4) + confidence * _fit_color_correction(
        ink, corrected[2 * rows, 2 * columns], photo
    )


def accumulate_cloth_color(
    surface: Surface, light: np.ndarray, pixels: np.ndarray, previous: Surface | None
) -> np.ndarray:
    """Compute Surface.cloth as a decaying sum over this frame and the `previous` ones."""
    evidence, step = CLOTH_MEMORY * previous.cloth if previous else np.zeros(4), len(pixels) // MAP_SIZE
    rows, columns = (cells[::2] for cells in np.nonzero(surface.cloth_cells))
    if len(rows):
        unlit_colors = _remove_light(
            pixels[rows * step + step // 2, columns * step + step // 2], light[rows, columns]
        )
        evidence = (
            evidence
            + np.append(np.sort(unlit_colors, axis=0)[len(unlit_colors) // 2].clip(0, 1), [1.0])
            * len(rows) ** 2
        )
    return evidence
