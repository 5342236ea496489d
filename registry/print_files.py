"""The files that accompany template networks in a print's directory."""

import filecmp
import shutil
from pathlib import Path

from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY, BUNDLED_WEIGHTS_DIRECTORY


def copy_print_files(image_path: Path, output_directory: Path) -> None:
    """The image, and the general finisher's weights, from which the print's designs start training."""
    shutil.copyfile(image_path, output_directory / "print.png")
    shutil.copyfile(
        BUNDLED_WEIGHTS_DIRECTORY / "finisher.safetensors", output_directory / "finisher.safetensors"
    )


def copy_untuned_print(image_path: Path, output_directory: Path) -> None:
    """A directory that serves the print through the shipped networks."""
    copy_print_files(image_path, output_directory)
    for file in BUNDLED_TEMPLATE_DIRECTORY.glob("*.onnx"):
        shutil.copyfile(file, output_directory / file.name)


def has_shipped_files(directory: Path) -> bool:
    """Whether the copies from `copy_untuned_print` equal this installation's files."""
    files = [BUNDLED_WEIGHTS_DIRECTORY / "finisher.safetensors", *BUNDLED_TEMPLATE_DIRECTORY.glob("*.onnx")]
    return all(
        (directory / file.name).is_file() and filecmp.cmp(file, directory / file.name) for file in files
    )
