"""Maximally selected log-rank statistics, with the p-value corrected for the search."""

import math
from typing import Any

import numpy as np
from scipy import stats

from survarena_scoring.entry import Flags, Floats, Indices

# Either side of a cut holds at least this share of the patients.
SMALLEST_SIDE = 0.1


def _log_rank_scores(time: Floats, event: Flags) -> Floats:
    """The event less the cumulative hazard, with tied times taking their highest rank."""
    rank = stats.rankdata(time, "max")
    hazard = np.bincount(rank, event / (len(time) - rank + 1)).cumsum()
    return np.asarray(event - hazard[rank])


def _brownian_bridge_p(statistic: float) -> float:
    """The large-sample limit (Lausen and Schumacher 1992), which holds for large statistics."""
    span = 2 * math.log((1 - SMALLEST_SIDE) / SMALLEST_SIDE)
    if statistic < 1:
        return 1
    return float(stats.norm.pdf(statistic) * (4 / statistic + (statistic - 1 / statistic) * span))


def _bonferroni_p(statistic: float, below: Indices, total: int) -> float:
    """The improved Bonferroni bound (Lausen, Sauerbrei and Schumacher 1994), tight for few cuts."""
    gaps = np.sqrt(1 - below[:-1] * (total - below[1:]) / ((total - below[:-1]) * below[1:]))
    crossings = (gaps - (statistic**2 / 4 - 1) * gaps**3 / 6).sum()
    single = 2 * stats.norm.sf(statistic)
    # The series turns negative for huge statistics, where no cut can beat its own p.
    return float(single + max(crossings, 0) * math.exp(-(statistic**2) / 2) / math.pi)


def best_cut(values: Floats, time: Floats, event: Flags) -> dict[str, Any] | None:
    """High is above `cut`. Both corrections err on the safe side, so `p` is the smaller."""
    total, order = len(values), np.argsort(values)
    ordered, scores = values[order], _log_rank_scores(time, event)[order]
    below = np.flatnonzero(np.diff(ordered)) + 1
    below = below[
        (below >= int(total * SMALLEST_SIDE)) & (below <= int(total * (1 - SMALLEST_SIDE)))
    ]
    if not len(below) or not scores.std():
        return None
    spread = np.sqrt(below * (total - below) / total * scores.var(ddof=1))
    z = np.abs((scores - scores.mean()).cumsum()[below - 1]) / spread
    statistic = float(z.max())
    lausen_92, lausen_94 = _brownian_bridge_p(statistic), _bonferroni_p(statistic, below, total)
    return {
        "cut": float(ordered[below[z.argmax()] - 1]),
        "statistic": statistic,
        "p": min(lausen_92, lausen_94, 1),
        "p_lausen_92": lausen_92,
        "p_lausen_94": lausen_94,
    }
