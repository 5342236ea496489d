"""Tracks any print from its image, with the template networks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np

from livetee.geometry.crop import Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, Surface
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import center_transform, invert_matrix, make_translation, resize_image
from livetee.runtime.detection import WHOLE_VIEWS, View
from livetee.runtime.lucas_kanade import KEYFRAME_PYRAMID, VIDEO_PYRAMID
from livetee.runtime.monochrome import compute_colorfulness
from livetee.runtime.onnx_session import Network, to_chw
from livetee.runtime.template import create_templates
from livetee.runtime.template_alignment import (
    STILL_PYRAMID,
    align_surface,
    compute_roughness,
    fit_crop_to_texture,
)
from livetee.runtime.template_correlation import compute_correlation
from livetee.runtime.template_keypoints import detect_keypoint_crops, estimate_keypoint_offset
from livetee.runtime.template_search import CROP_SIZE, TemplateIndex, encode_image, search_views
from livetee.runtime.tracker import PrintTracker

MIN_DETECTION_LOGIT, MIN_TRACKING_LOGIT, MIN_SCREENING_LOGIT = 0.5, -1.0, -3.0  # of a match
ROUGHNESS_PENALTY = 4  # on that logit
MIN_DETECTION_SCORE, MIN_TRACKING_SCORE, MAX_CONFIDENCE_DROP = 0.45, 0.25, 0.06
MAX_STILL_ROUNDS, MIN_ROUND_GAIN = 5, 0.004
MAX_KEYPOINT_CONFIDENCE, MIN_KEYPOINT_SIDE = 0.92, 120  # a photo with less and more also tries SIFT
MAX_MONOCHROME_RATIO = 0.25
MAX_ENLARGEMENT = 1.8  # of a frame, for a search view
MIRROR_PENALTY, ROTATION_PENALTY = 0.03, 0.04  # on the score, so that a symmetric print is upright
MIN_FLIP_SIMILARITY = 0.5  # of a template with its flip, below which a good fit rules that flip out
FLIPS = [center_transform(np.diag([u, v, 1.0])) for u, v in ((-1, 1), (1, -1), (-1, -1))]


@dataclass(frozen=True)
class TemplateModels:
    descriptor: Network
    coarse: Network
    photo_refiner: Network
    video_refiner: Network
    detail: Network


@lru_cache(4)
def _load_models(directory: Path, mtimes_ns: frozenset[int]) -> TemplateModels:
    """`mtimes_ns` is part of the cache key, so that a change to any file reloads the networks."""
    return TemplateModels(*(Network(directory / f"{name}.onnx") for name in TemplateModels.__annotations__))


def carry_offset(surface: Surface, crop: Crop) -> np.ndarray:
    """The surface's offset as a map over `crop`."""
    (offset,) = surface.resample_maps([surface.offset], crop.to_frame(MAP_SIZE), (MAP_SIZE, MAP_SIZE))
    grid, to_previous = make_uv_grid(MAP_SIZE), invert_matrix(surface.crop.matrix) @ crop.matrix
    return offset + cv2.transform(grid, (to_previous - np.eye(3))[:2])


def _compute_pose_penalty(crop: Crop) -> float:
    angle = abs(math.atan2(*crop.matrix[:2, 1]))  # of the print's vertical axis
    return MIRROR_PENALTY * crop.is_mirrored + ROTATION_PENALTY * math.sqrt(max(angle - 0.3, 0))


