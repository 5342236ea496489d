"""A version as an MLflow model. `mlflow.pyfunc` loads it through this module, with nothing pickled."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from livetee.geometry.texture import make_checkerboard
from livetee.runtime.design import Design
from livetee.runtime.mockup import Mockups
from livetee.runtime.template_tracker import TemplateTracker
from livetee.runtime.validation import validate_frame
from livetee.tee import Tee

EXPORT_DIRECTORY = "livetee"
PRINT_DIRECTORY = "print"  # the models of a design's print
MAIN_NETWORKS = ("unet.onnx", "finisher.onnx", "material.onnx", "photo_refiner.onnx", "inpainter.onnx")


def save_model(output_directory: Path, export_directory: Path, print_directory: Path | None) -> None:
    import mlflow
    from mlflow.models.utils import _save_example

    from livetee.registry.model_environment import write_environment_files
    from livetee.registry.model_signature import describe_interface

    shutil.copytree(export_directory, output_directory / EXPORT_DIRECTORY)
    if print_directory:
        shutil.copytree(print_directory, output_directory / PRINT_DIRECTORY)
    model = mlflow.models.Model()
    model.signature, input_example = describe_interface(export_directory, print_directory)
    _save_example(model, input_example, str(output_directory))
    environment_files = write_environment_files(output_directory)
    mlflow.pyfunc.add_to_model(model, loader_module=__name__, data=EXPORT_DIRECTORY, **environment_files)
    if network := next((name for name in MAIN_NETWORKS if (export_directory / name).is_file()), None):
        model.add_flavor("onnx", data=f"{EXPORT_DIRECTORY}/{network}", code=None)
    model.save(str(output_directory / "MLmodel"))


class PhotoModel:
    """A design's version draws that design, and a print's version a checkerboard."""

    def __init__(self, export_directory: Path) -> None:
        is_design = (export_directory / "design.png").exists()
        self.tee = Tee(export_directory.with_name(PRINT_DIRECTORY) if is_design else export_directory)
        aspect = self.tee.tracker.texture.aspect
        self.design = (
            Design.from_version(export_directory, aspect, self.tee.general_finisher)
            if is_design
            else self.tee.design(make_checkerboard())
        )

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """An (H, W, 3) uint8 RGB photo. A version without a signature also takes a batch."""
        photos = np.asarray(model_input)
        if photos.ndim == 4:
            return np.stack([self.predict(photo) for photo in photos])
        return self.tee.apply(photos, self.design)


class MockupModel:
    def __init__(self, export_directory: Path) -> None:
        self.mockups = Mockups(export_directory)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """A dictionary of `photo`, `design`, and `box` or `mask`. A signature makes it a table's row."""
        fields = model_input if isinstance(model_input, dict) else model_input.iloc[0].to_dict()
        photo, design = (np.asarray(fields[name], np.uint8) for name in ("photo", "design"))
        mask = fields.get("mask")
        if mask is not None and (mask := np.asarray(mask)).dtype.kind == "i":  # from JSON
            mask = mask.astype(np.uint8)
        return self.mockups.blank(photo, fields.get("box"), mask).wearing(design)


class TrackerModel:
    def __init__(self, export_directory: Path) -> None:
        self.directory = export_directory

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """A dictionary of the arrays `photo`, `print` and `design`."""
        tracker = TemplateTracker(validate_frame(model_input["print"], "print", (3, 4)), self.directory)
        return Tee(tracker).apply(model_input["photo"], model_input["design"])


def _load_pyfunc(path: str) -> PhotoModel | MockupModel | TrackerModel:
    if Path(path, "draper.onnx").exists():
        return MockupModel(Path(path))
    return (PhotoModel if any(Path(path).glob("*.png")) else TrackerModel)(Path(path))
