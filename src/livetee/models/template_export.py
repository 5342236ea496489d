"""The template networks as ONNX files. These keep the parameters' names, so training can resume from them."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from livetee.geometry.surface import MAP_SIZE
from livetee.models.onnx_export import compare_outputs
from livetee.models.template_matching import GRID_SIZE
from livetee.models.template_refinement import TemplateNetworks
from livetee.runtime.onnx_session import FORMAT


class _ServingGraph(nn.Module):
    """Takes uint8 images channels first and float maps channels last, and returns maps channels last."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(
            *(
                values / 255 if values.dtype == torch.uint8 else values.permute(0, 3, 1, 2)
                for values in inputs
            )
        )
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        return tuple(values.permute(0, 2, 3, 1) if values.ndim == 4 else values for values in outputs)


def _make_example_inputs(side: int) -> dict[str, dict[str, Tensor]]:
    """For each network. The descriptor's and the detail network's are `side` px square."""
    rng = np.random.default_rng(0)

    def make_image(channels: int, size: int) -> Tensor:
        coarse = torch.from_numpy(rng.uniform(0, 255, (1, channels, 20, 20)))
        return nn.functional.interpolate(coarse, size, mode="bilinear").byte()

    def make_map(channels: int, size: int, scale: float) -> Tensor:
        return (make_image(channels, size) / 255 * scale).permute(0, 2, 3, 1).contiguous()

    refiner_inputs = {"pixels": make_image(7, 2 * MAP_SIZE), "offset": make_map(2, MAP_SIZE, 0.02)}
    crop, template, valid = (make_map(channels, GRID_SIZE, channels**-0.5) for channels in (64, 64, 1))
    return {
        "descriptor": {"pixels": make_image(4, side)},
        "coarse": {"crop": crop, "template": template, "valid": valid},
        "photo_refiner": refiner_inputs,
        "video_refiner": refiner_inputs,
        "detail": {"pixels": make_image(7, side), "appearance": make_map(6, side, 1)},
    }


def _store_kernels_as_float16(graph: onnx.GraphProto) -> None:
    """Halves the file. ONNX Runtime folds the casts when it loads the graph."""
    for tensor in graph.initializer:
        if len(tensor.dims) == 4:
            name = tensor.name
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}:16")
            )
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )


def export_template_networks(networks: TemplateNetworks, directory: Path) -> None:
    """Writes and checks NAME.onnx for each network. Rounds the kernels to float16 in place."""
    networks.cpu().eval().to(memory_format=torch.contiguous_format)
    for parameter in networks.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.half().float()
    examples, checks = _make_example_inputs(64), _make_example_inputs(96)
    dynamic_axes = {"pixels": {2: "height", 3: "width"}, "appearance": {1: "height", 2: "width"}}
    for name, network in networks.named_children():
        model, inputs, path = _ServingGraph(network).eval(), examples[name], directory / f"{name}.onnx"
        axes = {key: dynamic_axes[key] for key in inputs} if name in ("descriptor", "detail") else None
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                model,
                tuple(inputs.values()),
                path,
                input_names=list(inputs),
                dynamic_axes=axes,
                dynamo=False,
                do_constant_folding=False,  # folding merges batch normalization, and renames the kernels
                keep_initializers_as_inputs=True,  # otherwise equal parameters are merged
            )
        exported = onnx.load(path)
        del exported.graph.input[len(inputs) :]
        _store_kernels_as_float16(exported.graph)
        onnx.helper.set_model_props(exported, {"livetee_format": FORMAT})
        onnx.save(exported, path)
        compare_outputs(model, path, *checks[name].values())


def load_template_networks(directory: Path) -> TemplateNetworks:
    """From the files that `export_template_networks` wrote."""
    networks = TemplateNetworks()
    for name, network in networks.named_children():
        stored = {
            tensor.name.removeprefix("network.").removesuffix(":16"): torch.tensor(
                numpy_helper.to_array(tensor)
            )
            for tensor in onnx.load(directory / f"{name}.onnx").graph.initializer
        }
        counters = {key: value for key, value in network.state_dict().items() if key.endswith("_tracked")}
        network.load_state_dict(counters | stored)
    return networks.eval()
