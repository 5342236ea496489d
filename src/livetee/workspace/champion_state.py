"""The gate's last decision, stored beside a champion's directory. Reading it needs no MLflow."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from livetee.model_kinds import BASELINE_LABELS, MODEL_SPECS, parse_model_name
from livetee.utils.atomic_write import write_atomically


def _get_state_path(champion_directory: Path) -> Path:
    return champion_directory.with_name(f"{champion_directory.name}.json")


@dataclass(frozen=True)
class PromotionResult:
    name: str = ""  # of the registered model
    champion: int | None = None
    latest: int | None = None  # the version that was submitted last
    objection: str | None = None  # the reason for its rejection
    run: str = ""  # the path of its run in MLflow's UI
    baseline: str = ""  # what serves for a material without a champion

    @classmethod
    def read_file(cls, champion_directory: Path) -> Self:
        file = _get_state_path(champion_directory)
        return cls(**json.loads(file.read_text())) if file.exists() else cls()

    def write_file(self, champion_directory: Path) -> None:
        with write_atomically(_get_state_path(champion_directory)) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(self)))

    @property
    def was_too_slow(self) -> bool:
        """Such a rejection depends on the machine's load, so the next run measures again."""
        return (self.objection or "").startswith("takes ")

    def describe_fallback(self) -> str:
        if self.baseline:
            return f"{BASELINE_LABELS[self.baseline]} serves"
        return MODEL_SPECS[parse_model_name(self.name)[0]].fallback

    def __str__(self) -> str:
        latest = f"{self.name} version {self.latest}"
        if self.champion == self.latest:
            return f"{latest} is the champion."
        serving = f"version {self.champion} stays the champion" if self.champion else self.describe_fallback()
        override = f"To overrule this: livetee models promote {self.name} {self.latest}"
        return f"{latest} {self.objection or 'was demoted manually'}, so {serving}.\n{override}"
