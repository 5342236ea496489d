"""Corrects the template networks' light, so that white ink looks white."""

import math

import cv2
import numpy as np

from livetee.geometry.surface import clip_values
from livetee.geometry.transforms import downsample_image, invert_matrix, resize_image
from livetee.runtime.push_pull import fill_by_push_pull

SIZE = 80  # cells a side
MAX_GAIN, MAX_EXPOSURE_GAIN, MAX_RELATIVE_ERROR = 1.7, 1.35, 0.7
FLAT_CONTRAST, SHADING_DAMPING = 0.12, 0.25
MAX_BLACK_GAIN, TINT_PRIOR = 1.2, 15  # the latter in cells of white ink
LEVEL_OFFSET = 0.03  # added to levels from 0 to 1 before they are divided


def _fit_ink_response(
    ink: np.ndarray, observed: np.ndarray, shade: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The unlit gray level of each cell of `ink`: the linear function of its color that fits best."""
    terms = (ink * shade[..., None])[::2, ::2].reshape(-1, 3)
    weighted = terms.T * weight[::2, ::2].ravel()
    normal = weighted @ terms
    damping = 0.003 * np.trace(normal) + 1e-6
    response = invert_matrix(normal + damping * np.eye(3)) @ (
        weighted @ observed[::2, ::2].ravel() + damping / 3
    )
    return np.maximum(cv2.transform(ink, response[None]), 0)


def _fit_black_gain(photo: np.ndarray, lit_ink: np.ndarray, black: np.ndarray, weight: np.ndarray) -> float:
    """The factor on the `black` level: the intercept of the photo over the lit ink, in linear light."""
    observed, diffuse, sheen, weight = (
        values[::2, ::2].ravel()
        for values in np.broadcast_arrays(photo**2, lit_ink**2, black**2, weight[..., None])
    )
    terms = np.column_stack([diffuse, sheen])
    weighted = terms.T * weight / (observed + 0.003) ** 1.5
    _, gain = invert_matrix(weighted @ terms + 1e-6 * np.eye(2)) @ (weighted @ observed)
    return math.sqrt(np.clip(gain, 0, MAX_BLACK_GAIN**2))


def _fit_tint(diffuse: np.ndarray, ink: np.ndarray, white: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(3,) factors on the light. Only pale ink counts, since a colored one's hue varies between printers."""
    weight = weight * (cv2.min(cv2.min(*cv2.split(ink)[:2]), ink[..., 2].copy()) ** 4)
    observed, expected = (weight.ravel() @ rgb.reshape(-1, 3) for rgb in (diffuse, ink * white))
    evidence = float(weight.sum()) / (float(weight.sum()) + TINT_PRIOR)
    ratio = (observed + 1e-3) / (expected + 1e-3)
    return (ratio / ratio.mean()).clip(0.85, 1.15) ** evidence


def estimate_fidelity(pixels: np.ndarray, drawn: np.ndarray, visible: np.ndarray, side: float) -> float:
    """From 0 to 1: whether the template matches the crop closely enough for their ratio to be the light.

    It does not if either is a small or compressed photo. `side` is the print's, in frame pixels.
    """
    observed, predicted = (
        cv2.log(downsample_image(np.ascontiguousarray(rgb[..., 1]), (SIZE, SIZE)) + np.float32(25))
        for rgb in (pixels, drawn)
    )
    is_compared = (downsample_image(visible, (SIZE, SIZE)) > 0.9) & (
        downsample_image(drawn, (SIZE, SIZE))[..., 3] > 250
    )
    error, contrast = (
        (image - cv2.blur(image, (5, 5)))[is_compared] for image in (observed - predicted, predicted)
    )
    relative_error = (np.abs(error).sum() + 1) / (np.abs(contrast).sum() + 0.03 * len(error) + 1)
    return float(np.clip(side / 80 - 1.25, 0, 1) * np.clip((MAX_RELATIVE_ERROR - relative_error) / 0.2, 0, 1))


def calibrate_light(
    light: np.ndarray, pixels: np.ndarray, drawn: np.ndarray, visible: np.ndarray, fidelity: float
) -> np.ndarray:
    """(S, S, 4) `light` as in Surface, for the crop `pixels` and the RGBA template `drawn` through its uv.

    Bright, flat parts of the print show the light best, so it is fitted to them. `visible` runs from 0 to 1.
    At a `fidelity` of 0 only its overall level is fitted, and at 1 its local level too.
    """
    size, average = (SIZE, SIZE), np.full((1, 3), 1 / 3)
    coarse, photo, template, visible = (
        downsample_image(image, size) for image in (light, pixels, drawn, visible)
    )
    white, ink = (
        cv2.cvtColor(coarse, cv2.COLOR_RGBA2RGB) + 1e-3,
        cv2.cvtColor(template, cv2.COLOR_RGBA2RGB) / np.float32(255),
    )
    photo, black = photo / np.float32(255), coarse[..., 3:]
    shade, ink_gray = cv2.transform(white, average), cv2.transform(ink, average)
    edges = cv2.morphologyEx(ink_gray, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / (ink_gray + 0.1)
    flatness = (
        visible * cv2.erode(template[..., 3] // 251, np.ones((3, 3), np.uint8)) / (1 + (edges / 0.5) ** 2)
    )
    black_gain, weight = _fit_black_gain(photo, ink * white, black, flatness), flatness * ink_gray**2
    diffuse = cv2.sqrt(np.maximum(photo**2 - (black_gain * black) ** 2, 0))
    observed = cv2.transform(diffuse, average)
    anchor = weight * ink_gray**2
    anchor = anchor / (cv2.GaussianBlur(anchor, (0, 0), 2).max() + 1e-9) + 1e-5
    gain = ((observed * anchor).sum() + 0.1) / ((ink_gray * shade * anchor).sum() + 0.1)
    gain = float(np.clip(gain, 1 / MAX_GAIN, MAX_GAIN))

    expected = _fit_ink_response(ink, observed / gain, shade, weight) * shade
    ratio = ((observed / gain + LEVEL_OFFSET) / (expected + LEVEL_OFFSET)).clip(0.3, 2.5)
    correction = 1 + fidelity * (
        fill_by_push_pull(cv2.merge([ratio] * 2), weight + 1e-5, saturation=12)[..., 0] - 1
    )
    # Away from bright ink, the network's light tends to its mean over the training data.
    broad = cv2.GaussianBlur(shade * correction, (0, 0), 5)
    continued = fill_by_push_pull(cv2.merge([broad] * 2), anchor, saturation=1)[..., 0]
    is_free = 1 - np.minimum(cv2.GaussianBlur(weight, (0, 0), 4) / 0.05, 1) * fidelity
    level = correction * (1 + is_free * np.maximum(cv2.GaussianBlur(continued / broad, (0, 0), 4) - 1, 0))
    # The light's hue changes slowly; what changes quickly is a ghost of the inks.
    hue = fill_by_push_pull(white / shade[..., None], weight + 1e-5, saturation=0.02 + 0.15 * fidelity)
    hue = 1 + (0.5 + 0.5 * fidelity) * (hue - 1)
    hue *= _fit_tint(diffuse, ink, hue * shade[..., None], flatness) ** fidelity
    factor = resize_image(hue * (gain * level)[..., None], light.shape[:2])
    fine_shade = cv2.transform(cv2.cvtColor(light, cv2.COLOR_RGBA2RGB), np.full((3, 3), 1 / 3))
    return cv2.merge([factor * fine_shade, black_gain * light[..., 3]])


def estimate_fine_shading(pixels: np.ndarray, expected: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """(S, S) factors on the light: creases that the crop `pixels` shows, and the levels `expected` lack."""
    observed, predicted = (
        cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY) + 8 for rgb in (pixels, expected)
    )
    edges = cv2.morphologyEx(predicted, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) / predicted
    weight = visible * clip_values(predicted / 120) ** 2 / (1 + (edges / FLAT_CONTRAST) ** 2)
    change = clip_values(observed / predicted - 1, -0.4, 0.25)
    total, total_weight = (
        cv2.GaussianBlur(values, (0, 0), len(pixels) / 250) for values in (weight * change, weight)
    )
    return 1 + total / (total_weight + SHADING_DAMPING)


def compute_exposure_gain(rgb: np.ndarray, light: np.ndarray, template: np.ndarray) -> float:
    """A factor of 1 or more that brings white close to the frame's highlights, if the print has no white."""
    uncertainty = np.clip(3 - 4 * np.quantile(template[::4, ::4, :3].min(axis=2), 0.97) / 255, 0, 1)
    step, margin = max(1, max(rgb.shape) // 60), len(light) // 4
    highlight = np.quantile(rgb[::step, ::step].min(axis=2), 0.98) / 255
    white = np.quantile(light[margin:-margin:4, margin:-margin:4, 1], 0.8)
    return float(np.clip(0.92 * highlight / (white + 1e-3), 1, MAX_EXPOSURE_GAIN) ** uncertainty)
