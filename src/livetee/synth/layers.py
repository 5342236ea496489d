"""Composites an image and a shirt color on a scene's layers."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from livetee.geometry.crop import Crop
from livetee.geometry.surface import compute_coverage
from livetee.geometry.transforms import warp_image
from livetee.synth.scenes import Scene


def make_centering_matrix(aspect: float) -> np.ndarray:
    """3x3: cloth coordinates to the uv of a print fitted in their unit square."""
    u, v = max(1, 1 / aspect), max(1, aspect)
    return np.array([[u, 0, (1 - u) / 2], [0, v, (1 - v) / 2], [0, 0, 1]])


def mix_images(background: np.ndarray, foreground: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return cv2.blendLinear(foreground, background, alpha, 1 - alpha)


def tint_image(image: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return cv2.transform(image, np.diag(factors))


@dataclass(frozen=True)
class Layers:
    """A scene as float32, at any size. Masks are soft."""

    uv: np.ndarray
    cloth: np.ndarray
    front: np.ndarray
    prop: np.ndarray
    light: np.ndarray
    gloss: np.ndarray
    backdrop: np.ndarray

    @classmethod
    def from_scene(cls, scene: Scene) -> "Layers":
        return cls(**{name: getattr(scene, name).astype(np.float32) for name in cls.__annotations__})

    @property
    def side_length(self) -> int:
        return len(self.uv)

    def _to_dict(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in Layers.__annotations__}

    @cached_property
    def half_resolution(self) -> "Layers":
        size = (self.side_length // 2,) * 2
        return Layers(**{name: cv2.resize(layer, size) for name, layer in self._to_dict().items()})

    def fit_crop(self, to_uv: np.ndarray | None = None) -> Crop:
        """The ground-truth crop of a print positioned by `to_uv`; by default, `uv` is already the print's."""
        step = max(1, self.side_length // 24)
        uv = self.uv[::step, ::step] if to_uv is None else cv2.transform(self.uv[::step, ::step], to_uv[:2])
        distance, front = np.abs(uv - 0.5).max(axis=-1), self.front[::step, ::step] > 0.99
        is_visible = front & (distance < 0.5)
        is_visible = is_visible if is_visible.sum() > 12 else front
        return Crop.fit_to_points(uv[is_visible], np.argwhere(is_visible)[:, ::-1] * step)

    def warp_view(self, to_uv: np.ndarray, to_scene: np.ndarray, size: int) -> "Layers":
        """Resample to `size` x `size` through `to_scene`, and convert cloth coordinates to the print's uv."""
        mask_names = ("cloth", "front", "prop")  # zero outside the scene; other layers are reflected
        layers = {
            name: warp_image(
                layer,
                to_scene,
                (size, size),
                cv2.BORDER_CONSTANT if name in mask_names else cv2.BORDER_REFLECT,
            )
            for name, layer in self._to_dict().items()
        }
        if (zoom := abs(np.linalg.det(to_scene)) ** -0.5) > 1.05:  # enlarged edges stay one pixel wide
            layers |= {
                name: np.clip((layers[name] - 0.5) * np.float32(zoom) + 0.5, 0, 1) for name in mask_names
            }
        return replace(Layers(**layers), uv=cv2.transform(layers["uv"], to_uv[:2]))

    def compute_print_mask(self, extent: np.ndarray) -> np.ndarray:
        """(S, S) fraction of each pixel that the visible print covers."""
        return self.front * compute_coverage(self.uv, extent)

    def composite_print(self, ink: np.ndarray, color: np.ndarray, extent: np.ndarray) -> np.ndarray:
        """The linear photo. `ink` is the print's linear albedo at each pixel and `color` the shirt's."""
        alpha = np.minimum(self.compute_print_mask(extent) / (self.cloth + 1e-6), 1)
        return self.composite_cloth(mix_images(tint_image(self.light, color), self.light * ink, alpha))

    def composite_cloth(self, cloth: np.ndarray) -> np.ndarray:
        """The linear photo, from the cloth's diffuse light."""
        return mix_images(self.backdrop, cloth + cv2.cvtColor(self.gloss, cv2.COLOR_GRAY2RGB), self.cloth)
