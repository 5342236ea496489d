"""Blender's virtual environment: bpy has builds for Python 3.13 only, and livetee runs on 3.14.

`python -m livetee.synth.blender_environment ARGUMENTS` runs that environment's Python with those arguments.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import requires
from pathlib import Path

import platformdirs
from filelock import FileLock
from packaging.requirements import Requirement
from uv import find_uv_bin

from livetee.errors import LiveteeError, print_error
from livetee.resources import PACKAGE_DIRECTORY
from livetee.workspace.scaffold import TEMPLATE

PYTHON_VERSION = "3.13"
HOME_VARIABLE = "LIVETEE_BLENDER_HOME"
CONSTRAINTS_FILE = TEMPLATE / "constraints-blender.txt"


def list_requirements() -> list[str]:
    """The plain install's requirements and those of the `blender` extra, without their markers."""
    marker_values = {"extra": "blender", "python_version": PYTHON_VERSION}
    return [
        line.partition(";")[0]
        for line in requires("livetee") or ()
        if not (marker := Requirement(line).marker) or marker.evaluate(marker_values)
    ]


def _run_uv(arguments: list[str | Path], remedy: str, directory: Path) -> None:
    result = subprocess.run(
        [find_uv_bin(), "--quiet", *arguments],
        cwd=directory,
        env=os.environ | {"PYENV_VERSION": PYTHON_VERSION},  # an inactive pyenv shim exits with an error
        capture_output=True,
        errors="replace",
    )
    if result.returncode:
        cause = result.stderr.rpartition("error:")[2].strip()[:300]
        raise LiveteeError(f"cannot set up Blender in {directory} ({cause}); {remedy}")


def ensure_environment() -> Path:
    """Creates the environment unless it is complete, and returns the path of its interpreter."""
    requirements, constraints = list_requirements(), CONSTRAINTS_FILE.read_text()
    key = hashlib.sha256(repr((requirements, constraints)).encode()).hexdigest()[:12]
    home = Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_cache_path("livetee") / "blender")
    directory = home.expanduser().absolute() / key
    python = directory / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    complete_marker = directory / "complete"
    if complete_marker.exists() and python.exists():  # checked without the lock, for a read-only directory
        return python
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        if not (complete_marker.exists() and python.exists()):
            print(f"  installing Blender in {directory}, once", file=sys.stderr, flush=True)
            _run_uv(
                ["venv", "--clear", "--no-project", "--python", PYTHON_VERSION, directory],
                remedy=f"install Python {PYTHON_VERSION} and put it on PATH",
                directory=directory.parent,
            )
            (directory / "constraints.txt").write_text(constraints)  # uv splits that option's value at spaces
            _run_uv(
                [
                    "pip",
                    "install",
                    "--compile-bytecode",
                    "--python",
                    python,
                    "--constraint",
                    "constraints.txt",
                    *requirements,
                ],
                remedy="check the network, and that bpy has a build for this platform",
                directory=directory,
            )
            complete_marker.touch()
    return python


@contextmanager
def prepare_interpreter() -> Iterator[tuple[Path, dict[str, str]]]:
    """Yields Blender's interpreter, and the environment variables under which it imports this livetee."""
    python = ensure_environment()
    with tempfile.TemporaryDirectory() as directory:  # Blender leaves files in TMPDIR
        # The package's parent directory cannot go on PYTHONPATH: it holds extension modules for Python 3.14.
        Path(directory, "livetee").symlink_to(PACKAGE_DIRECTORY, target_is_directory=True)
        yield python, {"PYTHONPATH": directory, "TMPDIR": directory}


if __name__ == "__main__":
    try:
        with prepare_interpreter() as (interpreter, variables):
            sys.exit(subprocess.run([interpreter, *sys.argv[1:]], env=os.environ | variables).returncode)
    except LiveteeError as error:
        print_error(error)
        sys.exit(1)
