"""Permutation tests against chance: predictions are dealt to patients at random.

Outcomes stay in place, and so do the censoring weights and every denominator.
"""

from collections.abc import Sequence

import numpy as np

from survarena_scoring import cpu
from survarena_scoring.draws import shuffle
from survarena_scoring.entry import Entry, Floats, Indices
from survarena_scoring.machine import aligned, batches, compiled
from survarena_scoring.plans import CONCORDANCE, DISCRIMINATION, Grid
from survarena_scoring.protocol import LOSSES, METRICS, ROUNDING, Metric, direction
from survarena_scoring.threads import over_ranges
from survarena_scoring.timeline import Layout, Timeline

_DIGIT = 5
_RADIX = 1 << _DIGIT


@compiled
def _deal_discrimination(
    cohort: Layout, weights: Floats, ties: Indices, seed: int, start: int, stop: int, out: Floats
) -> None:
    """AUROC and AP numerators. A patient is dealt a place in the rising order of the scores."""
    size = cohort.patients
    place = np.empty(size, np.uint32)
    true, false, precision = np.empty(size + 1), np.empty(size + 1), np.empty(size)
    cases = cohort.events[cohort.events >= cohort.controls]
    for permutation in range(start, stop):
        shuffle(place, cohort.controls, seed, permutation)
        true[:], false[:] = 0.0, 1.0
        for row in range(cohort.controls, size):
            false[place[row]] = 0.0
        for row in cases:
            true[place[row]] = weights[row]
        false[size] = 0.0
        for spot in range(size - 1, -1, -1):  # now the weight at or above each place
            true[spot] += true[spot + 1]
            false[spot] += false[spot + 1]
        for spot in range(size):
            precision[spot] = true[spot] / max(true[spot] + false[spot] * weights[0], 1.0)
        sums = np.zeros((2, len(out)))
        for row in cases:
            spot, weight = place[row], weights[row]
            for entry in range(len(out)):
                low, high = ties[spot, entry, 0], ties[spot, entry, 1]
                sums[0, entry] += weight * (2 * cohort.controls - false[low] - false[high])
                sums[1, entry] += weight * precision[low]
        out[:, :, permutation] = sums.T


