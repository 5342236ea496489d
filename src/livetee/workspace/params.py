"""The schema of params.yaml, which the user edits."""

import zoneinfo
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)
from ruamel.yaml import YAML

from livetee.errors import LiveteeError
from livetee.utils.atomic_write import write_atomically
from livetee.utils.yaml_io import read_yaml
from livetee.workspace.layout import Workspace
from livetee.workspace.names import BASE_PRINT, validate_name
from livetee.workspace.training_config import TrainingConfig

Name = Annotated[str, AfterValidator(validate_name)]
Backbone = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.]*$")]


@contextmanager
def edit_params(workspace: Workspace) -> Iterator[Any]:
    """Yields the parsed file, and writes it back with its comments and layout."""
    params, yaml = read_yaml(workspace.root / "params.yaml", keep_comments=True), YAML()
    yield params
    yaml.width = 4096
    with write_atomically(workspace.root / "params.yaml") as temporary_path:
        yaml.dump(params, temporary_path)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def read_file(cls, path: Path) -> Self:
        try:
            return cls.model_validate(read_yaml(path))
        except ValidationError as error:
            first_error = error.errors()[0]
            raise LiveteeError(
                f"{path.name}: {'.'.join(map(str, first_error['loc'])) or 'top'}: {first_error['msg']}"
            ) from None


class SimulationConfig(Settings):
    train: PositiveInt
    valid: PositiveInt
    test: PositiveInt
    frames: int = Field(ge=2)


class RenderConfig(Settings):
    size: int = Field(ge=64, le=2048, multiple_of=16)
    samples: PositiveInt


class SceneConfig(RenderConfig):
    views: PositiveInt


class PairConfig(RenderConfig):
    count: PositiveInt


class GarmentSceneConfig(RenderConfig):
    train: PositiveInt
    valid: PositiveInt
    test: PositiveInt


class MaterialPairConfig(RenderConfig):
    train: PositiveInt
    valid: int = Field(ge=2)  # the gate needs a variance
    test: PositiveInt
    clip: int = Field(ge=2)
    texture: int = Field(ge=64, le=4096)  # pixels along the longer side of the baked and the learned texture


class FinisherConfig(TrainingConfig):
    sizes: list[Annotated[int, Field(ge=32, le=128, multiple_of=16)]] = Field([80], min_length=1)


class UnetConfig(TrainingConfig):
    sizes: list[Annotated[int, Field(ge=64, le=1024, multiple_of=32)]] = Field(min_length=1)


class LatentsConfig(TrainingConfig):
    size: int = Field(gt=0, le=896, multiple_of=112)
    samples: PositiveInt


class DiffusionConfig(TrainingConfig):
    width: int = Field(gt=0, le=512, multiple_of=8)


class TemplateConfig(TrainingConfig):
    scenes: PositiveInt  # the most that are held in memory, for each split
    cases: int = Field(ge=2)  # held-out photos for the gate, and as many for the report


class Preset(Settings):
    simulate: SimulationConfig
    render: SceneConfig
    pairs: PairConfig
    tune: TemplateConfig
    template_networks: TemplateConfig
    locator: TrainingConfig
    tracker: TrainingConfig
    general_finisher: TrainingConfig
    finisher: FinisherConfig
    material_pairs: MaterialPairConfig | None = None
    material: FinisherConfig | None = None
    encoder: UnetConfig
    unet: UnetConfig
    draper: TrainingConfig
    mockup_finisher: TrainingConfig
    garment_scenes: GarmentSceneConfig | None = None  # only `make weights` needs these two
    garment_network: TrainingConfig | None = None
    latents: LatentsConfig
    diffusion: DiffusionConfig
    critic: TrainingConfig
    adversarial: TrainingConfig


def _validate_timezone(name: str) -> str:
    if name not in zoneinfo.available_timezones():
        raise ValueError(f"{name!r} is not a time zone such as UTC or Europe/Lisbon")
    return name


class ScheduleConfig(Settings):
    timezone: Annotated[str, AfterValidator(_validate_timezone)] = "UTC"
    nightly: str | None = "0 2 * * *"
    refresh: str | None = "0 3 * * 0"
    print: Name = BASE_PRINT
    preset: Name = "standard"
    settle_seconds: float = Field(default=10, gt=0)
    more_simulations: PositiveInt = 4
    most_simulations: PositiveInt = 64


class Params(Settings):
    seed: NonNegativeInt
    latency_budget_ms: float = Field(gt=0)
    stage_timeout_seconds: float = Field(default=172800, gt=0)
    schedule: ScheduleConfig = ScheduleConfig()
    presets: dict[Name, Preset]

    @classmethod
    def from_workspace(cls, workspace: Workspace) -> Self:
        return cls.read_file(workspace.root / "params.yaml")

    def get_preset(self, name: str) -> Preset:
        if name not in self.presets:
            raise LiveteeError(f"params.yaml has no preset {name!r}; choose from {', '.join(self.presets)}")
        return self.presets[name]

    def get_material_configs(self, name: str) -> tuple[MaterialPairConfig, FinisherConfig]:
        preset = self.get_preset(name)
        if not (preset.material_pairs and preset.material):
            raise LiveteeError(f"the preset {name!r} in params.yaml needs material_pairs and material")
        return preset.material_pairs, preset.material

    def get_garment_configs(self, name: str) -> tuple[GarmentSceneConfig, TrainingConfig]:
        preset = self.get_preset(name)
        if not (preset.garment_scenes and preset.garment_network):
            raise LiveteeError(f"the preset {name!r} in params.yaml needs garment_scenes and garment_network")
        return preset.garment_scenes, preset.garment_network
