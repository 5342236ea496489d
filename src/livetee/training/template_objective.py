"""The joint loss of the template networks."""

from itertools import batched
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from livetee.datasets.batch_random import BatchRandom
from livetee.datasets.template_samples import INK_MARGIN, SEARCH_SIZE, TemplateBatch
from livetee.geometry.crop import MARGIN, SPAN
from livetee.geometry.surface import MAP_SIZE
from livetee.models.template_matching import STRIDE
from livetee.models.template_refinement import Refiner, TemplateNetworks
from livetee.models.tensor_ops import (
    compute_square_coverage,
    make_crop_grid,
    render_template,
    resize_square,
    sample_image,
)

CROP_SIZE = 2 * MAP_SIZE
DETAIL_VISIBILITY_MARGIN = 1.5  # as INK_MARGIN, so that a fold is not taken for an occluder
MAX_MATCH_ERROR = 0.04  # mean uv error on the ink, above which a result does not count as a match


class BatchSource(Protocol):
    def make_batch(self, count: int, size: int) -> TemplateBatch: ...


def _halve_batch(batch: TemplateBatch) -> TemplateBatch:
    return TemplateBatch(*(F.avg_pool2d(values, 2) if values.shape[-1] > 1 else values for values in batch))


def make_training_inputs(
    synthesizer: BatchSource, step_count: int, batch_size: int, has_search_views: bool = True
) -> list[tuple[Tensor, ...]]:
    """The arguments of TemplateObjective for several steps, which are cheaper to synthesize together.

    Each has search views (which only the descriptor needs), crops, crops at twice the size, and the motion
    since a previous frame.
    """
    large_count = 2 * -(-batch_size // 8)
    counts = {SEARCH_SIZE: 2 * large_count, CROP_SIZE: 3 * large_count, 2 * CROP_SIZE: large_count}
    fields = [
        values
        for size, count in counts.items()
        if has_search_views or size != SEARCH_SIZE
        for values in synthesizer.make_batch(step_count * count, size)
    ]
    random = BatchRandom(step_count * 4 * large_count, fields[0].device)
    motion = sum(random.draw_field(2, cells, MAP_SIZE) * weight for cells, weight in ((3, 1), (8, 0.25)))
    motion = motion * random.draw_log_uniform(0.002, 0.04)
    motion = motion + random.draw_field(2, 30, MAP_SIZE) * random.draw_log_uniform(0.0002, 0.004)
    return list(
        zip(*(values.chunk(step_count) for values in [*fields, motion, random.draw_uniform()]), strict=True)
    )


def _split_batches(fields: list[Tensor]) -> list[TemplateBatch]:
    return [TemplateBatch(*group) for group in batched(fields, len(TemplateBatch._fields), strict=True)]


def vary_training_inputs(inputs: tuple[Tensor, ...], use_index: int) -> tuple[Tensor, ...]:
    """A step's samples for their use number `use_index`: in another orientation, from other start offsets."""
    *fields, motion, start_choice = inputs
    fields = [values for batch in _split_batches(fields) for values in batch.apply_symmetry(use_index)]
    return *fields, motion.roll(use_index, 0), start_choice.roll(use_index, 0)


def _compute_weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).mean() / (weight.mean() + 1e-3)


def _compute_roughness(error: Tensor, weight: Tensor, limit: float) -> Tensor:
    """The mean absolute difference between neighbors, along both axes."""
    length = weight.shape[-1] - 1
    terms = [
        _compute_weighted_mean(
            error.diff(dim=axis).abs().clamp(max=limit),
            torch.minimum(weight.narrow(axis, 0, length), weight.narrow(axis, 1, length)),
        )
        for axis in (2, 3)
    ]
    return terms[0] + terms[1]


def _compute_offset_loss(offset: Tensor, expected: Tensor, weight: Tensor) -> Tensor:
    """In percent of the print's side. The square root keeps unobservable regions from dominating."""
    error = 100 * (offset - expected)
    distance = (error.square().sum(1, keepdim=True) + 1e-4).sqrt()
    return _compute_weighted_mean(2 * (distance + 0.25).sqrt() - 1, weight) + 1.5 * _compute_roughness(
        error, weight, 2
    )


def _compute_appearance_losses(
    appearance: Tensor, batch: TemplateBatch, visibility_margin: float = 0
) -> dict[str, Tensor]:
    """A ghost of the print in the light shows as roughness of its error."""
    weight = batch.is_match * (0.4 + 0.6 * compute_square_coverage(batch.uv, 20, 0.08))
    on_cloth = weight * (batch.visible > 0.6)
    visibility = F.binary_cross_entropy_with_logits(
        appearance[:, :1] - visibility_margin, batch.visible, reduction="none"
    )
    ink = F.binary_cross_entropy_with_logits(appearance[:, 1:2] - INK_MARGIN, batch.ink, reduction="none")
    level = batch.light[:, :3].mean((1, 2, 3), keepdim=True) + 0.3
    error = ((appearance[:, 2:] - batch.light) / level).clamp(-1, 1)
    return {
        "visibility": 4 * _compute_weighted_mean(visibility, weight),
        "ink": 2 * _compute_weighted_mean(ink * (1 + batch.ink), weight * (batch.visible > 0.1)),
        "light": 5 * _compute_weighted_mean(error.abs(), on_cloth)
        + 14 * _compute_roughness(error, on_cloth, 1),
    }


def _make_pair(batch: TemplateBatch, offset: Tensor) -> Tensor:
    size = batch.photo.shape[-1]
    uv = make_crop_grid(size, offset.device) + resize_square(offset, size)
    return torch.cat([batch.photo, render_template(batch.template, uv)], 1)


