"""The dependencies between the stages of dvc.yaml, derived from their input and output paths."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

from livetee.errors import LiveteeError

# For each section of the catalog, the directories that have a subdirectory for each of its keys.
OUTPUT_DIRECTORIES = {
    "designs": (
        "reports/design",
        "data/pairs",
        "reports/pairs",
        "data/materials",
        "reports/material",
        "models/designs",
        "champions/designs",
    ),
    "prints": ("reports/print", "models/prints", "champions/prints"),
    "mockups": ("models/mockups", "champions/mockups"),
    "trackers": ("models/trackers", "champions/trackers"),
    "locator_studies": ("models/locators",),
}


@dataclass(frozen=True)
class Stage:
    """One expansion of an entry of dvc.yaml. Paths are relative to the workspace."""

    target: str  # NAME, or NAME@KEY for a `foreach` entry
    command: str
    inputs: tuple[Path, ...]
    outputs: tuple[Path, ...]

    @property
    def is_validation(self) -> bool:
        return any(path.name == "passed.json" for path in self.outputs)

    def writes_below(self, *parts: str) -> bool:
        return any(path.is_relative_to(Path(*parts)) for path in self.outputs)

    def depends_on(self, other: Stage) -> bool:
        pairs = product(self.inputs, other.outputs)
        return any(read.is_relative_to(written) or written.is_relative_to(read) for read, written in pairs)


class StageGraph:
    """Omits the edges from stages that write to champions/, so that a design never retrains its print."""

    def __init__(self, stages: list[Stage]) -> None:
        self._stages = {stage.target: stage for stage in stages}
        self._producers = [stage for stage in stages if not stage.writes_below("champions")]

    def __contains__(self, target: str) -> bool:
        return target in self._stages

    def get_stage(self, target: str) -> Stage:
        if target not in self._stages:
            raise LiveteeError(f"dvc.yaml has no stage {target!r}")
        return self._stages[target]

    def list_own_stages(self, section: str, key: str) -> list[Stage]:
        """The stages that exist only for the entry `key` of the catalog's `section`."""
        directories = OUTPUT_DIRECTORIES[section]
        return [
            stage
            for stage in self._stages.values()
            if any(stage.writes_below(directory, key) for directory in directories)
        ]

    def _find_parents(self, stages: list[Stage]) -> dict[Stage, set[Stage]]:
        """Maps each of `stages`, and each of their ancestors, to its direct dependencies."""
        parents, pending = dict[Stage, set[Stage]](), list(stages)
        while pending:
            if (stage := pending.pop()) not in parents:
                parents[stage] = set(filter(stage.depends_on, self._producers))
                pending += parents[stage]
        return parents

    def plan_stages(self, *targets: str) -> list[Stage]:
        """Returns `targets` and their ancestors in topological order.

        Validations and their ancestors come first, so that bad data fails early. Ties follow dvc.yaml.
        """
        parents = self._find_parents([self.get_stage(target) for target in targets])
        validation_ancestry = self._find_parents([stage for stage in parents if stage.is_validation])
        pending = [stage for stage in self._stages.values() if stage in parents]
        pending.sort(key=lambda stage: (stage not in validation_ancestry, not stage.is_validation))
        plan: list[Stage] = []
        while pending:
            runnable = next((stage for stage in pending if parents[stage].issubset(plan)), None)
            if runnable is None:
                raise LiveteeError(f"dvc.yaml has a dependency cycle before {pending[0].target}")
            plan.append(runnable)
            pending.remove(runnable)
        return plan
