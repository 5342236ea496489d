"""Crops of rendered scenes, with added folds, garment edges and occluders. Colors are linear."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from livetee.datasets.asset_bank import ArtworkBank, SceneBank
from livetee.datasets.batch_random import BatchRandom
from livetee.datasets.print_synthesis import draw_photo_crops
from livetee.models.tensor_ops import (
    apply_box_filter,
    compute_square_coverage,
    convert_to_gray,
    make_centered_grid,
    rotate_points,
    sample_image,
)

SKIN_RANGES = ((0.8, 0.08), (0.52, 0.04), (0.4, 0.025))  # pale and dark albedo, in red, green and blue


@dataclass(frozen=True)
class ClothView:
    """photo = cloth * (albedo * light + gloss) + surroundings"""

    uv: Tensor
    cloth: Tensor  # the fraction of each pixel that shows cloth
    visible: Tensor  # the fraction that shows the print's side of it
    front: Tensor  # the same, before occluders are added: where uv is meaningful
    light: Tensor  # with a mean of about 1 on the print
    gloss: Tensor
    surroundings: Tensor  # premultiplied

    def add_cover(self, mask: Tensor, color: Tensor) -> ClothView:
        uncovered = 1 - mask
        surroundings = self.surroundings * uncovered + color * mask
        return replace(
            self, cloth=self.cloth * uncovered, visible=self.visible * uncovered, surroundings=surroundings
        )


def _map_to_scene(xy: Tensor, uv: Tensor, front: Tensor) -> Tensor:
    """Scene coordinates of `xy`, by the least-squares affine map from the print's `uv` to the scene."""
    weight = (front * (compute_square_coverage(uv, 20) + 0.003) + 1e-6).flatten(2)
    weight = weight / weight.sum(2, keepdim=True)
    source, target = uv.flatten(2), make_centered_grid(uv.shape[-1], uv.device).flatten(2) + 0.5
    source_mean, target_mean = ((points * weight).sum(2, keepdim=True) for points in (source, target))
    source, target = source - source_mean, target - target_mean
    covariance = (source * weight) @ source.mT + 1e-5 * torch.eye(2, device=uv.device)
    matrix = (target * weight) @ source.mT @ torch.linalg.inv_ex(covariance).inverse
    centered = xy - source_mean[..., None]
    return (matrix[..., None, None] * centered[:, None]).sum(2) + target_mean[..., None]


def _bend_coordinates(xy: Tensor, random: BatchRandom) -> Tensor:
    """Adds perspective, a body's curvature and smooth stretching."""
    size, centered = xy.shape[-1], xy - 0.5
    depth = 1 + (centered * 0.25 * random.draw_normal(2) * random.draw_flag(0.35)).sum(1, keepdim=True)
    centered = centered / depth.clamp(0.6, 1.6)
    angle = random.draw_angle()
    across = rotate_points(centered, angle)[:, :1].clamp(-0.9, 0.9)
    bulge = random.draw_uniform(0, 0.6) * random.draw_flag(0.3) * (across**3 - 0.15 * across)
    stretch = random.draw_field(2, 4, size) * random.draw_uniform(0, 0.03)
    ripple = random.draw_field(2, 9, size) * 0.007 * random.draw_uniform() ** 2
    return centered + 0.5 + torch.cat([angle.cos(), -angle.sin()], 1) * bulge + stretch + ripple


def _add_creases(uv: Tensor, light: Tensor, xy: Tensor, random: BatchRandom) -> tuple[Tensor, Tensor]:
    """Each crease hides a strip of cloth and shades it."""
    for _ in range(3):
        angle = random.draw_angle()
        across, along = rotate_points(xy - random.draw_uniform(0, 1, 2), angle).split(1, 1)
        across = (across + 0.4 * random.draw_normal() * along**2) / random.draw_log_uniform(0.004, 0.05)
        envelope = random.draw_flag(0.3) * (-(along / random.draw_uniform(0.15, 0.8)).square()).exp()
        shift = random.draw_log_uniform(0.002, 0.04) * across.tanh() * envelope
        uv = uv + torch.cat([angle.cos(), -angle.sin()], 1) * shift
        shadow = random.draw_uniform(0.05, 0.8) * (-(across - 1).square() / 3).exp()
        highlight = random.draw_uniform(0, 0.4) * (-(across + 1.5).square() / 3).exp()
        light = light * (1 - envelope * (shadow - highlight))
    return uv, light


