"""Baseline locators that regress landmark coordinates, for comparison with the heat map locator."""

from itertools import pairwise

import timm
import torch
from torch import Tensor, nn

from livetee.models.blocks import create_convolution, standardize_image, to_channels_last
from livetee.models.pretrained import fetch_backbone_weights
from livetee.runtime.detection import LANDMARKS, LOCATOR_SAMPLE_SIZE, STRIDE

SIZE = LOCATOR_SAMPLE_SIZE
OUTPUTS = 2 * (LANDMARKS - 2) ** 2  # x and y of the inner landmarks


class KeypointRegressor(nn.Module):
    input_shape = (3, SIZE, SIZE)

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, pixels: Tensor) -> Tensor:
        """(N, landmarks, 2) pixel positions."""
        positions = self.body(to_channels_last(standardize_image(pixels / 255))).float()
        return (positions.unflatten(1, (-1, 2)) / 4 + 0.5) * SIZE


def create_plain_cnn() -> KeypointRegressor:
    """Six convolutions and two hidden layers."""
    widths, strides = (3, 16, 32, 48, 64, 64, 64), (2, 2, 2, 2, 1, 2)
    layers = [
        create_convolution(*pair, stride) for pair, stride in zip(pairwise(widths), strides, strict=True)
    ]
    hidden = [
        nn.Linear(widths[-1] * (SIZE // 32) ** 2, 256),
        nn.LeakyReLU(),
        nn.Linear(256, 128),
        nn.LeakyReLU(),
    ]
    return KeypointRegressor(nn.Sequential(*layers, nn.Flatten(), *hidden, nn.Linear(128, OUTPUTS)))


def create_pretrained_resnet() -> KeypointRegressor:
    return KeypointRegressor(
        timm.create_model("resnet18", num_classes=OUTPUTS, **fetch_backbone_weights("resnet18"))
    )


def decode_landmarks(heat_maps: Tensor) -> Tensor:
    """(N, landmarks, 2) pixel positions from a Locator's output: the centroid around each peak."""
    maps = heat_maps[..., :-1].unflatten(3, (LANDMARKS, LANDMARKS))[..., 1:-1, 1:-1]
    maps = maps.flatten(3).flatten(1, 2).transpose(1, 2)  # (N, landmarks, cells)
    steps = (torch.arange(SIZE // STRIDE, device=heat_maps.device) + 0.5) * STRIDE - 0.5
    cells = torch.cartesian_prod(steps, steps).flip(1)
    weights = maps * (torch.cdist(cells[maps.argmax(dim=2)], cells) < 3 * STRIDE)
    return weights @ cells / weights.sum(dim=2, keepdim=True)


def compute_landmark_error(positions: Tensor, ground_truth: Tensor) -> Tensor:
    """The mean distance in pixels, over the landmarks that `ground_truth` marks as visible."""
    visible = ground_truth[..., 2]
    return ((positions - ground_truth[..., :2]).norm(dim=-1) * visible).sum() / visible.sum()
