"""Batches for the template networks, made on the training device, with a new print in every sample."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from livetee.datasets.asset_bank import ArtworkBank, SceneBank
from livetee.datasets.batch_random import BatchRandom
from livetee.datasets.camera_synthesis import ToneCurve, apply_random_blur, record_images
from livetee.datasets.cloth_synthesis import ClothView, draw_cloth_view, draw_clutter, draw_fabric_shading
from livetee.datasets.print_synthesis import draw_artwork, flatten_artwork, perturb_colors, simulate_ink
from livetee.geometry.crop import SPAN
from livetee.models.tensor_ops import (
    apply_box_filter,
    compute_square_coverage,
    convert_to_gray,
    make_centered_grid,
    make_crop_grid,
    resize_square,
    rotate_points,
    sample_image,
)

SEARCH_SIZE = 128
COORDINATE_FIELDS = ("uv", "view_uv", "view_xy")
INK_MARGIN = 2  # raises the ink's logit, since ink that is left shows more than bare cloth that is erased
STORED_SCALES = {
    SEARCH_SIZE: [1, 1, 1, 0.75],
    160: [1, 1, 1, 1, 0.7, 0.6, 0.5, 0.4],
    320: [1, 1, 0.7, 0.5, 0.35, 0.25],
}


class TemplateBatch(NamedTuple):
    """(N, channels, S, S) floats, except where a shape is given."""

    photo: Tensor
    template: Tensor  # RGBA, stretched to a square of 0.8 S. Where alpha is 0, the cloth's color is a guess.
    uv: Tensor
    visible: Tensor  # the print's side of the cloth, beyond the print too
    front: Tensor  # the same without occluders
    ink: Tensor  # where the photo differs from that of a plain shirt
    light: Tensor  # white ink's sRGB, then black ink's gray level
    is_match: Tensor  # (N, 1, 1, 1): 0 if the shirt has another print
    view_uv: Tensor  # the uv of the template's view, at the photo's nominal pose
    view_xy: Tensor  # for each photo pixel, its position in that view, from 0 to 1

    def apply_symmetry(self, index: int) -> TemplateBatch:
        """One of the square's eight symmetries. The bits of `index` flip x, transpose, and flip y."""
        fields = self._asdict()
        for name, values in fields.items():
            values = values.flip([axis for axis, bit in ((3, 1), (2, 4)) if index & bit])
            if name in COORDINATE_FIELDS:
                x, y = values.split(1, 1)
                x, y = 1 - x if index & 1 else x, 1 - y if index & 4 else y
                values = torch.cat([y, x] if index & 2 else [x, y], 1)
            fields[name] = values.mT if index & 2 else values
        return TemplateBatch(**fields)


@dataclass(frozen=True)
class KnownPrint:
    """A print that some samples show in place of a random one."""

    artwork: Tensor  # (1, 4, S, S) premultiplied RGBA
    aspect: float  # width over height
    probability: float


def _sample_antialiased(artwork: Tensor, xy: Tensor, zoom: Tensor) -> Tensor:
    """Artwork at `xy`, where `zoom` is the reduction beyond the usual one. It is transparent outside."""
    size = xy.shape[-1]
    artwork = torch.where(zoom > 1.8, apply_box_filter(artwork, 3), artwork)
    fine_xy = resize_square(xy, 2 * size)
    return F.avg_pool2d(sample_image(artwork, fine_xy) * compute_square_coverage(fine_xy, 300), 2)


def _draw_negative_ink(artwork: Tensor, alternative: Tensor, random: BatchRandom) -> tuple[Tensor, Tensor]:
    """The artwork on the shirt, and 1 where it is the template's.

    The hard negatives are another print in the same style, a mirror image or half turn, and a plain shirt.
    """
    flipped = random.choose_between(artwork.flip(3), artwork.flip(2, 3), 0.4)
    other = random.choose_between(alternative, alternative.roll(2, 0), 0.3)
    other = random.choose_between(random.choose_between(other, flipped, 0.2), 0.0, 0.1)
    is_negative = random.draw_flag(0.13)
    return torch.lerp(artwork, other, is_negative), 1 - is_negative


