"""Muon for spatial convolutions and Adam for the rest, and the precision that they run in."""

import math
from collections import defaultdict
from collections.abc import Iterable

import torch
from fastai.optimizer import Optimizer
from torch import Tensor

SQUARE_MOMENTUM, WEIGHT_DECAY, EPSILON = 0.99, 0.05, 1e-7


def autocast_bfloat16(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    is_native = {
        "cpu": torch.cpu._is_avx512_bf16_supported,
        "cuda": lambda: torch.cuda.is_bf16_supported(including_emulation=False),
    }
    # CUDA graphs cannot capture the cache of cast weights.
    return torch.autocast(
        device.type, torch.bfloat16, is_native.get(device.type, bool)(), cache_enabled=False
    )


def _orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Four Newton-Schulz iterations on (count, rows, columns)."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    with autocast_bfloat16(matrices.device):
        for _ in range(4):
            gram = matrices @ matrices.mT
            polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices.float()


class MuonAdam(Optimizer):
    """Updates all tensors of a kind in one call, since a GPU is otherwise bound by kernel launches."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, [], lr=lr, mom=0.9)

    def zero_grad(self) -> None:
        for parameter in self.param_lists.concat():
            parameter.grad = None

    def _get_moments(self, parameters: list[Tensor], name: str) -> list[Tensor]:
        for parameter in parameters:
            if name not in self.state[parameter]:
                self.state[parameter][name] = torch.zeros_like(parameter)
        return [self.state[parameter][name] for parameter in parameters]

    def _apply_update(self, parameters: list[Tensor], is_spatial: bool, rate: float, momentum: float) -> None:
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        averages = self._get_moments(parameters, "grad_avg")
        torch._foreach_lerp_(averages, gradients, 1 - momentum)
        decayed = [parameter for parameter in parameters if self.state[parameter].get("do_wd", True)]
        if decayed:
            torch._foreach_mul_(decayed, 1 - rate * WEIGHT_DECAY)
        if is_spatial:
            directions = torch.stack(gradients).lerp(torch.stack(averages), momentum)
            matrices = _orthogonalize_matrices(directions.flatten(2))
            updates = directions.copy_(matrices.view(directions.shape)).unbind()
            torch._foreach_add_(parameters, updates, alpha=-rate * 0.2 * math.sqrt(max(matrices.shape[1:])))
            return
        state = self.state[parameters[0]]
        step = state["step"] = state.get("step", 0) + 1
        squares = self._get_moments(parameters, "sqr_avg")
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - SQUARE_MOMENTUM)
        deviations = torch._foreach_sqrt(torch._foreach_div(squares, 1 - SQUARE_MOMENTUM**step))
        torch._foreach_add_(deviations, EPSILON)
        torch._foreach_addcdiv_(parameters, averages, deviations, -rate / (1 - momentum**step))

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        for group in self.param_groups:
            by_shape: dict[torch.Size | None, list[Tensor]] = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    is_spatial = parameter.ndim == 4 and parameter.shape[-1] > 1
                    by_shape[parameter.shape if is_spatial else None].append(parameter)
            for shape, parameters in by_shape.items():
                self._apply_update(parameters, shape is not None, group["lr"], group["mom"])
