"""Compares the distribution of observed features with that of the training data."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from livetee.monitoring.feature_log import DriftFeatures
from livetee.utils.atomic_write import write_atomically

TAIL_QUANTILE = 0.1  # the hardest fraction of the training data; its boundary is a feature's limit
DRIFT_THRESHOLD = 0.5  # a feature has drifted if a larger fraction of observations exceeds its limit
# Each feature's label, and whether high values are the hard ones. The test is one-sided.
FEATURES = {
    "brightness": ("Brightness of white ink", False),
    "blur": ("Blur, % of the print's side", True),
    "size": ("The print's side, px", False),
    "residual": ("Alignment residual", True),
}


@dataclass(frozen=True)
class FeatureComparison:
    name: str
    training: np.ndarray
    observed: np.ndarray

    @property
    def tail_limit(self) -> float:
        return float(
            np.quantile(self.training, 1 - TAIL_QUANTILE if FEATURES[self.name][1] else TAIL_QUANTILE)
        )

    @property
    def exceedance_rate(self) -> float:
        return float(
            np.mean(
                self.observed > self.tail_limit if FEATURES[self.name][1] else self.observed < self.tail_limit
            )
        )

    @property
    def summary_statistics(self) -> dict[str, float]:
        """The keys are those of drift.json."""
        medians = {"training": float(np.median(self.training)), "seen": float(np.median(self.observed))}
        return medians | {"limit": self.tail_limit, "beyond": self.exceedance_rate}


class DriftReport:
    def __init__(self, training: Sequence[DriftFeatures], observed: Sequence[DriftFeatures]) -> None:
        columns = zip(DriftFeatures._fields, np.transpose(training), np.transpose(observed), strict=True)
        self.comparisons, self.observation_count = (
            [FeatureComparison(*column) for column in columns],
            len(observed),
        )
        self.drifted = [
            comparison.name for comparison in self.comparisons if comparison.exceedance_rate > DRIFT_THRESHOLD
        ]

    def __str__(self) -> str:
        row = "| {:27} | {training:16.3g} | {seen:13.3g} | {limit:6.3g} | {beyond:9.0%} |"
        return "\n".join(
            [
                f"| {'Measure':27} | Median, training | Median, seen  |  Limit | Beyond it |",
                f"|{'-' * 29}|{'-' * 18}|{'-' * 15}|{'-' * 8}|{'-' * 11}|",
                *(
                    row.format(FEATURES[comparison.name][0], **comparison.summary_statistics)
                    for comparison in self.comparisons
                ),
                f"\n{self.observation_count} sightings. {self.summary_line}",
            ]
        )

    @property
    def summary_line(self) -> str:
        return f"Drift in {', '.join(self.drifted)}." if self.drifted else "No drift."

    def write(self, directory: Path) -> Path:
        """Writes drift.json and drift.png to `directory`, and returns the path of drift.png."""
        figure = Figure(figsize=(10, 6.5))
        # An automatic layout would draw the figure twice.
        figure.subplots_adjust(left=0.07, right=0.98, bottom=0.08, top=0.89, wspace=0.18, hspace=0.38)
        figure.suptitle(f"{self.observation_count} sightings against the training data. {self.summary_line}")
        for axes, comparison in zip(figure.subplots(2, 2).flat, self.comparisons, strict=True):
            bins = np.histogram_bin_edges(
                np.concatenate([comparison.training, comparison.observed]), 30
            ).tolist()
            for label, values in (("training", comparison.training), ("seen", comparison.observed)):
                percentages = np.histogram(values, bins)[0] * 100 / len(values)
                axes.stairs(percentages, bins, fill=True, alpha=0.6, label=label)
            axes.axvline(comparison.tail_limit, color="black", linestyle="--", label="limit")
            color = "firebrick" if comparison.name in self.drifted else "black"
            axes.set_title(f"{comparison.exceedance_rate:.0%} beyond the limit", color=color)
            axes.set(xlabel=FEATURES[comparison.name][0], ylabel="% of sightings")
        figure.axes[0].legend()
        statistics = {comparison.name: comparison.summary_statistics for comparison in self.comparisons}
        with write_atomically(directory / "drift.json") as temporary_path:
            temporary_path.write_text(
                json.dumps(
                    {"sightings": self.observation_count, "drifted": self.drifted, **statistics}, indent=1
                )
            )
        with write_atomically(directory / "drift.png") as temporary_path:
            figure.savefig(temporary_path)
        return directory / "drift.png"
