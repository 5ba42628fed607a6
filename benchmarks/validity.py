"""Do the intervals cover, and do the tests hold their size? Seeded, at the default replicates."""

import math
import sys

import numpy as np

from benchmarks.targets import finish, report
from survarena_scoring.board import measure, replicate_values
from survarena_scoring.comparisons import compare
from survarena_scoring.protocol import METRICS, Protocol
from survarena_scoring.ranking import rank_intervals
from survarena_scoring.timeline import Timeline
from tests import simulated

RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 4000
EQUAL, BETTER = 12, 4


def scored(rng: np.random.Generator, patients: int, early: bool, protocol: Protocol) -> np.ndarray:
    """For each metric: value, low and high."""
    hazard, time, event = simulated.outcomes(rng, patients, early)
    [found] = measure(Timeline(time, event, 24), [simulated.entry(rng, "", hazard)], protocol)
    return np.array(
        [[found[m]["value"], found[m]["low"], found[m]["high"]] for m in METRICS], float
    )


def coverage(early: bool) -> None:
    """A run that gives no interval counts as a miss."""
    rng = np.random.default_rng([1, early])
    truth = np.mean(
        [scored(rng, 500_000, early, Protocol(replicates=0))[:, 0] for _ in range(16)], axis=0
    )
    report("  truth from 8,000,000 patients: " + ", ".join(f"{value:.4f}" for value in truth))
    for patients in (750, 137):
        runs = np.array([scored(rng, patients, early, Protocol(seed=run)) for run in range(RUNS)])
        shares = ((runs[..., 1] <= truth) & (truth <= runs[..., 2])).mean(axis=0)
        figures = ", ".join(
            f"{metric} {share:.1%}" for metric, share in zip(METRICS, shares, strict=True)
        )
        within = bool(((shares >= 0.92) & (shares <= 0.975)).all())
        report(f"  coverage at n = {patients}: {figures}", within if patients == 750 else None)


def _rate(label: str, outcomes: list[float], bar: float) -> None:
    mean, error = np.mean(outcomes), np.std(outcomes) / math.sqrt(len(outcomes))
    report(f"  {label}: {mean:.1%} ± {error:.1%}", bool(mean <= bar + 2 * error))


def error_rates(early: bool) -> None:
    """Entry 0 is the baseline. The first `EQUAL` are equally good, and the rest truly better."""
    rng, names = np.random.default_rng([2, early]), [str(n) for n in range(EQUAL + BETTER)]
    false: dict[tuple[str, int], list[float]] = {}
    told_apart = []
    for run in range(RUNS):
        hazard, time, event = simulated.outcomes(rng, 750, early)
        entries = [simulated.entry(rng, n, hazard, 0.7 if int(n) < EQUAL else 0.2) for n in names]
        values = replicate_values(Timeline(time, event, 24), entries, Protocol(seed=run))
        told_apart.append(any(span != (1, EQUAL) for span in rank_intervals(values[:EQUAL, 0])))
        for column, metric in enumerate(METRICS):
            for size in (EQUAL, EQUAL + BETTER):
                rows = compare(names, values[:, column], metric, [(n, 0) for n in range(1, size)])
                wrong = [int(row["entry"]) < EQUAL for row in rows if row["significant"]]
                false.setdefault((metric, size), []).append(sum(wrong) / max(len(wrong), 1))
    for (metric, size), shares in false.items():
        _rate(f"false discovery rate, {metric}, {size - EQUAL} truly better", shares, 0.05)
    _rate(f"{EQUAL} equal models told apart by AUROC", told_apart, 0.06)


if __name__ == "__main__":
    for early in (False, True):
        report(f"{RUNS:,} runs, {'with' if early else 'no'} early censoring")
        coverage(early)
        error_rates(early)
    finish()