def draw_fabric_shading(bank: ArtworkBank, random: BatchRandom, uv: Tensor) -> Tensor:
    """A factor on sRGB levels, about 1: the wrinkles and grain of real cloth."""
    xy = rotate_points(uv - 0.5, random.draw_angle()) * random.draw_log_uniform(0.4, 1.2) + 0.5
    return 2 * sample_image(random.draw_items(bank.fabrics), xy, "reflection") + 1e-3


def draw_clutter(bank: ArtworkBank, random: BatchRandom, size: int) -> Tensor:
    """A photo, skin, or a plain wall or garment."""
    tone = random.draw_uniform()
    skin = torch.cat([pale * (tone * math.log(dark / pale)).exp() for pale, dark in SKIN_RANGES], 1)
    plain = random.choose_between(skin * (0.1 * random.draw_normal(3)).exp(), random.draw_color() ** 2.2, 0.5)
    mottling = random.draw_field(1, 20, size) * random.draw_uniform() ** 2 + random.draw_field(1, 4, size)
    plain = plain * (0.25 * random.draw_uniform() * mottling).exp()
    photo = draw_photo_crops(bank, random, size).clamp(min=0) ** 2.2 * random.draw_uniform(0.2, 1.2)
    return random.choose_between(plain, photo, 0.35)


def _add_garment_edges(view: ClothView, bank: ArtworkBank, random: BatchRandom, side: Tensor) -> ClothView:
    """Ends the cloth at curves, as a torso's sides and a waistband do, or at a sheet's border."""
    size, angle = view.uv.shape[-1], random.draw_angle()
    border = 1 - compute_square_coverage(view.uv, side, random.draw_uniform(-0.1, 0.15).clamp(min=0))
    masks = [border * random.draw_flag(0.12)]
    for turn in (0, math.pi, math.pi / 2):
        across, along = rotate_points(view.uv - 0.5, angle + turn + 0.2 * random.draw_normal()).split(1, 1)
        distance = random.choose_between(random.draw_uniform(0.45, 0.75), random.draw_uniform(0.15, 0.5), 0.2)
        beyond = across - distance - 0.2 * random.draw_normal() * along**2
        mask = (beyond * side * random.draw_uniform(0.5, 1) + 0.5).clamp(0, 1) * random.draw_flag(0.3)
        shadow = random.draw_uniform(-0.3, 0.7).clamp(min=0) * mask.amax((2, 3), keepdim=True)
        falloff = (beyond.clamp(max=0) / random.draw_log_uniform(0.01, 0.15)).exp()
        view = replace(view, light=view.light * (1 - shadow * falloff))
        masks.append(mask)
    for mask in (torch.stack(masks[:3]).amax(0), masks[3]):
        view = view.add_cover(mask, draw_clutter(bank, random, size))
    return view


def _add_occluder(view: ClothView, bank: ArtworkBank, random: BatchRandom) -> ClothView:
    size = view.uv.shape[-1]
    xy = make_centered_grid(size, random.device) + random.draw_uniform(-0.35, 0.35, 2)
    xy = rotate_points(xy, random.draw_angle()) * random.draw_uniform(0.6, 1.3) + 0.5
    mask = random.draw_items(bank.occluders) * random.draw_flag(0.35)
    soft_mask = apply_box_filter(F.avg_pool2d(mask, 4), 5)
    shadow = random.draw_uniform(0, 0.7) * sample_image(soft_mask, xy + 0.03 * random.draw_normal(2))
    color = draw_clutter(bank, random, size) * (0.5 + 0.6 * sample_image(soft_mask, xy))
    return replace(view, light=view.light * (1 - shadow)).add_cover(sample_image(mask, xy), color)


