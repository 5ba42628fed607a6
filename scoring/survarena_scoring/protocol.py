"""The settings that, with the data, fix every figure."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, get_args

Metric = Literal["auroc", "ap", "c_index", "c_index_at_horizon", "uno_c", "brier", "ibs"]
Method = Literal["standard", "radcure"]
Device = Literal["auto", "cpu", "cuda"]

METRICS: tuple[Metric, ...] = get_args(Metric)
LOSSES: tuple[Metric, ...] = ("brier", "ibs")
LABELS: dict[str, str] = {
    "auroc": "AUROC",
    "ap": "AP",
    "c_index": "C-index",
    "c_index_at_horizon": "C-index at horizon",
    "uno_c": "Uno's C",
    "brier": "Brier",
    "ibs": "IBS",
}

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)
# With fewer cases or controls than this, a figure says little.
FEW = 10
# Two figures closer than this differ only in the order in which their terms were added.
ROUNDING = 1e-12
# Fewer replicates cannot place the 2.5th percentile.
MIN_REPLICATES = 40
MAX_RESAMPLES = 100_000
MAX_HORIZON = 600
MAX_LEVELS = 50  # of a feature that makes subgroups


class ScoringError(ValueError):
    """The settings or arrays cannot be scored; the message says how to mend them."""


def direction(metric: str) -> int:
    """1 where higher is better, -1 for a loss."""
    return -1 if metric in LOSSES else 1


@dataclass(frozen=True)
class Protocol:
    """How a cohort is scored. `horizon` is in months; 0 replicates or permutations skips them."""

    horizon: float = 24
    metrics: tuple[Metric, ...] = METRICS
    primary_metric: Metric | None = None
    replicates: int = 10_000
    permutations: int = 10_000
    seed: int = 0
    method: Method = "standard"
    threshold: float = 0.5

    def __post_init__(self) -> None:
        problems = {
            f"horizon must be above 0 and at most {MAX_HORIZON} months": not (
                math.isfinite(self.horizon) and 0 < self.horizon <= MAX_HORIZON
            ),
            f"metrics must be one or more of {', '.join(METRICS)}, each once": not (
                0 < len(self.metrics) == len(set(self.metrics) & set(METRICS))
            ),
            "the primary metric must be one of the metrics": self.primary_metric
            not in (None, *self.metrics),
            f"replicates must be 0, or {MIN_REPLICATES} to {MAX_RESAMPLES:,}": not (
                self.replicates == 0 or MIN_REPLICATES <= self.replicates <= MAX_RESAMPLES
            ),
            f"permutations must be 0 to {MAX_RESAMPLES:,}": not (
                0 <= self.permutations <= MAX_RESAMPLES
            ),
            "seed must be 0 to 2^63 - 1": not 0 <= self.seed < 2**63,
            "method must be standard or radcure": self.method not in get_args(Method),
            "threshold must lie between 0 and 1": not 0 < self.threshold < 1,
        }
        if any(problems.values()):
            raise ScoringError("; ".join(text for text, found in problems.items() if found))

    @property
    def ranking(self) -> tuple[Metric, ...]:
        """The primary metric, then those that break its ties."""
        usual = [metric for metric in METRICS[:3] if metric in self.metrics]
        first = self.primary_metric or (usual or self.metrics)[0]
        return (first, *(metric for metric in usual if metric != first))

    @property
    def months(self) -> list[float]:
        """The grid of a survival curve: each whole month below the horizon, then the horizon."""
        return curve_months(self.horizon)


def curve_months(horizon: float) -> list[float]:
    return [*map(float, range(math.ceil(horizon))), float(horizon)]
