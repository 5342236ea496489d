"""A material's generator: a neural texture, and the network that mixes its layers."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from livetee.runtime.material_features import CHANNELS, UNIT_LEVEL, ZERO_LEVEL
from livetee.synth.material_maps import compute_map_size
from livetee.synth.material_pairs import RELIEF_UNIT

# Each layer's gain at the start, and its opacity's logit: the baked texture, a shadow and a highlight.
INITIAL_GAINS, INITIAL_LOGITS = (1, 0.6, 1.35), (-2, -1)
RESIDUAL_SIDE, RESIDUAL_SCALE = 192, 0.05  # the scale slows it down, since few views show each texel
SHADOW_REACH = 0.035  # of the design's longer side; farther cloth stays transparent
TERM_COUNT, WIDTH = 4, 32  # a constant and the three relief maps


class MaterialNetwork(nn.Sequential):
    """Surface features to the opacities of the upper layers. It is pointwise, so it has no orientation."""

    input_shape = (CHANNELS, None, None)

    def __init__(self) -> None:
        head = nn.Conv2d(WIDTH, len(INITIAL_LOGITS), 1)
        head.bias = nn.Parameter(torch.tensor(INITIAL_LOGITS).float())
        super().__init__(
            nn.Conv2d(CHANNELS, WIDTH, 1),
            nn.SiLU(),
            nn.Conv2d(WIDTH, WIDTH, 1),
            nn.SiLU(),
            head,
            nn.Sigmoid(),
        )

    def forward(self, features: Tensor) -> Tensor:
        return super().forward((features.float() - ZERO_LEVEL) / (2 * UNIT_LEVEL))


def compute_texture_terms(baked: np.ndarray, relief: np.ndarray, side: int | None = None) -> Tensor:
    """(6, TERM_COUNT, H, W): premultiplied RGB, alpha, ink and cloth, times a constant and each relief map.

    Layers are linear in these, so those learned with a longer side of `side` pixels hold at full size.
    """
    rgba = baked / np.float32(255)
    rgb, alpha = rgba[..., :3] * rgba[..., 3:], rgba[..., 3:]
    ink = (2 * alpha - 1).clip(0)  # contact shadows are fainter than this
    distance = cv2.distanceTransform((alpha < 0.2).view(np.uint8), cv2.DIST_L2, 5)[..., None]
    cloth = (1 - alpha) * (3 - 3 * distance / (SHADOW_REACH * max(baked.shape))).clip(0, 1)
    factors = np.dstack([np.ones_like(alpha), relief / np.float32(RELIEF_UNIT) - 1])
    planes = [plane[..., None] * factors for plane in cv2.split(np.dstack([rgb, alpha, ink, cloth]))]
    if side and side < max(baked.shape[:2]):
        size = compute_map_size(baked.shape[1] / len(baked), side)
        planes = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes]
    return torch.from_numpy(np.stack(planes)).permute(0, 3, 1, 2).contiguous()


class NeuralTexture(nn.Module):
    """Learned combinations of the flat renders, which keep their full resolution, and a learned residual."""

    def __init__(self) -> None:
        super().__init__()
        shape = len(INITIAL_GAINS), TERM_COUNT
        self.diffuse, self.specular, self.shadow = (nn.Parameter(torch.zeros(shape)) for _ in range(3))
        self.residual = nn.Parameter(torch.zeros(len(INITIAL_GAINS), 2, RESIDUAL_SIDE, RESIDUAL_SIDE))

    def forward(self, terms: Tensor) -> Tensor:
        """(layers, 4, H, W) premultiplied RGBA from 0 to 1."""
        rgb, alpha, ink, cloth = terms[:3], terms[3, 0], terms[4], terms[5]
        residual = RESIDUAL_SCALE * F.interpolate(self.residual, terms.shape[2:], mode="bilinear")
        gain = terms.new_tensor(INITIAL_GAINS)[:, None, None, None] + residual[:, :1]
        color = rgb[:, 0] * gain + torch.einsum("lt,cthw->lchw", self.diffuse, rgb)
        color = (
            color
            + torch.einsum("lt,thw->lhw", self.specular / 4, ink)[:, None]
            + residual[:, 1:] * ink[0] / 2
        )
        # No constant term, and a threshold: cloth that the relief does not shade stays transparent.
        shadow = torch.einsum("lt,thw->lhw", (0.3 + self.shadow[:, 1:]), -cloth[1:])
        alpha = (alpha + (shadow - 0.03).relu()).clamp(max=1)[:, None]
        return torch.cat([color.clamp(min=0).minimum(alpha), alpha], dim=1)


class MaterialGenerator(nn.Module):
    def __init__(self, terms: Tensor) -> None:
        super().__init__()
        self.network, self.texture = MaterialNetwork(), NeuralTexture()
        self.terms: Tensor
        self.register_buffer("terms", terms, persistent=False)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The opacities, and the layers."""
        with torch.autocast(features.device.type, enabled=False):
            return self.network(features), self.texture(self.terms)

    @torch.no_grad()
    def export_layers(self) -> np.ndarray:
        """(layers, H, W, 4) uint8 RGBA with straight alpha."""
        color, alpha = self.texture(self.terms).split([3, 1], dim=1)
        layers = torch.cat([color / alpha.clamp(min=1e-3), alpha], dim=1)
        return (255 * layers).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
