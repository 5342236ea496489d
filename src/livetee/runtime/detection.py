"""Detects prints in a frame.

The locator outputs a heat map for each landmark of a grid on the print. Each heat map cell votes for its uv
position, and RANSAC fits a crop to each consistent group of votes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import cv2
import numpy as np

from livetee.geometry.crop import CORNERS, Crop
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import downsample_image, make_scaling, make_translation, transform_points
from livetee.runtime.keypoint_matching import detect_features, match_features
from livetee.runtime.monochrome import is_monochrome
from livetee.runtime.onnx_session import Network, to_chw
from livetee.utils.concurrency import map_concurrently

LANDMARKS = 6  # along each side of the print, corners included
STRIDE = 8
LOCATOR_SAMPLE_SIZE = 128  # pixels a side, in training
MIN_PRINT_SIDE, MAX_PRINT_SIDE = 30, 120  # the range that the locator is trained on, in pixels
OVERLAP = 0.04  # as a fraction of a tile, on each side
MIRRORED_VOTE_WEIGHT = 0.8  # below 1, so that a symmetric print is detected as unmirrored
MIN_VOTES = 7
MAX_FITTED_SIDE = 220  # view pixels
MIN_FOREGROUND = 0.3  # probability; a print's best cell has 0.57 or more, even if the print is mirrored
MAX_REJECTED_FITS = 4  # in one view
KEYPOINT_VIEW_SIDE = 640  # SIFT has its own pyramid, so it skips the smaller views


@dataclass(frozen=True)
class View:
    """One input of the locator: a downsampled tile of the frame."""

    side: int  # the long side, in pixels
    tiles: int = 1  # along each side of the frame
    tile: int = 0
    mirrored: bool | None = None  # None searches both orientations
    allows_keypoints: bool = True  # for monochrome frames; SIFT is several times slower than the locator
    window: tuple[slice, slice] | None = None  # the frame's rows and columns, instead of the tile's

    def compute_scale_mismatch(self, side_fraction: float) -> float:
        """The log distance from the locator's best scale, for a print side over the frame's long side."""
        return abs(np.log(side_fraction * self.side * self.tiles / np.sqrt(MIN_PRINT_SIDE * MAX_PRINT_SIDE)))

    def extract_pixels(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The view's pixels, padded to multiples of 32, and the 3x3 matrix from them to frame pixels."""
        rows, columns = self.window or (
            slice(*(round(max(edge, 0) * length / self.tiles) for edge in (k - OVERLAP, k + 1 + OVERLAP)))
            for k, length in zip(divmod(self.tile, self.tiles), rgb.shape, strict=False)
        )
        tile = rgb[rows, columns]
        width, height = (
            max(1, round(n * self.side * self.tiles / max(rgb.shape[:2]))) for n in tile.shape[1::-1]
        )
        pixels = cv2.copyMakeBorder(
            downsample_image(tile, (width, height)), 0, -height % 32, 0, -width % 32, cv2.BORDER_CONSTANT
        )
        return pixels, make_translation(columns.start, rows.start) @ make_scaling(
            tile.shape[1] / width, len(tile) / height
        )


WHOLE_VIEWS = (View(640), View(320), View(160))


def list_fine_views(rgb: np.ndarray) -> list[View]:
    """Tiled views for prints too small for WHOLE_VIEWS, down to about 80 px or 1.2% of the long side."""
    tile_counts = [
        tiles for tiles in (2, 4) if max(rgb.shape) > 1.1 * 640 * tiles and min(rgb.shape[:2]) > 64
    ]
    return [View(640, tiles, tile) for tiles in tile_counts for tile in range(tiles**2)]


def compute_landmark_weights(uv: np.ndarray) -> np.ndarray:
    """Convert (..., 2) uv to (..., LANDMARKS ** 2) bilinear weights of the nearest landmarks."""
    axis_weights = np.maximum(
        0, 1 - np.abs(uv.clip(0, 1)[..., None] * (LANDMARKS - 1) - np.arange(LANDMARKS))
    )
    return (axis_weights[..., 1, :, None] * axis_weights[..., 0, None, :]).reshape(*uv.shape[:-1], -1)


