"""Reads and writes safetensors files."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import nn

from livetee.models.networks import Finisher, Locator, Tracker
from livetee.runtime.onnx_session import FORMAT

NETWORKS: dict[str, type[nn.Module]] = {"locator": Locator, "tracker": Tracker, "finisher": Finisher}


def create_generator(backbone: str, size: int) -> Any:
    """A design's generator: a U-Net for `size` pixels, or a finisher if `backbone` is empty."""
    if not backbone:
        return Finisher()
    from livetee.models.unet import Unet  # loads fastai's vision stack

    return Unet(backbone, size)


def save_weights(model: nn.Module, path: Path) -> None:
    """Store tensors as float16 unless they overflow it, which halves the file size."""
    state = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    halved = {
        name: value.half() if value.is_floating_point() and value.half().isfinite().all() else value
        for name, value in state.items()
    }
    save_file(halved, path, metadata={"livetee_format": FORMAT})


def load_weights(path: Path, model: nn.Module | None = None) -> nn.Module:
    """Into `model`, or else into the network that the file's stem names."""
    model = NETWORKS[path.stem]() if model is None else model
    model.load_state_dict(load_file(path))
    return model.eval()
