"""Random prints, and the ways in which ink and a template differ from the artwork.

Artwork is (N, 4, S, S) premultiplied RGBA.
"""

import torch
from torch import Tensor

from livetee.datasets.asset_bank import ArtworkBank
from livetee.datasets.batch_random import BatchRandom
from livetee.models.tensor_ops import (
    apply_box_filter,
    convert_to_gray,
    make_centered_grid,
    rotate_points,
    sample_image,
)


def flatten_artwork(artwork: Tensor, background: Tensor) -> Tensor:
    return artwork[:, :3] + (1 - artwork[:, 3:]) * background


def _shuffle_colors(rgb: Tensor, random: BatchRandom) -> Tensor:
    rgb = random.choose_between(rgb, rgb.roll(1, 1), 0.3)
    rgb = random.choose_between(rgb, rgb.flip(1), 0.4)
    return random.choose_between(rgb, 1 - rgb, 0.2)


def draw_photo_crops(bank: ArtworkBank, random: BatchRandom, size: int) -> Tensor:
    """(N, 3, size, size): parts of photos at any rotation."""
    xy = rotate_points(make_centered_grid(size, random.device), random.draw_angle())
    xy = xy * random.draw_log_uniform(0.3, 1.3) + random.draw_uniform(0.3, 0.7, 2)
    return _shuffle_colors(sample_image(random.draw_items(bank.photos), xy, "reflection"), random)


def _add_subject(panel: Tensor, bank: ArtworkBank, random: BatchRandom) -> Tensor:
    """Clip art with the shading and the grain of a photo, over `panel`."""
    size = panel.shape[-1]
    xy = _draw_layer_coordinates(random, size, is_main=False, may_repeat=True)
    subject = sample_image(random.draw_items(bank.clipart), xy, "zeros")
    color = torch.lerp(subject[:, :3], draw_photo_crops(bank, random, size), random.draw_uniform(0.2, 0.8))
    color = color * (0.3 * random.draw_field(1, 7, size) * random.draw_uniform()).exp()
    return torch.lerp(panel, color, subject[:, 3:] * random.draw_flag(0.6))