def decode_votes(heat_maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) uv and (n, 2) pixel positions from (h, w, landmarks + 1) probabilities; background is last."""
    rows, columns = np.nonzero(heat_maps[..., -1] < 0.6)
    probabilities = heat_maps[rows, columns, :-1]
    landmark_positions = np.column_stack(np.divmod(np.arange(LANDMARKS**2), LANDMARKS)[::-1])
    local_probabilities = probabilities * (
        np.abs(landmark_positions - landmark_positions[probabilities.argmax(axis=1), None]).max(axis=-1) <= 1
    )
    is_confident = local_probabilities.sum(axis=1) > 0.3
    uv = (
        local_probabilities
        @ landmark_positions
        / local_probabilities.sum(axis=1, keepdims=True)
        / (LANDMARKS - 1)
    )
    return uv[is_confident], ((np.column_stack([columns, rows]) + 0.5) * STRIDE - 0.5)[is_confident]


def fit_crops(uv: np.ndarray, xy: np.ndarray, aspect: float, max_side: float) -> Iterator[tuple[int, Crop]]:
    """Yield the inlier count and the crop of each consistent group of votes. `max_side` is in view pixels."""
    shape, rejected_count = np.array([aspect, 1]) / np.sqrt(aspect), 0
    while len(uv) >= MIN_VOTES and rejected_count < MAX_REJECTED_FITS:
        # With many prints, few pairs of votes lie on one. With few, RANSAC stops early.
        rigid, inliers = cv2.estimateAffinePartial2D(
            uv * shape, np.ascontiguousarray(xy), ransacReprojThreshold=STRIDE * 1.3, maxIters=2000
        )
        if rigid is None or inliers.sum() < MIN_VOTES:
            return
        if not 18 < np.linalg.norm(rigid[:, 0]) < max_side:
            uv, xy, rejected_count = uv[inliers.ravel() == 0], xy[inliers.ravel() == 0], rejected_count + 1
            continue
        # The rigid fit's corners regularize the affine fit when there are few votes.
        corners = 0.2 + 0.6 * CORNERS
        is_inlier = inliers.ravel() > 0
        for _ in range(2):
            crop = Crop.fit_to_points(
                np.vstack([uv[is_inlier], corners]),
                np.vstack([xy[is_inlier], transform_points(rigid, corners * shape)]),
            )
            is_inlier = np.linalg.norm(transform_points(crop.matrix, uv) - xy, axis=1) < max(
                STRIDE * 1.3, 0.2 * crop.side
            )
        yield int(is_inlier.sum()), crop
        is_inlier |= inliers.ravel() > 0
        uv, xy = uv[~is_inlier], xy[~is_inlier]


def _detect_in_view(
    locator: Network, rgb: np.ndarray, texture: Texture, view: View
) -> list[tuple[float, Crop]]:
    """Weighted vote counts, and crops in frame pixels."""
    candidates, (pixels, to_frame) = [], view.extract_pixels(rgb)
    mirror = np.array([[-1, 0, pixels.shape[1] - 1], [0, 1, 0], [0, 0, 1]])
    uses_keypoints = view.allows_keypoints and view.side == KEYPOINT_VIEW_SIDE and is_monochrome(pixels)
    features = detect_features(pixels) if uses_keypoints else None
    max_side = min(MAX_FITTED_SIDE, max(pixels.shape) if view.window else np.inf)
    for mirrored in (False, True) if view.mirrored is None else [view.mirrored]:
        (heat_maps,) = locator(to_chw(cv2.flip(pixels, 1) if mirrored else pixels))
        view_to_frame, vote_weight = (to_frame @ mirror, MIRRORED_VOTE_WEIGHT) if mirrored else (to_frame, 1)
        crops = list(fit_crops(*decode_votes(heat_maps), texture.aspect, max_side))
        if features:
            uv, xy = match_features(features, texture, mirrored)
            crops += fit_crops(uv, transform_points(mirror, xy) if mirrored else xy, texture.aspect, np.inf)
        candidates += [(count * vote_weight, Crop(view_to_frame @ crop.matrix)) for count, crop in crops]
        if not features and heat_maps[..., -1].min() > 1 - MIN_FOREGROUND:
            break  # the mirrored pass would find nothing either
    return candidates


def detect_prints(locator: Network, rgb: np.ndarray, texture: Texture, views: Sequence[View]) -> list[Crop]:
    """Candidate crops for the print `texture`, by descending vote count."""
    candidates = chain.from_iterable(map_concurrently(partial(_detect_in_view, locator, rgb, texture), views))
    return [crop for _, crop in sorted(candidates, key=lambda candidate: -candidate[0])]