class TemplateObjective(nn.Module):
    def __init__(self, networks: TemplateNetworks) -> None:
        super().__init__()
        self.networks = networks

    def _encode_batch(self, batch: TemplateBatch) -> tuple[Tensor, Tensor, Tensor]:
        """The descriptors of the photo and of the template's view, and the view's valid cells."""
        alpha = compute_square_coverage(batch.view_uv, batch.photo.shape[-1] / SPAN)
        view = torch.cat([sample_image(batch.template[:, :3], batch.view_uv), alpha], 1)
        photo = F.pad(batch.photo, (0, 0, 0, 0, 0, 1), value=1)
        frame, template = self.networks.descriptor(torch.cat([photo, view])).chunk(2)
        return frame, template, (F.avg_pool2d(alpha, STRIDE) > 0.05).float()

    def _compute_descriptor_loss(self, batch: TemplateBatch) -> tuple[Tensor, Tensor]:
        """The cross-entropy over template cells, and its logits. Other samples' templates must not match."""
        frame, template, valid = self._encode_batch(batch)
        logits = self.networks.coarse.correlate_descriptors(frame, template, valid)
        printed = batch.visible * batch.is_match * compute_square_coverage(batch.uv, 100)
        coverage = F.avg_pool2d(printed, STRIDE).flatten(2).mT
        xy = F.avg_pool2d(batch.view_xy * printed, STRIDE).flatten(2).mT / (coverage + 1e-6)
        cell_count = valid.shape[-1]
        centers = torch.arange(cell_count, device=xy.device) + 0.5
        along_u, along_v = ((1 - (axis * cell_count - centers).abs()).clamp(min=0) for axis in xy.split(1, 2))
        target = (along_v[..., :, None] * along_u[..., None, :]).flatten(2) * valid.flatten(2)
        target = torch.cat([target * coverage, 0.4 * (1 - coverage)], 2)
        loss = -(target * logits.log_softmax(2)).sum(2).mean() / (coverage.mean() + 0.05)
        mismatched = self.networks.coarse.correlate_descriptors(frame, template.roll(2, 0), valid.roll(2, 0))
        return loss - 0.3 * mismatched.log_softmax(2)[..., -1].mean(), logits

    def compute_losses(self, *inputs: Tensor) -> dict[str, Tensor]:
        """Without search views, the losses of the descriptor and the coarse matcher are omitted."""
        *fields, motion, start_choice = inputs
        *search, small, large = _split_batches(fields)
        crops = TemplateBatch(*map(torch.cat, zip(_halve_batch(large), small, strict=True)))
        losses = {}
        if search:
            losses["search"] = 0.4 * self._compute_descriptor_loss(*search)[0]
            descriptor_loss, logits = self._compute_descriptor_loss(crops)
            losses["descriptor"] = 0.2 * descriptor_loss
        else:
            logits = self.networks.coarse.correlate_descriptors(*self._encode_batch(crops))

        maps, grid = _halve_batch(crops), make_crop_grid(MAP_SIZE, motion.device)
        on_print, is_visible = compute_square_coverage(maps.uv, 57, 0.035), (maps.visible > 0.6).float()
        # Hidden cells get a little weight, so that the offset stays a usable start for the next frame.
        weight = maps.is_match * (is_visible * (0.15 + 0.85 * on_print) + 0.03 * maps.front + 0.005)
        expected = torch.where(maps.front > 0.01, maps.uv - grid, (maps.uv - grid).clamp(-0.25, 0.25)).clamp(
            -1, 1
        )
        coarse = resize_square(self.networks.coarse.estimate_offset(logits), MAP_SIZE)
        if search:
            losses["coarse"] = 0.3 * _compute_offset_loss(coarse, expected, weight)
        smoothed = F.avg_pool2d(expected * (is_visible + 0.02), 4) / F.avg_pool2d(is_visible + 0.02, 4)
        previous = sample_image(smoothed, (grid + MARGIN + motion) / SPAN) + motion
        ink_weight = on_print * is_visible * (maps.ink + 0.02)

        def run_refiner(
            name: str, refiner: Refiner, coarse_probability: float, detailed: TemplateBatch
        ) -> None:
            offset = torch.where(start_choice < coarse_probability, coarse.detach(), previous)
            for iteration in range(2):
                offset, appearance, match = refiner(_make_pair(crops, offset), offset)
                error = (offset.detach() - expected).square().sum(1, keepdim=True).sqrt()
                mean_error = ((error * ink_weight).sum((1, 2, 3)) + 0.05) / (ink_weight.sum((1, 2, 3)) + 1e-3)
                is_match = maps.is_match.flatten() * (mean_error < MAX_MATCH_ERROR)
                terms = _compute_appearance_losses(appearance, maps) | {
                    "offset": 1.5 * _compute_offset_loss(offset, expected, weight),
                    "match": F.binary_cross_entropy_with_logits(match, is_match),
                }
                losses.update({f"{name}_{term}_{iteration}": value for term, value in terms.items()})
                offset = offset.detach()
            count, size = len(detailed.photo), detailed.photo.shape[-1]
            prior = resize_square(appearance.detach()[:count], size)
            terms = _compute_appearance_losses(
                self.networks.detail(_make_pair(detailed, offset[:count]), prior),
                detailed,
                DETAIL_VISIBILITY_MARGIN,
            )
            losses.update({f"{name}_{term}_detail": value for term, value in terms.items()})

        run_refiner("photo", self.networks.photo_refiner, 0.5, large)
        first_half = TemplateBatch(*(values[: len(values) // 2] for values in crops))
        run_refiner("video", self.networks.video_refiner, 0.4, first_half)
        return losses

    def forward(self, inputs: tuple[Tensor, ...]) -> Tensor:
        return torch.stack(list(self.compute_losses(*inputs).values())).sum()