def _draw_photographic_panel(bank: ArtworkBank, random: BatchRandom, size: int) -> Tensor:
    """A collage of photos. Some are dark or soft, or have a smooth area such as a sky."""
    first, second = (draw_photo_crops(bank, random, size) for _ in range(2))
    noise = sum(random.draw_field(1, cells, size) / cells**0.6 for cells in (3, 9, 27, size // 2))
    collage = torch.lerp(first, second, (noise * random.draw_log_uniform(3, 40)).sigmoid())
    panel = random.choose_between(first, collage, 0.6) + noise * random.draw_uniform(
        0, 0.3
    ) * random.draw_flag(0.5)
    gradient = (
        random.draw_color()
        * (0.25 * random.draw_field(1, 2, size) + 0.1 * random.draw_field(3, 3, size)).exp()
    )
    is_smooth = ((random.draw_field(1, 3, size) + 0.5 * noise) * random.draw_log_uniform(2, 30)).sigmoid()
    panel = _add_subject(torch.lerp(panel, gradient, is_smooth * random.draw_flag(0.35)), bank, random)
    panel = (panel - 0.5) * random.draw_log_uniform(0.6, 1.8) + random.draw_uniform(0.35, 0.6)
    gamma = (random.draw_uniform(-0.3, 0.8) + 0.3 * random.draw_normal(3)) * random.draw_flag(0.5)
    return panel.clamp(0, 1) ** gamma.exp()


def _draw_layer_coordinates(random: BatchRandom, size: int, is_main: bool, may_repeat: bool) -> Tensor:
    xy = make_centered_grid(size, random.device)
    minor_scale = random.draw_log_uniform(0.25, 0.9) * random.draw_uniform(0.6, 1.2, 2)
    scale = random.draw_uniform(0.8, 1.02, 2) if is_main else minor_scale
    center = (1 - scale).clamp(min=0) * random.draw_uniform(-0.5, 0.5, 2)
    placed = rotate_points(xy - center, random.draw_angle() * random.draw_flag(0.15)) / scale + 0.5
    tiles = rotate_points(xy, random.draw_angle() * random.draw_flag(0.5)) * random.draw_uniform(1, 2.5)
    return random.choose_between(placed, (tiles % 1 * 2 - 1).abs(), 0.15 * may_repeat)


def _color_layer(layer: Tensor, random: BatchRandom, is_dark: Tensor) -> tuple[Tensor, Tensor]:
    """The color and coverage of lettering or clip art. One ink contrasts with a background that `is_dark`."""
    ink, coverage = random.draw_color(), layer[:, -1:]
    lacks_contrast = (convert_to_gray(ink) - 1 + is_dark).abs() < 0.5
    ink = ink + (is_dark - ink) * random.draw_uniform(0.2, 1) * lacks_contrast
    if layer.shape[1] == 1:
        return ink, coverage
    gray = convert_to_gray(layer[:, :3])
    outlines = (9 * (gray - apply_box_filter(gray, 7)).abs()).clamp(max=1)
    stencil = (
        2 * random.choose_between(random.choose_between(1 - gray, gray, 0.4), outlines, 0.4) - 0.3
    ).clamp(0, 1)
    has_one_ink = random.draw_flag(0.4).bool()
    color = torch.where(has_one_ink, ink, _shuffle_colors(layer[:, :3], random))
    return color, torch.where(has_one_ink, coverage * stencil, coverage)


def draw_artwork(bank: ArtworkBank, random: BatchRandom, shirt: Tensor, size: int) -> Tensor:
    """Clip art and lettering over an optional panel, for cloth of the (N, 3, 1, 1) color `shirt`."""
    panel_color, has_panel = random.draw_color(), random.draw_flag(0.42)
    radius = make_centered_grid(size, random.device).square().sum(1, keepdim=True).sqrt()
    alpha = has_panel * random.choose_between(1.0, ((0.5 - radius) * size).clamp(0, 1), 0.15)
    is_photographic = random.draw_flag(0.82)
    panel = torch.where(is_photographic.bool(), _draw_photographic_panel(bank, random, size), panel_color)
    artwork = torch.cat([panel * alpha, alpha], 1)
    is_dark = (convert_to_gray(torch.lerp(shirt, panel_color, has_panel)) < 0.5).float()
    has_lettering, has_layers = (
        random.draw_flag(0.45),
        1 - has_panel * is_photographic * random.draw_flag(0.6),
    )
    layers = [  # bank, presence, whether it fills the print, whether it may be tiled
        (bank.clipart, 1 - has_lettering * random.draw_flag(0.7), True, True),
        (bank.clipart, random.draw_flag(0.35), False, True),
        (bank.lettering, has_lettering, True, False),
        (bank.clipart, random.draw_flag(0.3), False, False),
        (bank.lettering, random.draw_flag(0.35), False, False),
    ]
    for items, presence, is_main, may_repeat in layers:
        xy = _draw_layer_coordinates(random, size, is_main, may_repeat)
        color, coverage = _color_layer(sample_image(random.draw_items(items), xy, "zeros"), random, is_dark)
        coverage = coverage * presence * has_layers
        artwork = artwork * (1 - coverage) + torch.cat([color * coverage, coverage], 1)
    return artwork


def perturb_colors(rgb: Tensor, random: BatchRandom, strength: Tensor) -> Tensor:
    """As another printer or camera would reproduce them. `strength` runs from 0 to 1."""
    rgb = rgb + strength * random.draw_uniform(-0.5, 0.45) * (convert_to_gray(rgb) - rgb)
    rgb = rgb + 0.06 * strength * random.draw_normal(3) * (rgb.roll(1, 1) - rgb)
    phase = (rgb * 3 * random.draw_normal(3)).sum(1, keepdim=True) + random.draw_angle()
    rgb = rgb + strength * (0.035 * random.draw_normal() + 0.015 * random.draw_normal(3)) * phase.sin()
    return rgb.clamp(1e-3, 1) ** (0.18 * strength * random.draw_normal()).exp()


def simulate_ink(artwork: Tensor, random: BatchRandom, strength: Tensor) -> Tensor:
    """The artwork as printed: other colors, strokes that spread or shrink, and sometimes wear."""
    alpha, size = artwork[:, 3:], artwork.shape[-1]
    color = perturb_colors(artwork[:, :3] / (alpha + 1e-4), random, strength)
    alpha = alpha ** (0.5 * strength * random.draw_normal()).exp()
    wear = (random.draw_field(1, size // 3, size) + random.draw_field(1, 6, size) - 1).clamp(0, 1)
    alpha = alpha * (1 - wear * random.draw_uniform(0, 0.7) * random.draw_flag(0.12))
    alpha = alpha * (1 - random.draw_uniform(0, 0.2) * random.draw_flag(0.15))
    return torch.cat([color * alpha, alpha], 1)
