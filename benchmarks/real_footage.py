"""Measures the tracker's error at annotated points in real photos, with no box given.

    python benchmarks/real_footage.py DIRECTORY [--print NAME] [--workspace DIR]

DIRECTORY holds print.png, frames/ and points.npz: names[n] of files in frames/, uv[k, 2] of points on
the print, and xy[n, k, 2], where each lies in each frame. A print that is not found misses all its points.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

import livetee
from livetee.media.image_io import read_rgb


def locate_uv_points(surface: livetee.Surface, uv: np.ndarray) -> np.ndarray:
    """The visible pixel whose uv is nearest to each point, moved to a fraction of a pixel."""
    pixels = np.argwhere(surface.mask > 0.5)
    rows, columns = pixels[KDTree(surface.uv[tuple(pixels.T)]).query(uv)[1]].T
    jacobians = np.stack(np.gradient(surface.uv, axis=(1, 0)), axis=-1)[rows, columns]
    step = (np.linalg.pinv(jacobians) @ (uv - surface.uv[rows, columns])[..., None])[..., 0]
    return np.column_stack([columns, rows]) + step.clip(-1, 1)


def locate_with_livetee(tee: livetee.Tee, rgb: np.ndarray, uv: np.ndarray) -> np.ndarray:
    surfaces = tee.track(rgb)
    return locate_uv_points(surfaces[0], uv) if surfaces else np.full(uv.shape, np.inf)


class SiftSpline:
    """The classical baseline: RootSIFT matches, and a thin-plate spline refitted under a shrinking bound."""

    def __init__(self, image: np.ndarray) -> None:
        self.sift = cv2.SIFT.create(contrastThreshold=0.02, enable_precise_upscale=True)
        points, self.descriptors = self.detect_features(image)
        self.uv = (points + 0.5) / image.shape[1::-1]

    def detect_features(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, descriptors = self.sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
        return cv2.KeyPoint.convert(points), np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True))

    def __call__(self, rgb: np.ndarray, uv: np.ndarray) -> np.ndarray:
        points, descriptors = self.detect_features(rgb)
        pairs = cv2.BFMatcher().knnMatch(self.descriptors, descriptors, 2)
        matches = [
            (best.queryIdx, best.trainIdx) for best, other in pairs if best.distance < 0.8 * other.distance
        ]
        if len(matches) < 12:
            return np.full(uv.shape, np.inf)
        source, target = self.uv[np.array(matches)[:, 0]], points[np.array(matches)[:, 1]]
        size = np.linalg.norm(target - np.median(target, axis=0), axis=1).mean()
        is_inlier = cv2.findHomography(source, target, cv2.RANSAC, 0.15 * size)[1].ravel() > 0
        for bound, smoothing in zip(np.geomspace(0.3 * size, 3, 8), np.geomspace(0.1, 0.001, 8), strict=True):
            if is_inlier.sum() < 6:
                return np.full(uv.shape, np.inf)
            spline = RBFInterpolator(source[is_inlier], target[is_inlier], smoothing=smoothing)
            is_inlier = np.linalg.norm(spline(source) - target, axis=1) < bound
        return spline(uv)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--print", help="by default print.png, with no training")
    parser.add_argument("--workspace", type=Path)
    arguments = parser.parse_args()
    tee, annotations = (
        livetee.load(arguments.print or arguments.directory / "print.png", arguments.workspace),
        np.load(arguments.directory / "points.npz"),
    )

    methods = {
        "livetee": partial(locate_with_livetee, tee),
        "SIFT and spline": SiftSpline(tee.tracker.texture.pixels),
    }
    frames = [read_rgb(arguments.directory / "frames" / name) for name in annotations["names"]]
    for name, method in methods.items():
        start = time.perf_counter()
        errors = np.linalg.norm(
            [method(frame, annotations["uv"]) for frame in frames] - annotations["xy"], axis=-1
        )
        print(
            f"{name}: found in {np.isfinite(errors[:, 0]).sum()} of {len(frames)} frames",
            f"median {np.median(errors):.2f} px",
            *(f"{np.mean(errors <= limit):.1%} within {limit} px" for limit in (3, 10)),
            f"{(time.perf_counter() - start) / len(frames) * 1000:.0f} ms a frame",
            sep=", ",
        )


if __name__ == "__main__":
    main()
