"""Affine matrices, warping and resizing."""

import cv2
import numpy as np


def make_scaling(factor_x: float, factor_y: float) -> np.ndarray:
    """The 3x3 matrix from pixel positions to those of a resized image. Pixel centers are at integers."""
    return np.array([[factor_x, 0, (factor_x - 1) / 2], [0, factor_y, (factor_y - 1) / 2], [0, 0, 1]])


def make_translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def make_rotation(angle: float, scale_x: float, scale_y: float) -> np.ndarray:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]) @ np.diag([scale_x, scale_y, 1])


def center_transform(matrix: np.ndarray) -> np.ndarray:
    return make_translation(0.5, 0.5) @ matrix @ make_translation(-0.5, -0.5)


# NumPy's solvers start OpenBLAS threads that busy-wait and slow down ONNX Runtime. OpenCV's do not.
def invert_matrix(matrix: np.ndarray) -> np.ndarray:
    return cv2.invert(matrix.astype(float))[1]


def solve_least_squares(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    flags = cv2.DECOMP_NORMAL | cv2.DECOMP_SVD
    return cv2.solve(terms.astype(float), values.reshape(len(terms), -1).astype(float), flags=flags)[1]


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def warp_image(image: np.ndarray, to_image: np.ndarray, size: tuple[int, int], border: int) -> np.ndarray:
    """Warp to `size` (width, height). The 3x3 `to_image` maps output pixels to pixels of `image`."""
    return cv2.warpAffine(
        image, to_image[:2], size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border
    )


def resize_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize bilinearly to `size` (width, height); return `image` itself if it has that size."""
    return image if image.shape[1::-1] == size else cv2.resize(image, size)


def downsample_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Reduce to `size` (width, height) by repeated halving: faster than INTER_AREA, with little aliasing."""
    while image.shape[1] > 2.2 * size[0] and len(image) > 2.2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, len(image) // 2))
    return resize_image(image, size)
