"""ONNX export and its parity check."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from livetee.errors import LiveteeError
from livetee.runtime.onnx_session import FORMAT, Network

TOLERANCE = 1e-4


def _make_example_input(model: Any, height: int, width: int) -> torch.Tensor:
    """A smooth uint8 input of `height` x `width`, unless the model's `input_shape` is fixed.

    On white noise, an EfficientNet's activations grow until rounding errors dominate.
    """
    shape = [fixed or free for fixed, free in zip(model.input_shape, (0, height, width), strict=True)]
    coarse = torch.from_numpy(np.random.default_rng(0).uniform(0, 255, (1, shape[0], 9, 9)))
    return nn.functional.interpolate(coarse, shape[1:], mode="bilinear").byte()


def check_export(model: nn.Module, path: Path) -> float:
    """`compare_outputs` at a size not used for tracing."""
    return compare_outputs(model, path, _make_example_input(model, 96, 160))


def compare_outputs(model: nn.Module, path: Path, *inputs: torch.Tensor) -> float:
    """The largest relative error between ONNX Runtime and torch. Raises LiveteeError above TOLERANCE."""
    with torch.no_grad():
        outputs = model(*inputs)
    expected = outputs if isinstance(outputs, tuple) else [outputs]
    actual = Network(path, gpu=False)(*(values[0].numpy() for values in inputs))
    relative_error = max(
        float(np.abs(a[0].numpy() - b).max() / (np.abs(b).max() + 1))
        for a, b in zip(expected, actual, strict=True)
    )
    if not relative_error < TOLERANCE:
        raise LiveteeError(
            f"{path.name} differs from its torch model by {relative_error:.2g}; the limit is {TOLERANCE:g}"
        )
    return relative_error


def export_network(model: Any, path: Path) -> float:
    """Write `model` as ONNX and return the relative error from `check_export`."""
    dynamic_axes = None if all(model.input_shape) else {"pixels": {2: "height", 3: "width"}}
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a tenth of the time of the newer one, and stores no source paths.
        example = (_make_example_input(model, 64, 64),)
        torch.onnx.export(
            model, example, path, input_names=["pixels"], dynamic_axes=dynamic_axes, dynamo=False
        )
    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {"livetee_format": FORMAT})
    onnx.save(graph, path)
    return check_export(model, path)
