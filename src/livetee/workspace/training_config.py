"""The hyperparameters of one training phase in params.yaml."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt


class TrainingConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    steps: PositiveInt
    rate: float = Field(gt=0)  # the peak learning rate
    batch: int = Field(16, ge=2, le=1024)  # samples in a step
    echo: int = Field(1, ge=1, le=16)  # uses of each sample; a GPU outpaces their generation
    seconds: float | None = Field(None, gt=0)  # a time limit; the cycle is compressed to fit
    checks: PositiveInt = 12  # validations, each of which is a checkpoint

    def split(self, part_count: int) -> Self:
        """Divides the steps, validations and time limit by `part_count`, rounding counts up."""
        counts = {name: -(-getattr(self, name) // part_count) for name in ("steps", "checks")}
        return self.model_copy(update=counts | {"seconds": self.seconds and self.seconds / part_count})
