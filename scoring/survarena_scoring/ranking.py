"""Ranks, and how sure they are."""

from bisect import bisect_left

import numpy as np

from survarena_scoring.entry import Floats
from survarena_scoring.intervals import MOST_DROPPED
from survarena_scoring.lanes import WIDTH, rows
from survarena_scoring.machine import aligned, compiled
from survarena_scoring.protocol import ALPHA, ROUNDING
from survarena_scoring.threads import over_ranges

# A standard error found from covariances is noise below this: the two entries move as one.
_NO_SPREAD = 1e-8


def ranks(merits: Floats) -> list[int | None]:
    """Rank rows by their first column, then the next; higher is better, and equals share a rank.

    A row whose first column is undefined has no rank.
    """
    keys = [tuple(row) for row in np.nan_to_num(-merits, nan=np.inf).clip(max=2).round(12)]
    order = sorted(keys)
    return [
        None if np.isnan(first) else bisect_left(order, key) + 1
        for key, first in zip(keys, merits[:, 0], strict=True)
    ]


@compiled
def _largest_t(errors: Floats, scale: Floats, start: int, stop: int, out: Floats) -> None:
    for block in range(start, stop):
        error = rows(errors[block])
        largest = 0.0
        for first in range(len(scale)):
            for second in range(first):
                t = (error[first] - error[second]) * scale[first, second]
                largest = max(largest, t * t)
        rows(out)[block] = largest


def rank_intervals(merits: Floats) -> list[tuple[int, int] | None]:
    """Simultaneous 95% rank intervals from (entries, 1 + replicates), where higher is better.

    Every pair is tested against the 95th percentile of the largest studentized bootstrap error
    over all pairs (max-T). An entry's best rank is one more than the number surely better than
    it, and its worst is the field less the number surely worse.
    """
    result: list[tuple[int, int] | None] = [None] * len(merits)
    ranked = np.flatnonzero(~np.isnan(merits[:, 0]))
    errors = merits[ranked, 1:] - merits[ranked, :1]
    defined = ~np.isnan(errors).any(axis=0)
    if not errors.size or (~defined).mean() > MOST_DROPPED:
        return result
    errors = errors if defined.all() else errors[:, defined]
    covariance = np.atleast_2d(np.cov(errors))
    variance = covariance.diagonal()
    se = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 0))
    scale = np.divide(1, se, out=np.zeros_like(se), where=se > _NO_SPREAD)

    replicates = errors.shape[1]
    blocks = aligned((-(-replicates // WIDTH), len(ranked), WIDTH))
    for block, start in zip(blocks, range(0, replicates, WIDTH), strict=True):
        block[:, : replicates - start] = errors[:, start : start + WIDTH]
    squares = np.empty((len(blocks), WIDTH))
    over_ranges(lambda start, stop: _largest_t(blocks, scale, start, stop, squares), len(blocks))
    critical = np.quantile(np.sqrt(squares.ravel()[:replicates]), 1 - ALPHA)

    beats = merits[ranked, :1] - merits[ranked, 0] > critical * se + ROUNDING
    for entry, better, worse in zip(ranked, beats.sum(axis=0), beats.sum(axis=1), strict=True):
        result[entry] = (1 + int(better), len(ranked) - int(worse))
    return result
