"""VGG-16 features, for perceptual losses and metrics."""

from itertools import pairwise

import torch
from safetensors import safe_open
from torch import Tensor, nn

from livetee.models.blocks import standardize_image
from livetee.models.pretrained import fetch_vgg_weights


class VggFeatures(nn.Module):
    """VGG-16 activations at relu1_2, relu2_2 and relu3_3, for sRGB images from 0 to 1."""

    TAPS = (3, 8, 15)

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for input_width, width in pairwise((3, 64, 64, 128, 128, 256, 256, 256)):
            layers += [nn.MaxPool2d(2)] * (3 < input_width < width)
            layers += [nn.Conv2d(input_width, width, 3, padding=1, device="meta"), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers)  # importing timm for these would take two seconds
        with safe_open(fetch_vgg_weights(), "pt") as stored:
            weights = {name: stored.get_tensor(f"features.{name}") for name in self.layers.state_dict()}
        self.layers.load_state_dict(weights, assign=True)
        self.requires_grad_(False)

    def forward(self, image: Tensor) -> list[Tensor]:
        x, features = standardize_image(image).contiguous(memory_format=torch.channels_last), []
        for index, layer in enumerate(self.layers):
            x = layer(x)
            if index in self.TAPS:
                features.append(x.float())
        return features
