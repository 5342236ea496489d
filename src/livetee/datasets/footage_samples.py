"""Self-supervised samples: real frames, labeled by the photo path, and then warped and recolored."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from livetee.datasets.batch_random import BatchRandom
from livetee.datasets.camera_synthesis import apply_random_blur, record_images
from livetee.datasets.template_samples import INK_MARGIN, STORED_SCALES, TemplateBatch, TemplateSynthesizer
from livetee.geometry.crop import MARGIN, SPAN, make_uv_grid
from livetee.geometry.surface import Surface
from livetee.geometry.transforms import resize_image
from livetee.models.tensor_ops import (
    compute_square_coverage,
    make_centered_grid,
    make_crop_grid,
    resize_square,
    rotate_points,
    sample_image,
)
from livetee.runtime.template import Template

LABEL_SIZE = 320  # pixels a side of a labeled crop
FOOTAGE_FRACTION = 0.4  # of the samples


class LabeledFrame(NamedTuple):
    rgb: np.ndarray
    surface: Surface
    template: Template


@dataclass(frozen=True)
class FootageBank:
    maps: Tensor  # (frames, 11, S, S): RGB, uv, the probabilities of visible cloth and of ink, and light
    templates: Tensor  # (frames, 4, T, T)


def create_footage_bank(frames: Iterable[LabeledFrame], device: torch.device) -> FootageBank | None:
    """None if there are no `frames`."""
    maps, templates, size = [], [], (LABEL_SIZE, LABEL_SIZE)
    for rgb, surface, template in frames:
        assert surface.appearance is not None
        offset = surface.offset if surface.fine_offset is None else surface.fine_offset
        appearance = resize_image(surface.appearance, size)
        photo = surface.crop.extract_pixels(rgb, LABEL_SIZE) / np.float32(255)
        probabilities = 0.5 + 0.5 * np.tanh((appearance[..., :2] - np.float32([0, INK_MARGIN])) / 2)
        uv = make_uv_grid(LABEL_SIZE) + resize_image(offset, size)
        maps.append(np.dstack([photo, uv, probabilities, appearance[..., 2:].clip(0)]))
        templates.append(template.get_square(LABEL_SIZE * 4 // 5) / np.float32(255))
    if not maps:
        return None
    return FootageBank(
        *(torch.from_numpy(np.stack(arrays)).to(device).permute(0, 3, 1, 2) for arrays in (maps, templates))
    )


def make_footage_batch(bank: FootageBank, count: int, size: int) -> TemplateBatch:
    """Crops with a random pose error, deformation, exposure, blur and noise. The labels follow the warp."""
    random = BatchRandom(count, bank.maps.device)
    indices = torch.randint(len(bank.maps), (count,), device=random.device)
    error = random.draw_uniform(0.1, 1)
    xy = rotate_points(make_centered_grid(size, random.device), 0.16 * error * random.draw_normal())
    xy = xy * (0.08 * error * random.draw_normal(2)).exp() + 0.5 + 0.04 * error * random.draw_normal(2)
    xy = xy + error * (0.015 * random.draw_field(2, 4, size) + 0.003 * random.draw_field(2, 9, size))
    source = F.avg_pool2d(bank.maps[indices], LABEL_SIZE // size)
    photo, uv, visible, ink, light = sample_image(source, xy).split([3, 2, 1, 1, 4], 1)
    uv = uv + SPAN * (xy - xy.clamp(0, 1))
    in_crop = compute_square_coverage(xy, size)
    gain = (0.15 * random.draw_normal() - 0.1 + 0.08 * random.draw_field(1, 3, size)).exp()
    color_gain = gain * (0.04 * random.draw_normal(3)).exp()
    photo = apply_random_blur((photo * color_gain * in_crop).clamp(0, 1), random, size / 120)
    return TemplateBatch(
        photo=record_images([photo], STORED_SCALES[size], 0.02)[0],
        template=resize_square(bank.templates[indices], size * 4 // 5, antialias=True),
        uv=uv,
        visible=visible * in_crop,
        front=visible * in_crop,
        ink=ink * in_crop,
        light=light * torch.cat([color_gain, gain], 1),
        is_match=torch.ones_like(error),
        view_uv=make_crop_grid(size, random.device).expand_as(uv),
        view_xy=(uv + MARGIN) / SPAN,
    )


@dataclass(frozen=True)
class FootageMixer:
    """Replaces some synthetic crops with footage. The others keep exact labels and hard negatives."""

    synthesizer: TemplateSynthesizer
    bank: FootageBank

    @torch.no_grad()
    def make_batch(self, count: int, size: int) -> TemplateBatch:
        synthetic_count = 2 * max(round(count * (1 - FOOTAGE_FRACTION) / 2), 1)
        synthetic = self.synthesizer.make_batch(synthetic_count, size)
        if synthetic_count == count:
            return synthetic
        footage, order = make_footage_batch(self.bank, count - synthetic_count, size), torch.randperm(count)
        return TemplateBatch(*(torch.cat(parts)[order] for parts in zip(synthetic, footage, strict=True)))