class TemplateTracker(PrintTracker):
    whole_views = (*WHOLE_VIEWS, View(80))
    conclusive_confidence = 0.7
    is_search_slow, search_interval = True, 16

    def __init__(self, pixels: np.ndarray, directory: Path, name: str = "the print") -> None:
        """`pixels` is the print as RGB or RGBA uint8, and `directory` holds the networks."""
        self.templates = create_templates(pixels, name)
        self.texture = Texture(pixels)
        mtimes_ns = frozenset(path.stat().st_mtime_ns for path in directory.glob("*.onnx"))
        self.models = _load_models(directory, mtimes_ns)

    @cached_property
    def indexes(self) -> list[TemplateIndex]:
        return [TemplateIndex(self.models.descriptor, template) for template in self.templates]

    def lacks_color(self, surface: Surface) -> bool:
        """Pale footage is not monochrome: the crop must have far less color than the print."""
        if surface.pixels is None or not super().lacks_color(surface):
            return False
        square = self.templates[surface.template_index].get_square(128)
        return compute_colorfulness(surface.pixels) < MAX_MONOCHROME_RATIO * compute_colorfulness(square)

    def detect_crops(self, rgb: np.ndarray, views: Sequence[View]) -> list[Crop]:
        max_side = max(MAX_ENLARGEMENT * max(rgb.shape), self.whole_views[-1].side)
        return search_views(
            self.models.descriptor, self.indexes, rgb, [view for view in views if view.side <= max_side]
        )

    def run_refiner(
        self,
        refiner: Network,
        rgb: np.ndarray,
        crop: Crop,
        offset: np.ndarray | None,
        template_index: int,
        iteration_count: int = 1,
        bounds: np.ndarray | None = None,
    ) -> tuple[Surface, float]:
        """The surface and the logit of a match. Without an `offset`, the coarse matcher gives the first."""
        pixels, template = crop.extract_pixels(rgb, CROP_SIZE), self.templates[template_index]
        if offset is None:
            index, descriptors = self.indexes[template_index], encode_image(self.models.descriptor, pixels)
            (coarse,) = self.models.coarse(descriptors, index.crop_descriptors, index.crop_validity)
            offset = resize_image(coarse, (MAP_SIZE, MAP_SIZE))
        for _ in range(iteration_count):
            drawn = template.render_crop(offset, CROP_SIZE, bounds)
            offset, appearance, logit = refiner(to_chw(pixels, drawn), offset)
        visibility, light = appearance[..., 0].copy(), np.maximum(appearance[..., 2:], 0)
        surface = Surface(crop, (rgb.shape[1], len(rgb)), offset, visibility, light, pixels)
        surface = replace(surface, appearance=appearance, template_index=template_index)
        return surface if bounds is not None else fit_crop_to_texture(surface, template), float(logit)

    def _recenter_and_refine(
        self, refiner: Network, rgb: np.ndarray, surface: Surface, iteration_count: int
    ) -> tuple[Surface, float]:
        crop = surface.next_crop or surface.crop
        offset = carry_offset(surface, crop)
        return self.run_refiner(refiner, rgb, crop, offset, surface.template_index, iteration_count)

    def _score_surface(self, surface: Surface) -> Surface:
        template = self.templates[surface.template_index]
        return replace(surface, confidence=compute_correlation(surface, template))

    def _fit_pose(self, rgb: np.ndarray, crop: Crop, template_index: int) -> Surface | None:
        """The small refiner discards most wrong candidates, and the large one decides on the rest."""
        video_refiner = self.models.video_refiner
        surface, logit = self.run_refiner(video_refiner, rgb, crop, None, template_index, 2)
        if surface.next_crop and crop.compute_corner_distance(surface.next_crop) > 0.15:
            surface, logit = self.run_refiner(video_refiner, rgb, surface.next_crop, None, template_index, 2)
        if logit < MIN_SCREENING_LOGIT or not surface.next_crop:
            return None
        return self._verify_surface(rgb, surface)

    def _verify_surface(self, rgb: np.ndarray, surface: Surface) -> Surface | None:
        surface, logit = self._recenter_and_refine(self.models.photo_refiner, rgb, surface, 2)
        # Other lettering can be bent into the template's shape, but not smoothly.
        logit -= ROUGHNESS_PENALTY * compute_roughness(surface, self.templates[surface.template_index])
        if logit < MIN_DETECTION_LOGIT or not surface.next_crop:
            return None
        surface = self._score_surface(surface)
        if surface.confidence < MIN_DETECTION_SCORE:
            return None
        return replace(
            surface, confidence=surface.confidence - _compute_pose_penalty(surface.next_crop or surface.crop)
        )

    def fit_crop(self, rgb: np.ndarray, crop: Crop, is_video: bool = False) -> Surface | None:
        """Also tries the flipped and the upright poses, which a symmetric print fits as well."""
        fits = [self._fit_pose(rgb, crop, index) for index in range(len(self.templates))]
        if not (surface := max(filter(None, fits), key=lambda fit: fit.confidence, default=None)):
            return None
        crop = surface.next_crop or surface.crop
        upright = Crop(
            make_translation(*crop.center_point) @ np.diag([*crop.extent, 1]) @ make_translation(-0.5, -0.5)
        )
        poses, surfaces = [crop], [surface]
        similarities = self.templates[surface.template_index].flip_similarities
        min_similarity = MIN_FLIP_SIMILARITY if surface.confidence >= self.conclusive_confidence else -1
        flips = [
            flip for flip, similarity in zip(FLIPS, similarities, strict=True) if similarity > min_similarity
        ]
        for pose in (*(Crop(crop.matrix @ flip) for flip in flips), upright):
            if all(other.compute_corner_distance(pose) > 0.2 for other in poses):
                poses.append(pose)
                surfaces += filter(None, [self._fit_pose(rgb, pose, surface.template_index)])
        return max(surfaces, key=lambda fit: fit.confidence)

    def _fit_keypoints(self, rgb: np.ndarray, crop: Crop, template_index: int) -> Surface | None:
        """Starts the refiner from SIFT's matches in `crop`, and not from the coarse matcher."""
        offset = estimate_keypoint_offset(rgb, crop, self.templates[template_index])
        if offset is None:
            return None
        surface, _ = self.run_refiner(self.models.photo_refiner, rgb, crop, offset, template_index, 2)
        return self._score_surface(surface) if surface.next_crop else None

    def search_frame(self, rgb: np.ndarray) -> list[Surface]:
        """Falls back on SIFT, which finds dark, soft or steeply slanted photographs."""
        if surfaces := super().search_frame(rgb):
            return surfaces
        for crop in detect_keypoint_crops(rgb, self.templates[0]):
            surface = self._fit_keypoints(rgb, crop, 0)
            if surface and surface.next_crop and crop.compute_corner_distance(surface.next_crop) > 0.15:
                surface = self._fit_keypoints(rgb, surface.next_crop, 0)
            if surface and (surface := self._verify_surface(rgb, surface)):
                return [surface]
        return []

    def follow_surface(self, rgb: np.ndarray, previous: Surface, is_keyframe: bool = False) -> Surface | None:
        """One call of the small refiner. If the correlation drops, as after fast motion, it starts afresh."""
        refiner, index = self.models.video_refiner, previous.template_index
        steps = KEYFRAME_PYRAMID if is_keyframe else VIDEO_PYRAMID
        # Without the blur, local errors would persist and grow from frame to frame.
        start = replace(
            previous, offset=cv2.GaussianBlur(previous.offset, (0, 0), 3), best_crop=previous.next_crop
        )
        surface, logit = self._recenter_and_refine(refiner, rgb, start, 1)
        surface = self._score_surface(align_surface(surface, rgb, self.templates[index], steps))
        if logit < MIN_DETECTION_LOGIT or surface.confidence < previous.confidence - MAX_CONFIDENCE_DROP:
            retried, retried_logit = self.run_refiner(
                refiner, rgb, surface.next_crop or surface.crop, None, index, 3
            )
            retried = self._score_surface(align_surface(retried, rgb, self.templates[index], steps))
            if retried.confidence > surface.confidence:
                surface, logit = retried, retried_logit
        is_tracked = logit >= MIN_TRACKING_LOGIT and surface.confidence >= MIN_TRACKING_SCORE
        return surface if is_tracked and surface.next_crop else None

    def estimate_appearance(self, rgb: np.ndarray, surface: Surface, is_still: bool) -> Surface:
        """A surface from another tracker, with `appearance` added."""
        refiner = self.models.photo_refiner if is_still else self.models.video_refiner
        return replace(
            surface, appearance=self.run_refiner(refiner, rgb, surface.crop, surface.offset, 0)[0].appearance
        )

    def refine_for_still_image(self, rgb: np.ndarray, surface: Surface) -> Surface:
        """Runs the large refiner until the correlation stops rising, and then aligns to subpixels."""
        best = self._score_surface(surface)
        if best.confidence < MAX_KEYPOINT_CONFIDENCE and best.crop.side > MIN_KEYPOINT_SIDE:
            alternative = self._fit_keypoints(rgb, best.next_crop or best.crop, best.template_index)
            best = alternative if alternative and alternative.confidence > best.confidence else best
        for _ in range(MAX_STILL_ROUNDS):
            refined = self._score_surface(
                self._recenter_and_refine(self.models.photo_refiner, rgb, best, 3)[0]
            )
            gain = refined.confidence - best.confidence if refined.next_crop else -1
            best = refined if gain > -0.02 else best
            if gain < MIN_ROUND_GAIN:
                break
        aligned = align_surface(best, rgb, self.templates[best.template_index], STILL_PYRAMID)
        return self._score_surface(aligned) if aligned.next_crop else best
