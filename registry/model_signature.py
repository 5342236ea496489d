"""The signature and the input example of each kind of MLflow model."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType, Array

from livetee.geometry.texture import make_checkerboard
from livetee.media.image_io import read_rgb
from livetee.prints.base_print import draw_base_print

EXAMPLE_SIDE, EXAMPLE_MARGIN = 96, 16  # pixels
UINT8 = np.dtype(np.uint8)
PHOTO_SCHEMA = Schema([TensorSpec(UINT8, (-1, -1, 3))])


def _draw_example_photo(image: np.ndarray) -> np.ndarray:
    scale = EXAMPLE_SIDE / max(image.shape[:2])
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.pad(image, [(EXAMPLE_MARGIN, EXAMPLE_MARGIN)] * 2 + [(0, 0)], constant_values=200)


def describe_interface(export_directory: Path, print_directory: Path | None) -> tuple[ModelSignature, Any]:
    """Returns the signature and an input example."""
    design = np.ascontiguousarray(make_checkerboard()[::12, ::12])
    if (export_directory / "draper.onnx").exists():
        # A tensor signature allows neither a tuple for `box` nor optional inputs.
        columns = [ColSpec(AnyType(), name, required=name != "box") for name in ("photo", "design", "box")]
        inputs = Schema([*columns, ColSpec(Array(AnyType()), "mask", required=False)])
        photo = _draw_example_photo(np.full((1, 1, 3), 200, np.uint8))
        box = [EXAMPLE_MARGIN] * 2 + [EXAMPLE_SIDE] * 2
        return ModelSignature(inputs, PHOTO_SCHEMA), {
            "photo": photo.tolist(),
            "design": design.tolist(),
            "box": box,
        }
    if (print_path := (print_directory or export_directory) / "print.png").exists():
        return ModelSignature(PHOTO_SCHEMA, PHOTO_SCHEMA), _draw_example_photo(read_rgb(print_path))
    print_pixels = draw_base_print(EXAMPLE_SIDE)
    example = {"photo": _draw_example_photo(print_pixels), "print": print_pixels, "design": design}
    return ModelSignature(
        Schema([TensorSpec(UINT8, (-1, -1, -1), name) for name in example]), PHOTO_SCHEMA
    ), example
