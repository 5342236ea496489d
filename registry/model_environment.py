"""The requirements of an MLflow model. livetee is in no package index, so the model carries a wheel of it."""

import base64
import hashlib
import platform
import zipfile
from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement

from livetee.registry.provenance import list_archived_sources


def _write_wheel(path: Path) -> None:
    """The source only: a model has its own weights."""
    metadata_directory = f"livetee-{version('livetee')}.dist-info"
    files = {name: file.read_bytes() for name, file in list_archived_sources().items()}
    files[f"{metadata_directory}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: livetee\nVersion: {version('livetee')}\n".encode()
    )
    files[f"{metadata_directory}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        record = f"{metadata_directory}/RECORD,,\n"
        for name, content in files.items():
            wheel.writestr(name, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            record += f"{name},sha256={digest},{len(content)}\n"
        wheel.writestr(f"{metadata_directory}/RECORD", record)


def write_environment_files(model_directory: Path) -> dict[str, str]:
    """Returns the arguments that name those files for `mlflow.pyfunc.add_to_model`."""
    wheel_path = f"wheels/livetee-{version('livetee')}-py3-none-any.whl"
    _write_wheel(model_directory / wheel_path)
    requirements = [item for item in map(Requirement, requires("livetee") or ()) if not item.marker]
    pins = [f"{item.name}=={version(item.name)}" for item in (Requirement("mlflow"), *requirements)]
    python, pip_arguments = platform.python_version(), "[-r requirements.txt]"
    files = {
        "requirements.txt": "\n".join([*pins, wheel_path]),
        "python_env.yaml": f"python: {python}\nbuild_dependencies: [pip]\ndependencies: {pip_arguments}",
        "conda.yaml": f"channels: [conda-forge]\ndependencies: [python={python}, pip, pip: {pip_arguments}]",
    }
    for name, text in files.items():
        (model_directory / name).write_text(f"{text}\n")
    return {"python_env": "python_env.yaml", "conda_env": "conda.yaml"}
