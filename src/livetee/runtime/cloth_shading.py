"""The brightness of cloth without its color and its pattern."""

import cv2
import numpy as np

from livetee.runtime.cloth_matting import erode_mask
from livetee.runtime.push_pull import fill_by_push_pull
from livetee.runtime.stripe_removal import remove_stripes

MIN_PATTERN_CONTRAST = 0.25  # between the mean log levels of a pattern's two tones
MIN_PATTERN_SEPARATION = 0.78  # the fraction of the variance that two tones explain; 0.64 for a Gaussian
MIN_PATTERN_EDGE_LENGTH = 7  # in sides of the cloth's area; a shadow's outline is shorter


def fill_gray(gray: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """The float32 image `gray`, interpolated where the boolean `is_known` is false."""
    if is_known.all() or not is_known.any():
        return gray
    weight = is_known.astype(np.float32)
    return np.where(is_known, gray, fill_by_push_pull(cv2.merge([gray] * 2), weight)[..., 0])


def compute_brightness(rgb: np.ndarray, is_cloth: np.ndarray) -> np.ndarray:
    """(H, W) float32 levels: the projection on the cloth's color, scaled to its strongest channel."""
    color = np.array(cv2.mean(rgb, is_cloth.view(np.uint8))[:3]) + 1
    return cv2.transform(rgb.astype(np.float32), color[None] * color.max() / (color * color).sum())


def find_pattern(brightness: np.ndarray, is_cloth: np.ndarray) -> np.ndarray | None:
    """For a pattern of two tones, such as dots, a boolean mask of the lighter one; otherwise None."""
    logarithm = cv2.log(brightness + 10)
    side = np.sqrt(np.count_nonzero(is_cloth))
    weight = is_cloth.astype(np.float32) + 1e-6
    kernel = (int(side / 4) + 1,) * 2
    detail = logarithm - cv2.blur(logarithm * weight, kernel) / cv2.blur(weight, kernel)
    samples = detail[is_cloth][::3]
    if len(samples) < 100 or samples.std() < MIN_PATTERN_CONTRAST / 4:
        return None
    levels = cv2.convertScaleAbs(samples[None].clip(-2, 2), alpha=63, beta=128)
    threshold = (cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] + 0.5 - 128) / 63
    light_fraction = (samples > threshold).mean()
    if not 0.05 < light_fraction < 0.95:
        return None
    contrast = samples[samples > threshold].mean() - samples[samples <= threshold].mean()
    separation = light_fraction * (1 - light_fraction) * contrast**2 / samples.var()
    is_light = detail > threshold
    edge_length = np.count_nonzero(is_light & is_cloth & ~erode_mask(is_light, 1)) / side
    is_patterned = (
        contrast > MIN_PATTERN_CONTRAST
        and separation > MIN_PATTERN_SEPARATION
        and edge_length > MIN_PATTERN_EDGE_LENGTH
    )
    return is_light & is_cloth if is_patterned else None


def estimate_plain_brightness(rgb: np.ndarray, is_cloth: np.ndarray) -> np.ndarray:
    """(H, W) float32 levels of the cloth, continued behind occluders and across a pattern's darker tone."""
    if (unstriped := remove_stripes(rgb, is_cloth)) is not None:
        return fill_gray(unstriped, is_cloth)
    brightness = compute_brightness(rgb, is_cloth)
    if (is_light := find_pattern(brightness, is_cloth)) is None:
        return fill_gray(brightness, is_cloth)
    # The pixels at a motif's edges mix both tones.
    is_pure = is_light & (brightness > 0.94 * cv2.dilate(brightness, np.ones((5, 5), np.uint8)))
    return cv2.GaussianBlur(fill_gray(brightness, is_pure), (0, 0), np.sqrt(is_cloth.size) / 90)


def limit_grain(brightness: np.ndarray, is_cloth: np.ndarray, radius: float, limit: float) -> np.ndarray:
    """Attenuates detail below `radius` pixels until its 30th percentile is `limit` of the brightness.

    Heather and washes vary everywhere, and so raise that percentile. Creases are too sparse to do so.
    """
    smooth = cv2.blur(cv2.blur(brightness, (2 * round(radius) + 1,) * 2), (2 * round(radius) + 1,) * 2)
    detail = brightness - smooth
    is_sample = is_cloth[::3, ::3]
    amplitudes = (np.abs(detail[::3, ::3]) / (smooth[::3, ::3] + 10))[is_sample]
    amplitude = float(np.percentile(amplitudes, 30)) if len(amplitudes) else 0
    return smooth + detail * (limit / max(amplitude, limit))
