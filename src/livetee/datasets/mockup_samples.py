"""Samples and test cases of plain shirts, with a box and the ground truth for a design in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from livetee.datasets.garment_fabrics import Fabric
from livetee.datasets.generator_samples import PatchSamples, RenderedExample, record_photo_pair
from livetee.datasets.tracking_samples import Sample
from livetee.errors import LiveteeError
from livetee.geometry.crop import SPAN, Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, compute_coverage
from livetee.geometry.texture import Texture
from livetee.geometry.transforms import center_transform, make_rotation, make_scaling, make_translation
from livetee.media.color import LINEAR, to_bytes, to_linear, to_srgb
from livetee.runtime.inpainting import make_inpainter_input
from livetee.runtime.onnx_session import to_chw
from livetee.runtime.surface_estimation import ClothSurface, make_draper_input
from livetee.runtime.uv_estimation import CROP_SIZE
from livetee.runtime.validation import Box
from livetee.synth.augmentation import add_fabric_noise, augment_background, sample_shirt_color
from livetee.synth.camera_model import LUMA, CaptureParameters
from livetee.synth.layers import Layers, make_centering_matrix, tint_image
from livetee.synth.procedural_textures import apply_elliptical_alpha, generate_artwork
from livetee.synth.scenes import Scene

MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]])
# The fraction of the true deformation in the diffusion model's targets. The folds are masked in its input,
# so a small model cannot predict the full deformation, and would learn a blurred average.
DEFORMATION_FRACTION = 0.1
REAL_FABRIC_PROBABILITY = 0.5


def sample_product_capture(rng: np.random.Generator, max_blur: float) -> CaptureParameters:
    """Capture parameters of a product photo: good exposure, low noise and accurate ink colors."""
    exposure = np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.04, 3))
    capture = CaptureParameters.sample_random(rng, max_blur)
    return replace(
        capture, ink_mixing=np.eye(3), ink_curve=LINEAR, exposure=exposure, noise=capture.noise**0.7
    )


def _retouch_capture(capture: CaptureParameters, rng: np.random.Generator) -> CaptureParameters:
    """Randomly clip a black shirt's shadows, as retouching does. This must not be read as dim light."""
    crushed = capture.cloth.max() < 0.22 and rng.random() < 0.25
    return replace(capture, haze=-rng.uniform(0.005, 0.03)) if crushed else capture


def render_plain_cloth(capture: CaptureParameters, layers: Layers) -> np.ndarray:
    """The noise-free photo of the plain shirt, as float sRGB."""
    return capture.apply_optics(layers.composite_cloth(tint_image(layers.light, to_linear(capture.cloth))))


def _render_fabric(
    capture: CaptureParameters, layers: Layers, fabrics: Sequence[Fabric], rng: np.random.Generator
) -> tuple[Layers, np.ndarray]:
    """As `render_plain_cloth`, but at random in one of `fabrics`, whose creases the returned layers have."""
    if not fabrics or rng.random() > REAL_FABRIC_PROBABILITY:
        return layers, render_plain_cloth(capture, layers)
    layers, albedo = fabrics[int(rng.integers(len(fabrics)))].map_to_cloth(layers, rng)
    # The photo's exposure is unknown, so only the albedo's variation is used.
    albedo = tint_image(albedo, to_linear(capture.cloth) / (np.array(cv2.mean(albedo)[:3]) + 0.01))
    return layers, capture.apply_optics(layers.composite_cloth(layers.light * np.minimum(albedo, 1)))


def get_bounding_box(print_mask: np.ndarray) -> Box | None:
    """The bounds of the mask; None unless both sides exceed 15% of the image's height."""
    x, y, width, height = cv2.boundingRect((print_mask > 0.5).view(np.uint8))
    return (x, y, width, height) if min(width, height) > 0.15 * len(print_mask) else None


