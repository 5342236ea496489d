"""Random images: designs for the general finisher, negative examples and background clutter."""

import string

import cv2
import numpy as np

SIZE = 320


def _sample_color(rng: np.random.Generator) -> list[float]:
    gray = rng.choice([rng.uniform(0, 255), 10, 245])
    return (gray + (rng.uniform(0, 255, 3) - gray) * rng.choice([0.1, 0.6, 1])).tolist()


def _make_noise_field(rng: np.random.Generator) -> np.ndarray:
    clouds: np.ndarray = np.zeros((1, 1, 3), np.float32)
    for size in (3, 10, 40, 160):
        detail = rng.normal(0, 1, (size, size, 1)) + rng.normal(0, 0.4, (size, size, 3))
        clouds = cv2.resize(clouds, (size, size), interpolation=cv2.INTER_CUBIC)
        clouds = clouds + detail * rng.uniform(0, 70) / size**0.3
    return cv2.resize(clouds, (SIZE, SIZE))


def generate_artwork(rng: np.random.Generator) -> np.ndarray:
    """(SIZE, SIZE, 3) uint8 sRGB: anything from a plain color to dense shapes, lines and text."""
    image = np.full((SIZE, SIZE, 3), _sample_color(rng), np.uint8)
    if rng.random() < 0.12:
        tiles = rng.integers(4, 20)
        squares = np.array([_sample_color(rng) for _ in range(6)], np.uint8)[
            rng.integers(6, size=(tiles, tiles))
        ]
        image = np.asarray(cv2.resize(squares, (SIZE, SIZE), interpolation=cv2.INTER_NEAREST))
    for _ in range(rng.choice([0, 4, 15, 40, 100])):
        center, radius, color = rng.uniform(0, SIZE, 2), np.exp(rng.uniform(1.5, 4.5)), _sample_color(rng)
        points = (center + rng.normal(0, radius, (4, 2))).astype(np.int32)
        origin, thickness = (int(points[0, 0]), int(points[0, 1])), int(rng.integers(1, 5))
        match rng.integers(4):
            case 0:
                cv2.circle(image, origin, int(radius), color, -1, cv2.LINE_AA)
            case 1:
                cv2.fillPoly(image, [points], color, cv2.LINE_AA)
            case 2:
                cv2.polylines(image, [points], False, color, thickness, cv2.LINE_AA)
            case _:
                word = "".join(rng.choice(list(string.ascii_letters), 6))
                cv2.putText(image, word, origin, 2, radius / 35, color, thickness, cv2.LINE_AA)
    if rng.random() < 0.4:
        image = (image + _make_noise_field(rng)).clip(0, 255).astype(np.uint8)
    return image


def apply_elliptical_alpha(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(SIZE, SIZE, 4) RGBA that is opaque only within a random ellipse, like a logo."""
    alpha = np.zeros((SIZE, SIZE), np.uint8)
    center, axes = rng.normal(SIZE / 2, 15, 2), rng.uniform(0.3, 1.1, 2) * SIZE
    cv2.ellipse(alpha, (center.tolist(), axes.tolist(), rng.uniform(0, 180)), (255,), -1, cv2.LINE_AA)
    return np.dstack([image, alpha])