def draw_cloth_view(
    scenes: SceneBank, bank: ArtworkBank, random: BatchRandom, xy: Tensor, shape: Tensor, side: Tensor
) -> ClothView:
    """A view in which a flat print would have the (N, 2, S, S) uv `xy`.

    The print's width and height are in the ratio of (N, 2, 1, 1) `shape`, and it is about `side` px wide.
    """
    size, indices = xy.shape[-1], torch.randint(len(scenes.uv), (random.count,), device=random.device)
    scene_uv, layers = scenes.uv[indices], scenes.layers[indices].float()
    extent = shape / shape.amax(1, keepdim=True) * random.draw_uniform(0.5, 1.15)
    center = 0.5 + random.draw_uniform(-0.5, 0.5, 2) * (1.15 - extent.amax(1, keepdim=True))
    angle = random.draw_angle() * random.draw_flag(0.5) + 0.1 * random.draw_normal()
    extent = extent * torch.cat([2 * random.draw_flag(0.5) - 1, torch.ones_like(angle)], 1)

    def to_print_uv(cloth_uv: Tensor) -> Tensor:
        return rotate_points(cloth_uv - center, angle) / extent + 0.5

    xy = _bend_coordinates(xy, random)
    scene_xy = _map_to_scene(xy, to_print_uv(F.avg_pool2d(scene_uv, 8)), F.avg_pool2d(layers[:, 1:2], 8))
    uv = to_print_uv(sample_image(scene_uv, scene_xy, "reflection"))
    cloth, front, prop, light, gloss, backdrop = sample_image(layers, scene_xy, "reflection").split(
        [1, 1, 1, 3, 1, 3], 1
    )
    in_scene = compute_square_coverage(scene_xy, 200)
    cloth, front = (
        ((2 * mask - 0.5).clamp(0, 1) if size > 200 else mask) * in_scene for mask in (cloth, front)
    )

    level = (convert_to_gray(light) * front).sum((2, 3), keepdim=True) / (
        front.sum((2, 3), keepdim=True) + 1
    ) + 1e-3
    uv, light = _add_creases(uv, light / level, xy, random)
    light = light * (random.draw_field(1, 3, size) * random.draw_uniform(0, 0.3)).exp()
    light = light + random.draw_uniform(0, 1.6).clamp(max=1) * (convert_to_gray(light) - light)
    light = light.clamp(min=1e-4) ** random.choose_between(1.0, random.draw_uniform(0.2, 1), 0.4)
    light = light * draw_fabric_shading(bank, random, uv) ** (
        random.draw_uniform(0.5, 2.2) * random.draw_flag(0.5)
    )
    is_clutter = torch.maximum(
        random.draw_flag(0.6) * (1 - (prop / (1.001 - cloth)).clamp(0, 1)), 1 - in_scene
    )
    backdrop = backdrop / level * (0.3 * random.draw_normal() + 0.1 * random.draw_normal(3)).exp()
    backdrop = torch.lerp(backdrop, draw_clutter(bank, random, size), is_clutter)
    gloss = gloss / level * random.draw_uniform(-0.2, 1.2).clamp(min=0)
    view = ClothView(uv, cloth, front, front, light, gloss, backdrop * (1 - cloth))
    view = _add_occluder(_add_garment_edges(view, bank, random, side), bank, random)
    across = rotate_points(make_centered_grid(size, random.device), random.draw_angle())[:, :1]
    beyond_frame = random.draw_flag(0.1) * (across > random.draw_uniform(0, 0.5))
    return view.add_cover(beyond_frame, torch.zeros_like(beyond_frame))