@compiled
def _deal_concordance(
    cohort: Layout, weights: Floats, ties: Indices, seed: int, start: int, stop: int, out: Floats
) -> None:
    """The numerators of the three C-indices.

    One tree of places serves every entry. A node holds the count in its earlier siblings, so
    that a look-up is one read a level.
    """
    size = cohort.patients
    place = np.empty(size, np.uint32)
    depth = 1
    while size >> (_DIGIT * depth):
        depth += 1
    tree = np.empty((depth, (size // _RADIX + 1) * _RADIX), np.int32)
    twice = np.empty(len(out), np.int32)
    for permutation in range(start, stop):
        shuffle(place, 0, seed, permutation)
        for level in range(depth):
            tree[level, : ((size >> (_DIGIT * level)) // _RADIX + 1) * _RADIX] = 0
        sums = np.zeros((3, len(out)))
        passed = 0
        for index, row in enumerate(cohort.events):
            while passed < cohort.outliving[index]:
                node = place[passed]
                for level in range(depth):
                    first, digit = node >> _DIGIT << _DIGIT, np.int32(node % _RADIX)
                    for sibling in range(_RADIX):
                        tree[level, np.uint64(first + sibling)] += np.int32(sibling) > digit
                    node >>= _DIGIT
                passed += 1
            twice[:] = 0
            spot = place[row]
            for level in range(depth):
                shift = np.uint32(_DIGIT * level)
                for entry in range(len(out)):
                    low, high = ties[spot, entry, 0] >> shift, ties[spot, entry, 1] >> shift
                    twice[entry] += tree[level, low] + tree[level, high]
            case = row >= cohort.controls
            uno = case * weights[row] ** 2
            for entry in range(len(out)):
                sums[0, entry] += twice[entry]
                sums[1, entry] += twice[entry] * case
                sums[2, entry] += twice[entry] * uno
        out[:, :, permutation] = sums.T


@compiled
def _deal_errors(
    cohort: Layout,
    weights: Floats,
    leaves: Indices,
    tails: Floats,
    seed: int,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    """Squared error, as its value were all patients controls, corrected for those who are not."""
    order = np.empty(cohort.patients, np.uint32)
    dealt = np.empty((cohort.patients - cohort.controls, 128), np.uint32)
    totals = np.empty((dealt.shape[1], len(out)))
    as_controls = tails[0, :, 0].sum(axis=0)
    for first in range(start, stop, len(totals)):
        block = min(len(totals), stop - first)
        for offset in range(block):
            shuffle(order, cohort.controls, seed, first + offset)
            dealt[:, offset] = order[cohort.controls :]
            totals[offset] = as_controls
        for index in range(len(dealt)):
            tail, weight = tails[leaves[index]], weights[index]
            for offset in range(block):
                other = dealt[index, offset]
                for entry in range(len(out)):
                    totals[offset, entry] += weight * tail[other, 1, entry] - tail[other, 0, entry]
        out[:, 0, first : first + block] = totals[:block].T


def _ties(score: Floats) -> Indices:
    """For each place in rising order, the run of places [low, high) with the same score."""
    rising = np.sort(score)
    sides = np.searchsorted(rising, rising), np.searchsorted(rising, rising, "right")
    return np.stack(sides, axis=1).astype(np.uint32)


class Dealer:
    """Deals one cohort's permutations, the same ones to every entry."""

    def __init__(self, timeline: Timeline, permutations: int, seed: int) -> None:
        self.timeline, self.permutations, self.seed = timeline, permutations, seed
        self.inverse, self.totals = cpu.unresampled(timeline)
        self.weights = cpu.censoring_weights(timeline)

    def values(self, entries: Sequence[Entry], family: Sequence[Metric]) -> Floats:
        """Shape (entries, family, permutations), for metrics that one kernel computes."""
        totals = self.totals[[METRICS.index(metric) for metric in family], None]
        sums = (
            self._errors(entries, family) if family[0] in LOSSES else self._ranks(entries, family)
        )
        return np.divide(sums, np.where(totals > 0, totals, np.nan), out=sums)

    def _ranks(self, entries: Sequence[Entry], family: Sequence[Metric]) -> Floats:
        by_binary = family[0] in DISCRIMINATION
        kernel = _deal_discrimination if by_binary else _deal_concordance
        # Only the pattern of ties shapes the null distribution, and most entries have none.
        patterns: dict[bytes, int] = {}
        own = [
            patterns.setdefault(_ties(score[self.timeline.rows]).tobytes(), len(patterns))
            for score in (entry.binary if by_binary else entry.risk for entry in entries)
        ]
        ties = np.stack([np.frombuffer(key, np.uint32).reshape(-1, 2) for key in patterns], axis=1)
        out = np.empty((len(patterns), len(family), self.permutations))
        arguments = self.timeline.layout, self.weights, ties, self.seed
        over_ranges(lambda start, stop: kernel(*arguments, start, stop, out), self.permutations)
        return out[own]

    def _errors(self, entries: Sequence[Entry], family: Sequence[Metric]) -> Floats:
        timeline = self.timeline
        grid = Grid(timeline, integrated=family[0] == "ibs")
        others = np.arange(timeline.controls, timeline.patients)
        leaves = (others[:, None] < grid.survivors).sum(axis=1).astype(np.uint32)
        weights = self.weights[others]
        alive = grid.share * self.inverse[grid.survivors - timeline.controls]
        survival = np.array([grid.survival(entry, timeline.rows) for entry in entries])
        # For each month and prediction, the error from that month on: if alive, and if dead.
        tails = aligned((len(alive) + 1, timeline.patients, 2, len(entries)))
        for month in reversed(range(len(alive))):
            predicted = np.ascontiguousarray(survival[:, :, month].T)
            tails[month, :, 0] = tails[month + 1, :, 0] + alive[month] * (1 - predicted) ** 2
            tails[month, :, 1] = tails[month + 1, :, 1] + grid.share[month] * predicted**2
        out = np.empty((len(entries), 1, self.permutations))
        arguments = timeline.layout, weights, leaves, tails, self.seed
        over_ranges(lambda start, stop: _deal_errors(*arguments, start, stop, out), out.shape[2])
        return out


FAMILIES: tuple[tuple[Metric, ...], ...] = (
    tuple(metric for metric in METRICS if metric in DISCRIMINATION),
    tuple(metric for metric in METRICS if metric in CONCORDANCE),
    ("brier",),
    ("ibs",),
)


def p_against_chance(
    timeline: Timeline,
    entries: Sequence[Entry],
    metrics: Sequence[Metric],
    observed: Floats,
    permutations: int,
    seed: int,
) -> Floats:
    """(1 + permutations as good or better) / (1 + permutations), shaped like `observed`."""
    p = np.full(observed.shape, np.nan)
    dealer = Dealer(timeline, permutations, seed)
    for family in FAMILIES:
        columns = [column for column, metric in enumerate(metrics) if metric in family]
        defined = np.flatnonzero(~np.isnan(observed[:, columns]).all(axis=1))
        months = int(timeline.horizon) + 2 if "ibs" in family else 1
        for batch in batches(
            len(defined),
            24 * timeline.patients * months + 72 * permutations,
            64 if months > 1 else 128,
        ):
            rows = defined[batch]
            null = dealer.values([entries[row] for row in rows], family)
            for column in columns:
                metric = metrics[column]
                bar = observed[rows, column, None] - direction(metric) * ROUNDING
                reaches = np.less_equal if metric in LOSSES else np.greater_equal
                as_good = np.count_nonzero(reaches(null[:, family.index(metric)], bar), axis=1)
                p[rows, column] = (1 + as_good) / (1 + permutations)
    return np.where(np.isnan(observed), np.nan, p)
