"""A design in foil, embroidery or puff: texture layers, which a network mixes by the pose and the light.

The mix is an ink color like any design's, so every way of drawing a flat design also draws a material.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import resize_image
from livetee.media.designs import WHOLE_IMAGE, Window, find_visible_window
from livetee.model_kinds import Material
from livetee.runtime.material_features import compute_material_features
from livetee.runtime.onnx_session import Network

FORMAT = 1
# A model's files. The first alone is a material without training: its name and its better baseline.
BASELINE_FILE, LAYERS_FILE, NETWORK_FILE = "material.npz", "layers.npz", "material.onnx"


def write_baseline(directory: Path, material: str, baseline: str, pixels: np.ndarray) -> None:
    np.savez_compressed(
        directory / BASELINE_FILE, format=FORMAT, material=material, baseline=baseline, pixels=pixels
    )


def _read_array(path: Path, name: str) -> np.ndarray:
    with np.load(path) as arrays:
        if arrays["format"] != FORMAT:
            raise LiveteeError(f"{path} was written by a newer livetee; upgrade to read it")
        return arrays[name]


def read_material_name(directory: Path) -> str:
    """Of a design's exported files."""
    path = directory / BASELINE_FILE
    return _read_array(path, "material").item() if path.is_file() else Material.FLAT


def read_baseline_name(directory: Path) -> str:
    return _read_array(directory / BASELINE_FILE, "baseline").item()


@dataclass(frozen=True, eq=False)
class MaterialImage:
    layers: list[np.ndarray]  # uint8 RGBA of one size, with straight alpha
    network: Network | None  # gives the opacity of each layer but the first; None for a single layer

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        if not (directory / NETWORK_FILE).is_file():
            return cls([_read_array(directory / BASELINE_FILE, "pixels")], None)
        return cls(list(_read_array(directory / LAYERS_FILE, "layers")), Network(directory / NETWORK_FILE, 1))


Artwork = np.ndarray | MaterialImage


def list_layers(artwork: Artwork) -> list[np.ndarray]:
    return artwork.layers if isinstance(artwork, MaterialImage) else [artwork]


def map_layers(artwork: Artwork, transform: Callable[[np.ndarray], np.ndarray]) -> Artwork:
    if isinstance(artwork, MaterialImage):
        return replace(artwork, layers=list(map(transform, artwork.layers)))
    return transform(artwork)


def trim_artwork(artwork: Artwork, trim: bool) -> Artwork:
    """With `trim`, crops the transparent margins."""
    window: Window = find_visible_window(list_layers(artwork)[0]) if trim else WHOLE_IMAGE
    return map_layers(artwork, lambda pixels: pixels[window])


class MaterialTexture(Texture):
    """As a plain Texture, it is its first layer."""

    def __init__(self, layers: list[np.ndarray], network: Network, aspect: float | None) -> None:
        super().__init__(layers[0], aspect)
        self.upper_layers, self.network = [Texture(layer, aspect) for layer in layers[1:]], network


def create_texture(artwork: Artwork, aspect: float | None = None) -> Texture:
    if isinstance(artwork, MaterialImage) and artwork.network:
        return MaterialTexture(artwork.layers, artwork.network, aspect)
    return Texture(list_layers(artwork)[0], aspect)


@dataclass(frozen=True)
class LitTexture:
    """A MaterialTexture in one window. It is sampled like a Texture, with a uv map of that whole window."""

    layers: list[Texture]
    opacities: np.ndarray  # (layers - 1, h, w) float32

    def _mix_layers(self, images: Iterable[np.ndarray]) -> np.ndarray:
        mixed, *upper_images = images
        for image, coarse_opacity in zip(upper_images, self.opacities, strict=True):
            opacity = resize_image(coarse_opacity, (image.shape[1], len(image)))
            mixed = cv2.blendLinear(image, mixed, opacity, 1 - opacity)
        return mixed

    def sample_colors(
        self,
        uv: np.ndarray,
        extent: np.ndarray,
        cloth_color: np.ndarray | None = None,
        ink_transform: np.ndarray | None = None,
    ) -> np.ndarray:
        return self._mix_layers(
            layer.sample_colors(uv, extent, cloth_color, ink_transform) for layer in self.layers
        )

    def sample_clipped(self, uv: np.ndarray, to_texture: np.ndarray, extent: np.ndarray) -> np.ndarray:
        return self._mix_layers(layer.sample_clipped(uv, to_texture, extent) for layer in self.layers)


def relight_texture(
    texture: Texture,
    uv: np.ndarray,
    shade: np.ndarray,
    visible: np.ndarray,
    to_design: np.ndarray,
    extent: np.ndarray,
) -> Texture | LitTexture:
    """A flat design's texture is returned as is. The parameters are those of `compute_material_features`."""
    if not isinstance(texture, MaterialTexture):
        return texture
    (opacities,) = texture.network(compute_material_features(uv, shade, visible, to_design, extent))
    return LitTexture([texture, *texture.upper_layers], opacities)
