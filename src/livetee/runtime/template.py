"""An image of a print, prepared for the template networks."""

from functools import cached_property

import cv2
import numpy as np

from livetee.errors import LiveteeError
from livetee.geometry.crop import SPAN, make_uv_grid
from livetee.geometry.surface import compute_coverage
from livetee.geometry.texture import Texture, sample_bilinear
from livetee.geometry.transforms import resize_image
from livetee.runtime.color_distance import compute_color_distance

ANALYSIS_SIZE = 128  # pixels a side
MIN_IMAGE_SIDE, MAX_ASPECT = 16, 12
MIN_EDGE_STRENGTH = 12  # gray levels over two pixels
MIN_INK_DIFFERENCE = 16  # levels from the cloth
MIN_TEXTURE_FRACTION = 0.01  # of the pixels: those on edges
MIN_ISOTROPY = 0.03  # the weaker direction's edge energy over the stronger one's
MIN_GRAPHIC_SIDE = 0.2  # in uv
MIN_ERASE_MARGIN, MAX_ERASE_MARGIN = 0.04, 0.12  # in uv
CLOTH_GUESSES = (235, 25)  # gray levels of a light and a dark shirt


def _get_border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


class Template:
    """A print on one background. `rgba` is (H, W, 4) uint8: where alpha is 0, the color is a guess."""

    def __init__(self, rgba: np.ndarray) -> None:
        self.texture = Texture(np.ascontiguousarray(rgba[..., :3]))
        self._alpha = Texture(cv2.cvtColor(rgba[..., 3], cv2.COLOR_GRAY2RGB))
        self._squares: dict[int, np.ndarray] = {}

    def get_square(self, size: int) -> np.ndarray:
        """(size, size, 4) uint8."""
        if size not in self._squares:
            rgb, alpha = (
                resize_image(part.get_resized_copy(size, size), (size, size))
                for part in (self.texture, self._alpha)
            )
            self._squares[size] = np.dstack([rgb, alpha[..., 0]])
        return self._squares[size]

    def render_crop(self, offset: np.ndarray, size: int, bounds: np.ndarray | None = None) -> np.ndarray:
        """(size, size, 4) uint8: the print drawn through a crop's `offset`, with alpha 0 outside it.

        `bounds` is the 3x3 matrix from the crop's uv to the print's, if the crop covers more cloth.
        """
        uv, zoom = make_uv_grid(size) + resize_image(offset, (size, size)), 1.0
        if bounds is not None:
            uv, zoom = cv2.transform(uv, bounds[:2]), bounds[0, 0]
        rendered = sample_bilinear(self.get_square(max(8, round(0.8 * size / zoom))), uv)
        coverage = compute_coverage(uv, np.full(2, size / SPAN / zoom))
        rendered[..., 3] = cv2.multiply(rendered[..., 3], coverage, dtype=cv2.CV_8U)
        if bounds is not None:
            rendered[coverage == 0, :3] = self.border_color
        return rendered

    @cached_property
    def square_texture(self) -> Texture:
        """The print as it appears in a perfect crop."""
        return Texture(self.get_square(256)[..., :3].copy())

    @cached_property
    def border_color(self) -> np.ndarray:
        return np.median(_get_border(self.get_square(ANALYSIS_SIZE)[..., :3]), axis=0)

    @cached_property
    def edge_gradients(self) -> np.ndarray:
        """(128, 128, 2) slopes of the strongest color channel; 0 below MIN_EDGE_STRENGTH."""
        rgb = cv2.GaussianBlur(self.get_square(ANALYSIS_SIZE)[..., :3].astype(np.float32), (0, 0), 0.7)
        slopes = 2 * np.stack(np.gradient(rgb, axis=(1, 0)), axis=-1)
        strength = np.linalg.norm(slopes, axis=-1, keepdims=True)
        slopes *= strength >= MIN_EDGE_STRENGTH
        return np.take_along_axis(slopes, strength.argmax(axis=2, keepdims=True), axis=2)[:, :, 0]

    @cached_property
    def texture_fraction(self) -> float:
        return float(self.edge_gradients.any(axis=2).mean())

    @cached_property
    def texture_density(self) -> np.ndarray:
        """(128, 128) float32: 1 near edges, and 0 in flat areas."""
        strength = np.minimum(np.linalg.norm(self.edge_gradients, axis=2) / (3 * MIN_EDGE_STRENGTH), 1)
        if not self.has_plain_border:  # the print's own edge is visible on the cloth
            strength[[0, 1, -2, -1]] = strength[:, [0, 1, -2, -1]] = 1
        return np.minimum(4 * cv2.GaussianBlur(strength, (0, 0), 1.5), 1)

    @cached_property
    def has_plain_border(self) -> bool:
        """Whether most of the image's border has one color, as the cloth around ink has."""
        border = _get_border(self.get_square(ANALYSIS_SIZE)[..., :3])
        return bool((np.abs(border - self.border_color).max(axis=1) < 25).mean() > 0.65)

    @cached_property
    def ink_distance(self) -> np.ndarray:
        """(256, 256) float32: the distance in uv to the nearest ink. Shaded cloth does not count as ink."""
        rgb = self.get_square(2 * ANALYSIS_SIZE)[..., :3].astype(np.float32)
        difference = compute_color_distance(rgb, np.full_like(rgb, self.border_color), min_gain=0.8)
        is_bare = (difference < MIN_INK_DIFFERENCE) & self.has_plain_border
        return cv2.distanceTransform(is_bare.view(np.uint8), cv2.DIST_L2, 3) / len(rgb)

    @cached_property
    def erase_margins(self) -> np.ndarray:
        """(128, 128) float32: how far in uv ink may lie beyond the nearest edge of the image.

        The margin is wide where the edge of a photo of ink on plain cloth cuts through the ink.
        """
        square = self.get_square(ANALYSIS_SIZE)
        is_ink = np.abs(square[..., :3] - self.border_color).max(axis=2) > 40
        is_cropped_photo = square[..., 3].min() == 255 and self.has_plain_border
        # Corners often show the photo's background instead.
        is_ink[:12, :12] = is_ink[:12, -12:] = is_ink[-12:, :12] = is_ink[-12:, -12:] = False
        is_cut = cv2.dilate((is_ink & is_cropped_photo).view(np.uint8), np.ones((7, 7), np.uint8))
        return np.where(is_cut, MAX_ERASE_MARGIN, MIN_ERASE_MARGIN).astype(np.float32)

    @cached_property
    def flip_similarities(self) -> list[float]:
        """The correlation of the graphic's coarse contrast with itself flipped in u, in v, and in both."""
        (left, top), (right, bottom) = (ANALYSIS_SIZE * self.graphic_bounds).astype(int)
        gray = cv2.cvtColor(
            self.get_square(ANALYSIS_SIZE)[top : bottom + 1, left : right + 1], cv2.COLOR_RGBA2GRAY
        )
        gray = cv2.resize(gray.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
        contrast = cv2.GaussianBlur(gray, (0, 0), 1) - cv2.GaussianBlur(gray, (0, 0), 4)
        return [
            float((contrast * cv2.flip(contrast, code)).sum() / (np.square(contrast).sum() + 1))
            for code in (1, 0, -1)
        ]

    @cached_property
    def graphic_bounds(self) -> np.ndarray:
        """(2, 2): the smallest and the largest uv of the textured area."""
        points = np.argwhere(self.edge_gradients.any(axis=2))[:, ::-1] + 0.5
        return np.quantile(points, [0.002, 0.998], axis=0) / ANALYSIS_SIZE

    def describe_deficiency(self) -> str | None:
        """Why this print cannot be tracked, or None."""
        if self.texture_fraction < MIN_TEXTURE_FRACTION:
            return (
                f"has texture on {self.texture_fraction:.1%} of its area; the minimum is "
                f"{MIN_TEXTURE_FRACTION:.0%}. Crop it to the printed graphic"
            )
        gradients = self.edge_gradients.reshape(-1, 2)
        weak, strong = np.linalg.eigvalsh(gradients.T @ gradients)
        if weak < MIN_ISOTROPY * strong:
            return "has texture in one direction only, as stripes do, so positions along it are ambiguous"
        if (side := np.ptp(self.graphic_bounds, axis=0).max()) < MIN_GRAPHIC_SIDE:
            return (
                f"has texture across {side:.0%} of its side; the minimum is {MIN_GRAPHIC_SIDE:.0%}. "
                "Crop it to the printed graphic"
            )
        return None


def create_templates(pixels: np.ndarray, name: str) -> list[Template]:
    """From (H, W, 3 or 4) uint8. Transparent artwork gets one for each shirt on which it would be visible."""
    height, width = pixels.shape[:2]
    if min(height, width) < MIN_IMAGE_SIDE or max(height, width) > MAX_ASPECT * min(height, width):
        raise LiveteeError(
            f"{name} is {width}x{height} px; a print needs {MIN_IMAGE_SIDE} px or more a side "
            f"and an aspect ratio of at most {MAX_ASPECT}:1"
        )
    texture = Texture(pixels)
    reduced = texture.get_resized_copy(*texture.compute_extent(1024).round().astype(int))
    if texture.is_transparent:
        flattened = (Texture.flatten_alpha(reduced, np.full(3, level / 255)) for level in CLOTH_GUESSES)
        templates = [Template(np.dstack([rgb, reduced[..., 3]])) for rgb in flattened]
    else:
        templates = [Template(cv2.cvtColor(reduced, cv2.COLOR_RGB2RGBA))]
    templates.sort(key=lambda template: -np.abs(template.edge_gradients).sum())
    if deficiency := templates[0].describe_deficiency():
        raise LiveteeError(f"{name} {deficiency}")
    contrast = np.abs(templates[0].edge_gradients).sum()
    return [template for template in templates if np.abs(template.edge_gradients).sum() > 0.2 * contrast]
