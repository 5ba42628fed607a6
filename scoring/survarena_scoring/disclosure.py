"""Figures, predictions and counts that would tell of single patients. No outcome is read here."""

from collections.abc import Mapping

import numpy as np

from survarena_scoring.entry import Entry, Floats
from survarena_scoring.ordering import midranks, places_of

# A figure must rest on at least this many patients, and a count must reach the second.
CROWD, SMALL_CELL = 10, 5
# One full-precision Brier score would give away some thirty outcomes.
PUBLISHED_DECIMALS = 3
_TIED_GROUPS = 4
_MOST_OF_IT = 0.9


def published(value: float) -> float:
    return round(value, PUBLISHED_DECIMALS) + 0.0  # and never -0.0


def published_p(value: float) -> float:
    """The smallest stands for "at most"."""
    return max(published(value), 1 / 10.0**PUBLISHED_DECIMALS)


def _rests_on_few(deviations: Floats) -> bool:
    """Whether fewer than `CROWD` patients carry nearly all of what sets patients apart."""
    sizes = np.sort(np.abs(deviations).reshape(len(deviations), -1).sum(axis=1))
    return bool(sizes[1 - CROWD :].sum() > max(_MOST_OF_IT * sizes.sum(), 1e-6))


def _few_outside_ties(scores: Floats) -> bool:
    """Whether all but a few patients fall into a handful of tied groups."""
    sizes = np.sort(np.unique(scores, return_counts=True)[1])[::-1]
    outside = len(scores) - np.cumsum(sizes[:_TIED_GROUPS])
    return bool(((outside > 0) & (outside < CROWD)).any())


def _centred(values: Floats) -> Floats:
    return np.asarray(values - np.median(values, axis=0))


def singles_out(entry: Entry) -> bool:
    """Whether the entry's figures would be those of fewer than `CROWD` patients' outcomes."""
    clipped = entry.binary.clip(1e-6, 1 - 1e-6)
    scales = [entry.binary, np.log(clipped / (1 - clipped)), entry.curves]
    return any(map(_few_outside_ties, (entry.binary, entry.risk))) or any(
        _rests_on_few(_centred(values)) for values in scales if values is not None
    )


def _few_moved(first: Floats, second: Floats) -> bool:
    """Whether the two orders, ties included, become one when 1 to 9 patients are left out."""
    left, right = places_of(first), places_of(second)
    if np.count_nonzero(np.abs(midranks(left) - midranks(right)) >= CROWD) >= CROWD:
        return False
    # The heaviest chain of cells that rises in both, by a Fenwick tree of maxima.
    cells, weights = np.unique(np.column_stack([left, -right]), axis=0, return_counts=True)
    best = [0] * (len(first) + 1)
    for place, weight in zip((-cells[:, 1]).tolist(), weights.tolist(), strict=True):
        below, chain = place, 0
        while below:
            chain, below = max(chain, best[below]), below & (below - 1)
        place += 1
        while place < len(best):
            best[place], place = max(best[place], chain + weight), place + (place & -place)
    return 0 < len(first) - max(best) < CROWD


def differ_in_few(first: Entry, second: Entry) -> bool:
    """Whether the difference between two entries' figures would rest on a few patients."""
    changes = [first.binary - second.binary]
    if first.curves is not None and second.curves is not None:
        changes.append(first.curves - second.curves)
    return (
        _few_moved(first.binary, second.binary)
        or _few_moved(first.risk, second.risk)
        or any(map(_rests_on_few, changes))
    )


def shown_counts(counts: Mapping[str, int]) -> dict[str, int]:
    """The counts that may be told beside their total.

    A small cell is hidden together with a large one, or the total would give it away. The large
    one is the first in the order of `counts`, which must not depend on them: were it the smallest,
    the cells that are shown would bound it.
    """
    shown = {level: count for level, count in counts.items() if count >= SMALL_CELL}
    hidden, partners = sum(counts.values()) - sum(shown.values()), 0
    while hidden and shown and not (partners and hidden >= 2 * SMALL_CELL):
        hidden, partners = hidden + shown.pop(next(iter(shown))), partners + 1
    return shown
