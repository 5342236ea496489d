"""The input of a material's network: a surface's light and foreshortening on a coarse grid.

Directions are the design's own, and lengths and brightness are relative to it. So the input does not change
when a photo is turned, mirrored, enlarged or exposed differently.
"""

import cv2
import numpy as np

from livetee.geometry.surface import compute_coverage
from livetee.geometry.transforms import downsample_image, resize_image

CHANNELS = 13
DESIGN_CELLS, MAX_WINDOW_CELLS = 64, 160  # along the side of a square with the design's or window's area
ZERO_LEVEL, UNIT_LEVEL = 128, 32  # of the uint8 features
MIN_CONTRAST = 0.03  # so that noise in even light is not amplified
BLUR_RADII = (1.5, 7)  # cells


def _compute_gradient(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along x and y, for each cell."""
    return (
        cv2.Sobel(values, -1, 1, 0, scale=1 / 8, borderType=cv2.BORDER_REPLICATE),
        cv2.Sobel(values, -1, 0, 1, scale=1 / 8, borderType=cv2.BORDER_REPLICATE),
    )


def compute_material_features(
    uv: np.ndarray, shade: np.ndarray, visible: np.ndarray, to_design: np.ndarray, extent: np.ndarray
) -> np.ndarray:
    """(CHANNELS, h, w) uint8 over a window, from its maps. `shade` and `visible` may have any unit.

    The 3x3 `to_design` maps `uv` to that of the design, whose width and height in pixels are `extent`.
    """
    cell_side = max(np.sqrt(extent.prod()) / DESIGN_CELLS, np.sqrt(visible.size) / MAX_WINDOW_CELLS)
    width, height = (max(3, round(length / cell_side)) for length in visible.shape[::-1])
    uv, cell_extent = cv2.transform(resize_image(uv, (width, height)), to_design[:2]), extent / cell_side
    weight = resize_image(visible, (width, height)).astype(np.float32) * compute_coverage(uv, cell_extent)
    weight = weight / (weight.max() + 1e-6) + np.float32(1e-4)
    weight_sum = weight.sum()

    def compute_mean(values: np.ndarray) -> np.float32:
        return (values * weight).sum() / weight_sum

    gray = cv2.cvtColor(downsample_image(shade, (width, height)), cv2.COLOR_RGB2GRAY).astype(np.float32)
    brightness = np.log(gray.clip(0) / (compute_mean(gray.clip(0)) + 1e-6) + 0.1)
    brightness -= compute_mean(brightness)
    contrast = np.sqrt(compute_mean(brightness**2)) + MIN_CONTRAST
    normalized = brightness / contrast
    planes = [4 * brightness, normalized, np.full_like(brightness, np.log(contrast / 0.12))]

    position = cv2.GaussianBlur(cv2.transform(uv, np.diag(cell_extent)), (0, 0), 1)
    (u_x, u_y), (v_x, v_y) = map(_compute_gradient, cv2.split(position))
    u_density, v_density = np.hypot(u_x, u_y) + 1e-3, np.hypot(v_x, v_y) + 1e-3
    # Foreshortening raises the density of uv along one axis, so the lower of the two gives the scale.
    scale = compute_mean(np.minimum(u_density, v_density).clip(max=2)) + 1e-3
    planes += [4 * np.log(u_density / scale), 4 * np.log(v_density / scale)]
    planes.append(6 * (u_x * v_x + u_y * v_y) / (u_density * v_density))
    for radius in BLUR_RADII:
        sums = cv2.GaussianBlur(cv2.merge([normalized * weight, weight]), (0, 0), radius)
        x, y = _compute_gradient(blurred := sums[..., 0] / sums[..., 1])
        slopes = (x * u_x + y * u_y) / u_density, (x * v_x + y * v_y) / v_density
        planes += [2 * (normalized - blurred), *(3 * radius * slope for slope in slopes)]
    planes.append(np.full_like(brightness, 4 * compute_mean(planes[-2])))  # the side that the light is on
    return (np.stack(planes) * UNIT_LEVEL + (ZERO_LEVEL + 0.5)).clip(0, 255).astype(np.uint8)
