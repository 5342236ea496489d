"""The difference between two models that were scored on the same cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

CONFIDENCE_LEVEL = 0.95  # one-sided


@dataclass(frozen=True)
class PairedGain:
    mean: float
    standard_error: float
    noise_margin: float  # the half-width of a paired t-test's interval; infinite for a single case

    @classmethod
    def from_scores(cls, scores: Sequence[float], baseline_scores: Sequence[float]) -> Self:
        differences = np.subtract(scores, baseline_scores)
        if len(differences) < 2:
            return cls(float(differences.sum()), np.inf, np.inf)
        error = float(differences.std(ddof=1) / np.sqrt(len(differences)))
        return cls(
            float(differences.mean()), error, error * special.stdtrit(len(differences) - 1, CONFIDENCE_LEVEL)
        )

    @property
    def is_improvement(self) -> bool:
        return bool(self.mean > self.noise_margin)

    @property
    def is_regression(self) -> bool:
        return bool(self.mean < -self.noise_margin)
