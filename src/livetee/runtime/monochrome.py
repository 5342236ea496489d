"""Black-and-white and toned frames.

The networks expect the print's colors. So these are restored where the frame matches the print, the design is
drawn on that, and the result is converted back to the frame's tones.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from livetee.geometry.crop import CORNERS
from livetee.geometry.surface import Surface, compute_coverage
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import make_translation, transform_points
from livetee.runtime.compositing import to_uint8

MAX_COLOR_RESIDUAL = 0.13  # as a fraction of the range of brightness
SIMILARITY_RADIUS = 0.02  # in uv
MIN_SIMILARITY, FULL_SIMILARITY = 0.2, 0.5
NOISE_VARIANCE = 3e-4


def _compute_hue_residuals(rgb: np.ndarray) -> tuple[np.ndarray, float]:
    """(3, n) levels of tint that brightness does not explain, and the range of brightness."""
    channels = rgb[::4, ::4, :3].reshape(-1, 3).T.astype(np.int16)
    brightness = channels.sum(axis=0) // 3
    counts = np.maximum(np.bincount(bins := brightness // 4), 1)
    residuals = [tint - (np.bincount(bins, tint) / counts)[bins] for tint in channels - brightness]
    return np.array(residuals), float(np.ptp(brightness))


def is_monochrome(rgb: np.ndarray) -> bool:
    """Whether hue is a function of brightness in (H, W, 3) uint8 `rgb`, as in grayscale and sepia."""
    residuals, brightness_range = _compute_hue_residuals(rgb)
    return bool(np.abs(residuals).max() < MAX_COLOR_RESIDUAL * brightness_range)


def compute_colorfulness(rgb: np.ndarray) -> float:
    """The deviation of hue at equal brightness, as a fraction of the range of brightness."""
    residuals, brightness_range = _compute_hue_residuals(rgb)
    return float(residuals.std()) / (brightness_range + 1)


def _compute_similarity(
    photo: np.ndarray, drawn: np.ndarray, weight: np.ndarray, radius: float
) -> np.ndarray:
    """SSIM's contrast and structure term of (H, W) float32 images, in weighted windows of `radius` px."""
    step = max(1, int(radius / 2))
    size = -(-photo.shape[1] // step), -(-len(photo) // step)

    def blur_weighted(image: np.ndarray | float) -> np.ndarray:
        return cv2.GaussianBlur(
            cv2.resize(image * weight, size, interpolation=cv2.INTER_AREA), (0, 0), radius / step
        )

    total = blur_weighted(1) + 1e-6
    mean, drawn_mean, squares, product = (
        blur_weighted(image) / total for image in (photo, drawn, photo * photo + drawn * drawn, photo * drawn)
    )
    covariance, variances = product - mean * drawn_mean, squares - mean**2 - drawn_mean**2
    return (2 * covariance + NOISE_VARIANCE) / (variances + NOISE_VARIANCE)


def colorize_print(rgb: np.ndarray, surface: Surface, print_texture: Texture) -> np.ndarray:
    """A copy of the frame with the print's chroma restored and the rest of its crop neutral gray."""
    left, top, width, height = cv2.boundingRect(
        transform_points(surface.crop.to_frame(1), CORNERS - 0.5).astype(np.float32)
    )
    rows, columns = slice(max(top, 0), top + height), slice(max(left, 0), left + width)
    gray = cv2.cvtColor(rgb[rows, columns], cv2.COLOR_RGB2GRAY) / np.float32(255)
    uv, _ = surface.resample_uv_and_mask(make_translation(columns.start, rows.start), gray.shape[::-1])
    ink, coverage = (
        print_texture.sample_colors(uv, surface.crop.extent) / np.float32(255),
        compute_coverage(uv, surface.crop.extent),
    )
    ink_gray, radius = cv2.cvtColor(ink, cv2.COLOR_RGB2GRAY), max(SIMILARITY_RADIUS * surface.crop.side, 1.5)
    # The light is the ratio of local means.
    window_size = (2 * round(4 * radius) + 1,) * 2
    light = cv2.blur(gray * coverage, window_size) / (cv2.blur(ink_gray * coverage, window_size) + 1e-4)
    similarity = _compute_similarity(gray, ink_gray * light, coverage**4, radius)
    weight = (cv2.resize(similarity, gray.shape[::-1]) - MIN_SIMILARITY) / (FULL_SIMILARITY - MIN_SIMILARITY)
    chroma = (ink - ink_gray[..., None]) * (weight.clip(0, 1) * coverage * light)[..., None]
    frame = rgb.copy()
    frame[rows, columns] = to_uint8(np.maximum(gray[..., None] + chroma, 0), 255)
    return frame


def convert_to_tones(rgb: np.ndarray, original: np.ndarray) -> np.ndarray:
    """`rgb` in the hues that the monochrome image `original` has at each brightness. Both are uint8."""
    gray, drawn_gray = (
        np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8) for image in (original, rgb)
    )
    counts = np.bincount(gray.ravel(), minlength=256)
    present = np.flatnonzero(counts)
    tints = [
        np.bincount(gray.ravel(), channel)[present] / counts[present] - present
        for channel in original.reshape(-1, 3).T
    ]
    tones = np.column_stack([np.arange(256) + np.interp(np.arange(256), present, tint) for tint in tints])
    return tones.round().clip(0, 255).astype(np.uint8)[drawn_gray]


@contextmanager
def draw_in_color(frame: np.ndarray, surface: Surface) -> Iterator[None]:
    """Give `frame` the surface's colorized pixels within the block, then tone-map the changed pixels back."""
    if surface.colorized is None:
        yield
        return
    window = frame[surface.window]
    original, colorized = window.copy(), surface.colorized
    window[:] = colorized
    yield
    window[:] = np.where(
        (window != colorized).any(2, keepdims=True), convert_to_tones(window, original), original
    )
