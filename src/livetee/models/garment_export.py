"""The garment network as an ONNX file."""

from pathlib import Path

import onnx
import torch

from livetee.models.garment_network import GarmentNetwork
from livetee.models.onnx_export import export_network
from livetee.models.template_export import _store_kernels_as_float16


def export_garment_network(network: GarmentNetwork, path: Path) -> None:
    """Checks the export in float32, and then rounds its kernels to float16, which halves the file."""
    export_network(network.cpu().eval().to(memory_format=torch.contiguous_format), path)
    exported = onnx.load(path)
    _store_kernels_as_float16(exported.graph)
    onnx.save(exported, path)