def _sample_placement(rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The 3x3 matrix from cloth coordinates to the uv of an upright design, and the design's aspect."""
    aspect, scale = np.exp(rng.normal(0, 0.3) * rng.integers(2)), 1 / rng.uniform(0.7, 1.15)
    placement = make_translation(*rng.uniform(-0.08, 0.08, 2)) @ make_rotation(
        rng.normal(0, 0.01), scale, scale
    )
    return make_centering_matrix(aspect) @ center_transform(placement), aspect


def _sample_boxed_view(
    scene: Layers, rng: np.random.Generator, artworks: list[np.ndarray], size: int
) -> Iterator[tuple[Layers, float]]:
    """Yield crops around up to eight random boxes, each with the cloth's aspect ratio over the box's."""
    scene = scene.half_resolution if scene.side_length > 2 * size else scene
    for _ in range(8):
        (to_uv, aspect), flip = _sample_placement(rng), MIRROR if rng.integers(2) else np.eye(3)
        if box := get_bounding_box(
            scene.front * compute_coverage(cv2.transform(scene.uv, to_uv[:2]), np.full(2, scene.side_length))
        ):
            layers = scene.warp_view(
                flip @ to_uv, Crop(Crop.from_box(*box).matrix @ flip).to_frame(size), size
            )
            yield (
                augment_background(add_fabric_noise(layers, rng), rng, artworks, np.full(2, size / SPAN)),
                aspect * box[3] / box[2],
            )


@dataclass
class InpaintingSamples:
    size: int

    def __call__(
        self, scene: Layers, rng: np.random.Generator, artworks: list[np.ndarray]
    ) -> Iterator[Sample]:
        """Yield the inpainter's input and the rendered target, each sample with a new design."""
        flat_uv = make_uv_grid(self.size)
        for layers, _ in _sample_boxed_view(scene, rng, artworks, self.size):
            layers = replace(layers, uv=flat_uv + DEFORMATION_FRACTION * (layers.uv - flat_uv))
            capture, image = sample_product_capture(rng, max_blur=0.2), generate_artwork(rng)
            design = Texture(apply_elliptical_alpha(image, rng) if rng.random() < 0.15 else image)
            rendered = to_bytes(
                capture.expose_texture(layers, design, np.full(2, self.size / SPAN)).clip(0, 1)
            )
            photo = capture.add_sensor_noise(render_plain_cloth(capture, layers), rng)
            yield make_inpainter_input(photo, layers.front, design, capture.cloth), to_chw(rendered)

    def images(self, scene: Layers, rng: np.random.Generator, artworks: list[np.ndarray]) -> Iterator[Sample]:
        """Yield (image, image) pairs for the autoencoder."""
        return ((rendered, rendered) for _, rendered in self(scene, rng, artworks))


@dataclass
class DraperSamples:
    fabrics: Sequence[Fabric] = ()

    def __call__(
        self, scene: Layers, rng: np.random.Generator, artworks: list[np.ndarray]
    ) -> Iterator[Sample]:
        for layers, aspect in _sample_boxed_view(scene, rng, artworks, CROP_SIZE):
            capture = _retouch_capture(sample_product_capture(rng, max_blur=0.5), rng)
            layers, exposure = _render_fabric(capture, layers, self.fabrics, rng)
            uv, front = (cv2.resize(values, (MAP_SIZE, MAP_SIZE)) for values in (layers.uv, layers.front))
            near_print = compute_coverage((uv - 0.5) / 1.16 + 0.5, np.full(2, 20))
            log_aspect = np.full_like(front, np.log(aspect))
            ground_truth = [
                uv - make_uv_grid(MAP_SIZE),
                front,
                capture.compute_light_map(layers, MAP_SIZE),
                log_aspect,
                (front > 0.6) * near_print,
            ]
            yield make_draper_input(capture.add_sensor_noise(exposure, rng)), np.dstack(ground_truth)


@dataclass
class MockupFinisherSamples(PatchSamples):
    """The ground truth uses the draper's uv, since a finisher can correct only light and edges."""

    network_path: Path
    size: int = 80

    def render_example(
        self,
        scene: Layers,
        rng: np.random.Generator,
        artworks: list[np.ndarray],
        side: float,
        is_downscaled: bool,
    ) -> RenderedExample | None:
        to_uv, _ = _sample_placement(rng)
        size, crop = int(min(side * 1.4, 448)), scene.fit_crop(to_uv)
        scale, extent = crop.side / side, np.full(2, side)
        to_scene = (
            make_translation(*crop.center_point)
            @ make_rotation(0, scale, scale)
            @ make_translation(-size / 2, -size / 2)
        )
        layers, capture = (
            scene.warp_view(to_uv, to_scene, size),
            _retouch_capture(sample_product_capture(rng, max_blur=0.6), rng),
        )
        box, layers = (
            get_bounding_box(layers.compute_print_mask(extent)),
            augment_background(add_fabric_noise(layers, rng), rng, artworks, extent),
        )
        plain_exposure = render_plain_cloth(capture, layers)
        try:
            cloth_surface = box and ClothSurface.estimate_from_photo(
                self.surface_network, capture.add_sensor_noise(plain_exposure, rng), box
            )
        except LiveteeError:
            cloth_surface = None
        if not cloth_surface:
            return None
        surface, image = cloth_surface.surface, artworks[rng.integers(len(artworks))]
        design, extent = (
            Texture(apply_elliptical_alpha(image, rng) if rng.random() < 0.2 else image),
            surface.crop.extent,
        )
        # The light's absolute intensity is unobservable, so the ground truth adopts the draper's estimate.
        true_light = capture.compute_light_map(layers, MAP_SIZE)
        estimated_light = surface.resample_maps(
            [surface.light], make_scaling(*[size / MAP_SIZE] * 2), (MAP_SIZE, MAP_SIZE)
        )[0]
        layers = replace(layers, uv=surface.uv)
        print_mask = layers.compute_print_mask(extent)
        is_covered = cv2.resize(print_mask, (MAP_SIZE, MAP_SIZE)) > 0.9
        if not is_covered.any():
            return None
        light_ratio = (
            np.median(estimated_light[is_covered][:, :3] / (true_light[is_covered][:, :3] + 1e-3), axis=0)
            ** 2.2
        )
        layers = replace(layers, light=tint_image(layers.light, light_ratio))
        capture = replace(
            capture,
            cloth=to_srgb((to_linear(capture.cloth) / light_ratio).astype(np.float32)[None, None])[0, 0],
        )
        photo, ground_truth = record_photo_pair(
            capture, plain_exposure, capture.expose_texture(layers, design, extent), print_mask, rng
        )
        return RenderedExample(
            photo, ground_truth, print_mask, surface, Texture(cloth_surface.plain_image), design
        )


@dataclass(frozen=True)
class MockupTestCase:
    photo: np.ndarray
    design: np.ndarray
    box: Box
    truth: np.ndarray
    printed: np.ndarray
    dark: bool


def generate_mockup_cases(scenes: Iterable[Path], seed: int) -> Iterator[MockupTestCase]:
    """Alternate light and dark shirts. The box is the bounding box of the visible design."""
    rng = np.random.default_rng([seed, 5])
    for index, path in enumerate(scenes):
        layers, design, dark = Layers.from_scene(Scene.read_npz(path)), generate_artwork(rng), bool(index % 2)
        capture, extent = sample_product_capture(rng, max_blur=0.4), layers.fit_crop().extent
        while (capture.cloth @ LUMA < 0.35) != dark:
            capture = replace(capture, cloth=sample_shirt_color(rng))
        print_mask = layers.compute_print_mask(extent)
        if box := get_bounding_box(print_mask):
            rendered = capture.expose_texture(layers, Texture(design), extent)
            photo, ground_truth = record_photo_pair(
                capture, render_plain_cloth(capture, layers), rendered, print_mask, rng
            )
            yield MockupTestCase(photo, design, box, ground_truth, print_mask > 0.5, dark)
