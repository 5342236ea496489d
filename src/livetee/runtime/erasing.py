"""Replaces a print's ink with the shirt's own cloth. Bare cloth between the strokes keeps its pixels."""

from itertools import product

import cv2
import numpy as np

from livetee.runtime.push_pull import fill_by_push_pull

MIN_BARE_FRACTION = 0.01  # of a crop, below which the cloth's color counts as unknown
CLOTH_TOLERANCE = 0.25  # relative difference from the expected cloth, at which a pixel has half its weight
HUE_EMPHASIS = 5 * np.eye(3) - 4 / 3  # a change of hue counts five times as much, since it is not shading
LEVEL_OFFSET = 12  # added to levels before they are divided, so that black cloth has a stable ratio
ZERO_GRAIN = 128  # the uint8 value of no grain


def estimate_plain_cloth(
    pixels: np.ndarray, light: np.ndarray, bare: np.ndarray, default_color: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(S, S, 3) float32 levels: the crop `pixels` as a plain shirt would look under `light` (as in Surface).

    Also the (S, S) factor by which the cloth is brighter than `light` predicts.
    `bare` is 1 on visible cloth without ink. `default_color`, from 0 to 1, serves if there is none.
    """
    white, black = 255 * cv2.cvtColor(light, cv2.COLOR_RGBA2RGB), cv2.merge([255 * light[..., 3]] * 3)

    def apply_light(color: np.ndarray) -> np.ndarray:
        return cv2.magnitude(cv2.transform(white, np.diag(color)), black)

    is_sampled = bare[::3, ::3] > 0.5
    if is_sampled.mean() < MIN_BARE_FRACTION:
        return apply_light(default_color), np.ones_like(bare)
    colors, whites, blacks = (
        image[::3, ::3][is_sampled].astype(np.float32) for image in (pixels, white, black)
    )
    color = np.median(np.sqrt(np.maximum(colors**2 - blacks**2, 0)) / (whites + 1), axis=0)
    expected = apply_light(color) + LEVEL_OFFSET
    ratio = (pixels + np.float32(LEVEL_OFFSET)) / expected
    from_median = np.column_stack([np.eye(3), -np.median(ratio[::3, ::3][is_sampled], axis=0)])
    error = cv2.transform(ratio, HUE_EMPHASIS @ from_median / CLOTH_TOLERANCE)
    weight = bare / (1 + cv2.transform(error**2, np.ones((1, 3))) ** 2)
    filled = fill_by_push_pull(ratio, weight)
    return expected * filled - LEVEL_OFFSET, cv2.cvtColor(filled, cv2.COLOR_RGB2GRAY)


def add_grain(cloth: np.ndarray, photo: np.ndarray, is_bare: np.ndarray, radius: float) -> np.ndarray:
    """`cloth` plus the photo's detail finer than `radius` px, copied from where it `is_bare`."""
    window = (2 * round(1.5 * radius) + 1,) * 2
    is_source = cv2.erode(is_bare.view(np.uint8), np.ones(window, np.uint8)) > 0
    if not is_source.any():
        return cloth
    smooth = cv2.blur(photo, window)
    source, grain = cv2.addWeighted(photo, 1, smooth, -1, ZERO_GRAIN), np.full_like(photo, ZERO_GRAIN)
    # Seams and the edges of folds are outliers, and would repeat visibly.
    energy = cv2.boxFilter(cv2.transform(cv2.absdiff(photo, smooth), np.ones((1, 3))), cv2.CV_32F, window)
    is_source &= energy <= 1.5 * np.median(energy[is_source][::7])
    is_missing = np.ones_like(is_source)
    height, width = is_bare.shape
    for y, x in product((0.13, -0.29, 0.47, -0.07, 0.36), (0.31, -0.11, -0.43, 0.05, 0.19)):
        shift = round(y * height), round(x * width)
        is_copied = np.roll(is_source, shift, (0, 1)) & is_missing
        cv2.copyTo(np.roll(source, shift, (0, 1)), is_copied.view(np.uint8), grain)
        is_missing ^= is_copied
        if np.count_nonzero(is_missing) < 0.02 * is_missing.size:
            break
    return cv2.addWeighted(cloth, 1, grain, 1, -ZERO_GRAIN)
