"""The paths in a workspace: a git and DVC project that holds prints, designs, data and models."""

import tomllib
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from livetee.errors import LiveteeError
from livetee.model_kinds import ModelKind
from livetee.resources import BUNDLED_MOCKUP_DIRECTORY, BUNDLED_WEIGHTS_DIRECTORY
from livetee.workspace.names import BASE_PRINT, validate_name

FORMAT = 4
MARKER = "livetee.toml"
LOCK_FILE, CODE_FILE = "dvc.lock", "code.yaml"
ARTWORK_DIRECTORY, FOOTAGE_DIRECTORY = "artwork", "footage"
GARMENT_DIRECTORY, LISTING_DIRECTORY = "garments", "listings"
SHIRT_PHOTO_DIRECTORY = f"{ARTWORK_DIRECTORY}/shirts"


class Method(StrEnum):
    """A mock-up method."""

    SURFACE = "surface"
    DIFFUSION = "diffusion"
    PAINT_BY_EXAMPLE = "paint-by-example"  # diffusion without its pixel hint


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def find_enclosing(cls, start: Path | None = None) -> "Workspace | None":
        """The workspace that holds `start`, or the current directory."""
        start = (start or Path.cwd()).resolve()
        for directory in (start, *start.parents):
            if (directory / MARKER).is_file():
                if (version := cls(directory).format_version) not in range(1, FORMAT + 1):
                    raise LiveteeError(
                        f"{directory} is a workspace of format {version}; this livetee reads up to {FORMAT}"
                    )
                return cls(directory)
        return None

    @classmethod
    def require_enclosing(cls, start: Path | None = None) -> "Workspace":
        workspace = cls.find_enclosing(start)
        if workspace is None:
            raise LiveteeError(
                f"{start or Path.cwd()} is not in a workspace; create one with `livetee init DIR`"
            )
        return workspace

    @property
    def format_version(self) -> Any:
        try:
            return tomllib.loads((self.root / MARKER).read_text("utf-8-sig")).get("format")
        except ValueError as error:
            raise LiveteeError(f"cannot read {self.root / MARKER}: {error}") from None

    @property
    def state_directory(self) -> Path:
        """The MLflow store, Prefect's database and locks."""
        (self.root / ".livetee").mkdir(exist_ok=True)
        return self.root / ".livetee"

    @property
    def staging_directory(self) -> Path:
        """Shards and checkpoints of stages that have not finished."""
        (self.state_directory / "unfinished").mkdir(exist_ok=True)
        return self.state_directory / "unfinished"

    @property
    def pinned_locks_directory(self) -> Path:
        """A dvc.lock for the data of each version that was registered from this workspace, in any store."""
        return self.state_directory / "pinned"

    @property
    def mlflow_uri(self) -> str:
        """Of the workspace's local store."""
        return f"sqlite:///{self.state_directory / 'mlflow.db'}"

    def get_image_path(self, kind: str, name: str) -> Path:
        """Only prints and designs have an image."""
        return self.root / kind / f"{name}.png"

    def get_simulation_directory(self, scene_set: str) -> Path:
        return self.root / "data" / "simulations" / scene_set

    def get_scene_directory(self, scene_set: str) -> Path:
        return self.root / "data" / "scenes" / scene_set

    def get_garment_scene_directory(self, preset: str) -> Path:
        return self.root / "data" / "garments" / preset

    def get_latent_directory(self, scene_set: str) -> Path:
        return self.root / "data" / "latents" / scene_set

    def get_pair_directory(self, key: str) -> Path:
        return self.root / "data" / "pairs" / key

    def get_material_directory(self, key: str) -> Path:
        return self.root / "data" / "materials" / key

    def get_drift_reference_path(self, key: str) -> Path:
        return self.root / "data" / "drift" / f"{key}.json"

    def get_report_directory(self, suite: str, key: str) -> Path:
        return self.root / "reports" / suite / key

    def get_model_directory(self, kind: str, key: str) -> Path:
        return self.root / "models" / kind / key

    def get_champion_directory(self, kind: str, key: str) -> Path:
        return self.root / "champions" / kind / key


def get_print_model_directory(workspace: Workspace | None, name: str) -> Path:
    """The image and champion models of a print."""
    if validate_name(name) == BASE_PRINT:
        return BUNDLED_WEIGHTS_DIRECTORY
    if (
        workspace is None
        or not (workspace.get_champion_directory(ModelKind.PRINT, name) / "print.png").is_file()
    ):
        location = f"in {workspace.root}" if workspace else "outside a workspace"
        raise LiveteeError(f"there is no print named {name!r} {location}; add it with `livetee print add`")
    return workspace.get_champion_directory(ModelKind.PRINT, name)


def get_mockup_model_directory(workspace: Workspace | None, method: str) -> Path:
    """The champion's directory, or else that of the shipped models."""
    if method not in list(Method):
        raise LiveteeError(f"there is no method {method!r}; choose from {', '.join(Method)}")
    if workspace and (workspace.get_champion_directory(ModelKind.MOCKUP, method) / "draper.onnx").is_file():
        return workspace.get_champion_directory(ModelKind.MOCKUP, method)
    if method != Method.SURFACE:
        raise LiveteeError(
            f"no {method} model is trained here; in a workspace, run: livetee models mockups {method}"
        )
    return BUNDLED_MOCKUP_DIRECTORY