@dataclass(frozen=True)
class TemplateSynthesizer:
    scenes: SceneBank
    bank: ArtworkBank
    known_print: KnownPrint

    def _make_template(
        self, artwork: Tensor, bounds: Tensor, shirt: Tensor, random: BatchRandom, strength: Tensor
    ) -> Tensor:
        """As a user gives it: artwork on the shirt's color, a photo of the shirt, or transparent artwork.

        `bounds` is the alpha of the user's file, which may be padded to cover more cloth.
        """
        size, alpha = artwork.shape[-1], artwork[:, 3:]
        grid = make_centered_grid(size, random.device)
        ink_level = convert_to_gray(artwork).sum((2, 3), keepdim=True) / (alpha.sum((2, 3), keepdim=True) + 1)
        guess = torch.where(convert_to_gray(shirt) > ink_level, 0.92, 0.1)
        clean = flatten_artwork(artwork, shirt)
        cloth = (
            shirt * (0.1 * random.draw_normal() + 0.02 * random.draw_normal(3)).exp()
            + 0.015 * random.draw_normal()
        )
        photo = perturb_colors(flatten_artwork(artwork, cloth), random, random.draw_uniform(0, 0.7))
        photo = photo * draw_fabric_shading(self.bank, random, grid + 0.5) ** random.draw_uniform(
            -0.3, 1
        ).clamp(min=0)
        gain = random.choose_between(random.draw_uniform(0.9, 1.05), random.draw_uniform(0.6, 1), 0.2)
        photo = photo * gain * (0.02 * random.draw_normal(3) + 0.03 * random.draw_field(1, 4, size)).exp()
        corner = rotate_points(grid, random.draw_angle())[:, :1] - random.draw_uniform(0.45, 0.65)
        background = draw_clutter(self.bank, random, size).clamp(0, 1) ** (1 / 2.2)
        photo = torch.lerp(
            photo, background, (corner * size).clamp(0, 1) * random.draw_flag(0.2) * (1 - alpha)
        )
        (photo,) = record_images([apply_random_blur(photo, random, 0.8)], [1, 1, 1, 0.75, 0.6], 0.012)
        on_other_color = flatten_artwork(artwork, random.choose_between(guess, guess.round(), 0.7))
        opaque = random.choose_between(
            torch.where(strength > random.draw_uniform(0, 0.6), photo, clean), on_other_color, 0.07
        )
        transparent = flatten_artwork(artwork, random.choose_between(guess, cloth, 0.4))
        candidates = torch.cat([opaque, bounds], 1), torch.cat([transparent, alpha], 1)
        return random.choose_between(*candidates, 0.15).clamp(0, 1)

    def _photograph_cloth(
        self, view: ClothView, ink: Tensor, shirt: Tensor, random: BatchRandom, strength: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The photo, the mask of ink, and the light."""
        size = ink.shape[-1]
        fibers = sample_image(
            random.draw_normal(1, size), view.uv * random.draw_uniform(0.15, 0.8, 2), "reflection"
        )
        heather = (0.3 * fibers * random.draw_uniform() * random.draw_flag(0.2)).exp()
        light = view.light * (
            1 + 0.12 * random.draw_field(1, size * 2 // 3, size) * random.draw_uniform() ** 4
        )
        black = strength * random.draw_uniform(0, 0.2) ** 2
        cloth = shirt * heather ** (1 / 2.2)
        albedos = (
            black + (1 - black) * color.clamp(min=1e-3) ** 2.2
            for color in (flatten_artwork(ink, cloth), cloth)
        )
        printed, plain = (
            view.cloth * (albedo * light + view.gloss) + view.surroundings for albedo in albedos
        )
        blurred = apply_random_blur(torch.cat([printed, plain], 1), random, size / 120)
        curve = ToneCurve.draw_random(random, strength)
        is_monochrome, sepia = random.draw_flag(0.03).bool(), random.draw_uniform(-0.1, 0.15).clamp(min=0)

        def develop_image(radiance: Tensor) -> Tensor:
            rgb = curve.encode_radiance(radiance)
            tones = convert_to_gray(rgb) * torch.cat([1 + sepia, torch.ones_like(sepia), 1 - 1.5 * sepia], 1)
            return torch.where(is_monochrome, tones, rgb)

        images = [develop_image(radiance).clamp(max=1) for radiance in blurred.chunk(2, 1)]
        photo, plain = record_images(images, STORED_SCALES[size], 0.025)
        difference = apply_box_filter((photo - plain).abs().amax(1, keepdim=True), 3)
        white, sheen = (
            develop_image(light + view.gloss),
            convert_to_gray(develop_image(light * black + view.gloss)),
        )
        white = (white.square() - sheen.square()).clamp(min=1e-6).sqrt()
        return photo, (255 * difference / 4 - 1).clamp(0, 1), torch.cat([white, sheen], 1)

    @torch.no_grad()
    def make_batch(self, count: int, size: int) -> TemplateBatch:
        """An even `count` of crops or, at SEARCH_SIZE, of small prints at their true aspect ratio."""
        device = self.scenes.uv.device
        random, style = BatchRandom(count, device), BatchRandom(count, device, group_size=2)
        is_known, grid = (
            random.draw_flag(self.known_print.probability).bool(),
            make_centered_grid(size, device),
        )
        aspect = (0.3 * random.draw_normal() + random.draw_flag(0.12) * random.draw_uniform(0, 1.3)).exp()
        aspect = torch.where(is_known, self.known_print.aspect, aspect)
        shape = torch.cat([aspect.sqrt(), aspect.rsqrt()], 1)
        if size == SEARCH_SIZE:
            side, angle = random.draw_log_uniform(42, 90), random.draw_angle() * random.draw_flag(0.6)
            slant = random.draw_flag(0.25) * random.draw_uniform(-0.1, 0.55, 2)
            scale = (random.draw_uniform(-0.25, 0.25) + 0.1 * random.draw_normal(2) - slant).exp()
            xy = rotate_points(
                grid * size + random.draw_uniform(-16, 16, 2), angle + random.draw_uniform(-0.45, 0.45)
            )
            xy, view_extent = xy / scale / (side * shape) + 0.5, side * shape / size
        else:
            error = random.draw_uniform(0.1, 1)
            side, angle, view_extent = (
                torch.full_like(error, size / SPAN),
                0 * error,
                torch.full_like(error, 1 / SPAN),
            )
            scale = (error * (0.09 * random.draw_normal(2) + 0.07 * random.draw_normal())).exp()
            xy = (
                rotate_points(make_crop_grid(size, device) - 0.5, 0.16 * error * random.draw_normal()) * scale
            )
            xy = xy + 0.5 + 0.06 * error * random.draw_normal(2)
        view = draw_cloth_view(self.scenes, self.bank, random, xy, shape, side)

        # A template may cut off some ink, or hold a small logo among much bare cloth.
        zoom = random.choose_between(random.draw_uniform(0.8, 1.2, 2), 1.0, 0.3)
        is_padded = random.draw_flag(0.05 if size == SEARCH_SIZE else 0.16).bool()
        zoom = torch.where(is_known, 1.0, zoom) * torch.where(
            is_padded, random.draw_log_uniform(1.2, 3.5), 1.0
        )
        center = 0.5 + (zoom - 1).abs() * random.draw_uniform(-0.4, 0.4, 2)
        shirt, texture_size = style.draw_color(), {SEARCH_SIZE: 112, 160: 160, 320: 288}[size]
        random_artwork = draw_artwork(self.bank, style, shirt, texture_size)
        artwork = torch.where(
            is_known, resize_square(self.known_print.artwork, texture_size, True), random_artwork
        )
        printed, is_match = _draw_negative_ink(
            artwork, random_artwork.unflatten(0, (-1, 2)).flip(1).flatten(0, 1), random
        )
        strength, zoom_level = random.draw_uniform(-0.2, 1).clamp(min=0), zoom.amax(1, keepdim=True)
        ink = _sample_antialiased(
            simulate_ink(printed, random, strength), (view.uv - 0.5) * zoom + center, zoom_level
        )
        ink = ink * (view.visible / (view.cloth + 1e-4)).clamp(max=1)
        photo, ink_mask, light = self._photograph_cloth(view, ink, shirt, random, strength)

        template_size = 96 if size == SEARCH_SIZE else size * 4 // 5
        template_xy = make_centered_grid(template_size, device) * zoom + center
        bounds = torch.where(
            is_padded & random.draw_flag(0.6).bool(), compute_square_coverage(template_xy, 40, 0.03), 1.0
        )
        template = self._make_template(
            _sample_antialiased(artwork, template_xy, zoom_level), bounds, shirt, random, strength
        )
        view_uv = rotate_points(grid, angle) / view_extent + 0.5
        view_xy = rotate_points((view.uv - 0.5) * view_extent, -angle) + 0.5
        fields = (
            photo,
            template,
            view.uv,
            view.visible,
            view.front,
            ink_mask,
            light,
            is_match,
            view_uv,
            view_xy,
        )
        return TemplateBatch(*(values.nan_to_num(0, 0, 0) for values in fields))
