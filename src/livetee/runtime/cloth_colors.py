"""Classifies pixels as cloth by the colors of this shirt and of its surroundings."""

import cv2
import numpy as np

from livetee.geometry.surface import clip_values

BIN_COUNT, SAMPLE_COUNT = 32, 12000
LEVEL_OFFSET = 25  # added to levels before the logarithm, so that black cloth has a stable hue
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + LEVEL_OFFSET)
TO_OPPONENT = np.array([[1, 1, 1], [1.5, -1.5, 0], [0.75, 0.75, -1.5]]) / 3
LINEAR_RANGES = np.array([0.25, 0.08, 0.08])  # of each opponent axis; bins widen beyond them
BINS_PER_UNIT = 4.4
SHADE_WEIGHTS = {
    1: 1,
    0.8: 0.1,
    0.6: 0.03,
    0.4: 0.01,
    1.15: 0.03,
    1.4: 0.005,
}  # by factor: creases and highlights
CLOTH_FLOOR, OTHER_FLOOR = 1e-7, 2e-5  # densities; a color that neither class has is not cloth
MAX_EVIDENCE = 6
MIN_PANEL_FRACTION = 0.15  # of the cloth's area
GRID_SIZE, MIN_PATTERN_SPREAD = 10, 0.4  # a pattern is in more than this fraction of a grid's cloth cells
SATURATION_RANGE = 0.55, 1.8  # relative to the cloth's chroma
HUE_TOLERANCE, BRIGHTNESS_TOLERANCE = 0.2, 0.85  # in log levels


def _quantize_colors(rgb: np.ndarray, center: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 bin indices, in a log opponent space that is finest around the color `center`."""
    matrix = TO_OPPONENT / LINEAR_RANGES[:, None]
    opponent = cv2.transform(
        cv2.LUT(rgb, LOG_LEVELS), np.column_stack([matrix, -matrix @ LOG_LEVELS[center]])
    )
    indices = np.arcsinh(opponent, out=opponent) * np.float32(BINS_PER_UNIT) + np.float32(BIN_COUNT / 2)
    return clip_values(indices, 0, BIN_COUNT - 1).astype(np.uint8)


def _estimate_density(samples: np.ndarray, center: np.ndarray) -> np.ndarray:
    """A smoothed histogram of the (n, 1, 3) uint8 `samples` that sums to about 1."""
    if not len(samples):
        return np.zeros((BIN_COUNT,) * 3, np.float32)
    indices = np.ravel_multi_index(tuple(_quantize_colors(samples, center)[:, 0].T), (BIN_COUNT,) * 3)
    density: np.ndarray = np.bincount(indices, minlength=BIN_COUNT**3).astype(np.float32) / len(samples)
    for _ in range(3):  # blurs the last axis, then moves it to the front
        density = cv2.GaussianBlur(density.reshape(-1, BIN_COUNT), (5, 1), 0.7).T.copy()
    return density.reshape((BIN_COUNT,) * 3)


def _sample_pixels(rgb: np.ndarray, is_selected: np.ndarray) -> np.ndarray:
    indices = np.flatnonzero(is_selected)
    return rgb.reshape(-1, 1, 3)[indices[:: len(indices) // SAMPLE_COUNT + 1]]


def _look_up_table(table: np.ndarray, rgb: np.ndarray, center: np.ndarray) -> np.ndarray:
    strides = np.array([[BIN_COUNT**2, BIN_COUNT, 1]], np.float32)
    indices: np.ndarray = cv2.transform(_quantize_colors(rgb, center).astype(np.uint16), strides)
    return table.take(indices)


def find_unusual_colors(rgb: np.ndarray, is_cloth: np.ndarray) -> np.ndarray:
    """(H, W) bool: the colors that no shadow or highlight on the cloth's median color explains."""
    cloth = TO_OPPONENT @ LOG_LEVELS[np.median(_sample_pixels(rgb, is_cloth)[:, 0], axis=0).astype(int)]
    brightness, first, second = cv2.split(cv2.transform(cv2.LUT(rgb, LOG_LEVELS), TO_OPPONENT))
    cloth_brightness, cloth_first, cloth_second = cloth.tolist()
    projection = (first * cloth_first + second * cloth_second) / (cloth_first**2 + cloth_second**2 + 1e-6)
    saturation = clip_values(projection, *SATURATION_RANGE)
    hue_error = cv2.magnitude(first - saturation * cloth_first, second - saturation * cloth_second)
    return (hue_error > HUE_TOLERANCE) | (brightness > cloth_brightness + BRIGHTNESS_TOLERANCE)


def _exclude_local_colors(rgb: np.ndarray, is_cloth: np.ndarray) -> np.ndarray:
    """Removes unusual colors from `is_cloth` unless they form a pattern or a panel."""
    is_unusual = find_unusual_colors(rgb, is_cloth) & is_cloth
    unusual_area, cloth_area = (
        cv2.resize(mask.astype(np.float32), (GRID_SIZE, GRID_SIZE), interpolation=cv2.INTER_AREA)
        for mask in (is_unusual, is_cloth)
    )
    is_pattern = (unusual_area > 0.01).sum() > MIN_PATTERN_SPREAD * (cloth_area > 0.2).sum()
    is_panel = unusual_area.sum() > MIN_PANEL_FRACTION * cloth_area.sum()
    return is_cloth if is_pattern or is_panel else is_cloth & ~is_unusual


def compute_color_evidence(rgb: np.ndarray, is_cloth: np.ndarray, is_other: np.ndarray) -> np.ndarray:
    """(H, W) log-likelihood ratios that a pixel is cloth. The boolean masks select each class's samples."""
    cloth = _sample_pixels(rgb, _exclude_local_colors(rgb, is_cloth))
    center = np.median(cloth[:, 0], axis=0).astype(int)
    other_density = _estimate_density(_sample_pixels(rgb, is_other), center)
    # Skin and hair among the cloth's samples are much more common outside them.
    is_typical = _look_up_table(other_density < 2 * _estimate_density(cloth, center), cloth, center)[:, 0]
    cloth = cloth[is_typical] if is_typical.mean() > 0.7 else cloth
    cloth_density = sum(
        weight * _estimate_density(cv2.convertScaleAbs(cloth[::2], alpha=factor), center)
        for factor, weight in SHADE_WEIGHTS.items()
    )
    table = np.log((cloth_density + CLOTH_FLOOR) / (other_density + OTHER_FLOOR)).astype(np.float32)
    return _look_up_table(table.clip(-MAX_EVIDENCE, MAX_EVIDENCE), rgb, center)
