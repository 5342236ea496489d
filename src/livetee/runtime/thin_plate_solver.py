"""Solves for uv globally, with a prior that is smooth on flat cloth and allows bending at folds."""

import cv2
import numpy as np

from livetee.geometry.crop import SPAN
from livetee.geometry.surface import MAP_SIZE, clip_values
from livetee.geometry.transforms import downsample_image

FINE_SIZE = 2 * MAP_SIZE
STIFFNESS = 0.2
FOLD_THRESHOLD = 0.05  # the second difference, in cells, beyond which bending costs little more
DAMPING = 1e-4
ITERATIONS = 24
BENDING_KERNELS = [
    np.array(kernel, np.float32)
    for kernel in ([[1, -2, 1]], [[1], [-2], [1]], np.outer([1, 0, -1], [1, 0, -1]) / 8**0.5)
]


def _apply_second_difference(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(values, -1, kernel, borderType=cv2.BORDER_REPLICATE)


def _compute_dot_product(first: np.ndarray, second: np.ndarray) -> float:
    """Never 0. np.vdot would start OpenBLAS's threads."""
    return float(np.einsum("i,i", first.ravel(), second.ravel())) + 1e-20


def solve_thin_plate_step(
    offset: np.ndarray, error: np.ndarray, image_gradients: list, weight: np.ndarray
) -> np.ndarray:
    """One Gauss-Newton step on a FINE_SIZE map, by conjugate gradients, with a robust thin-plate prior.

    `error` is the photo minus the rendered print; `image_gradients` are the print's, along u and v.
    """
    cell_size, size = SPAN / FINE_SIZE, (FINE_SIZE, FINE_SIZE)
    u, v = (gradient * (len(error) / FINE_SIZE) for gradient in image_gradients)
    weight = weight / (1 + 10 * error * error)
    uu, vv, uv, gradient_u, gradient_v = (
        downsample_image(weight * a * b, size) for a, b in ((u, u), (v, v), (u, v), (u, error), (v, error))
    )
    diagonal, off_diagonal, current = cv2.merge([uu, vv]) + DAMPING, cv2.merge([uv, uv]), offset / cell_size
    bending = cv2.transform(
        np.sum([_apply_second_difference(current, kernel) ** 2 for kernel in BENDING_KERNELS], axis=0),
        np.ones((2, 2)),
    )
    stiffness = STIFFNESS / (1 + cv2.GaussianBlur(bending, (3, 3), 0.7) / FOLD_THRESHOLD**2)

    def apply_bending_operator(values: np.ndarray) -> np.ndarray:
        horizontal, vertical, mixed = (
            _apply_second_difference(stiffness * _apply_second_difference(values, kernel), kernel)
            for kernel in BENDING_KERNELS
        )
        horizontal += vertical
        horizontal += mixed
        return horizontal

    preconditioner, update = 1 / (diagonal + 12 * stiffness), np.zeros_like(current)
    residual = cv2.merge([gradient_u, gradient_v]) - apply_bending_operator(current)
    direction, previous_norm = np.zeros_like(current), 1.0
    for _ in range(ITERATIONS):
        preconditioned = preconditioner * residual
        residual_norm = _compute_dot_product(residual, preconditioned)
        cv2.scaleAdd(direction, residual_norm / previous_norm, preconditioned, direction)
        product, previous_norm = apply_bending_operator(direction), residual_norm
        cv2.accumulateProduct(diagonal, direction, product)
        cv2.accumulateProduct(off_diagonal, cv2.merge(cv2.split(direction)[::-1]), product)
        step_size = residual_norm / _compute_dot_product(direction, product)
        cv2.scaleAdd(direction, step_size, update, update)
        cv2.scaleAdd(product, -step_size, residual, residual)
    return offset + clip_values(update, -1.5, 1.5) * cell_size
