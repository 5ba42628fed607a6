"""Paired tests between entries, with the false discovery rate controlled."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from survarena_scoring.entry import Floats
from survarena_scoring.intervals import figure, spread
from survarena_scoring.machine import batches
from survarena_scoring.protocol import ALPHA, ROUNDING, direction
from survarena_scoring.threads import in_threads


class Comparison(TypedDict):
    """`difference` is the entry's value less the other's, so below 0 is better for a loss."""

    entry: str
    against: str
    metric: str
    difference: float
    low: float | None
    high: float | None
    se: float | None
    p: float | None
    q: float | None
    significant: bool


def q_values(p: Floats) -> Floats:
    """Benjamini-Hochberg, over the tests that could be made. scipy.stats takes a second to load."""
    q, tested = np.full_like(p, np.nan), np.count_nonzero(~np.isnan(p))
    falling = np.argsort(p)[:tested][::-1]
    q[falling] = np.minimum.accumulate(p[falling] * (tested / np.arange(tested, 0, -1)))
    return q


def compare(
    names: Sequence[str],
    values: Floats,
    metric: str,
    pairs: Sequence[tuple[int, int]],
    one_sided: bool = False,
) -> list[Comparison]:
    """Test pairs of rows of `values` (entries, 1 + replicates) as one Benjamini-Hochberg family.

    The statistic is the paired difference over its bootstrap standard error. One-sided, it asks
    whether the first of a pair is the better. A pair with an undefined value is left out.
    """
    pairs = [pair for pair in pairs if not np.isnan(values[pair, 0]).any()]
    if not pairs:
        return []
    from scipy import special  # many runs compare nothing

    first, second = np.array(pairs).T
    difference = values[first, 0] - values[second, 0]
    difference[np.abs(difference) < ROUNDING] = 0
    parts = in_threads(
        lambda batch: spread(values[first[batch], 1:] - values[second[batch], 1:]),
        list(batches(len(pairs), 32 * values.shape[1], most=32)),
    )
    low, high, se, _ = map(np.concatenate, zip(*parts, strict=True))
    z = direction(metric) * difference / np.maximum(se, ROUNDING)
    p = special.ndtr(-z) if one_sided else 2 * special.ndtr(-np.abs(z))
    p[(difference == 0) & (se < ROUNDING)] = 1
    q = q_values(p)
    return [
        Comparison(
            entry=names[entry],
            against=names[other],
            metric=metric,
            difference=float(difference[row]),
            low=figure(low[row]),
            high=figure(high[row]),
            se=figure(se[row]),
            p=figure(p[row]),
            q=figure(q[row]),
            significant=bool(q[row] <= ALPHA),
        )
        for row, (entry, other) in enumerate(pairs)
    ]
