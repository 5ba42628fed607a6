"""Sort each entry once, into the arrays that the kernels walk in every replicate."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from survarena_scoring.entry import Entry, Floats, Indices
from survarena_scoring.kernels import DIGIT
from survarena_scoring.protocol import curve_months
from survarena_scoring.timeline import Timeline

DISCRIMINATION = frozenset({"auroc", "ap"})
CONCORDANCE = frozenset({"c_index", "c_index_at_horizon", "uno_c"})


class Plan(NamedTuple):
    """Entries stacked on the first axis, which is empty for metrics that nobody asked for."""

    controls: Indices
    cases: Indices
    buckets: Indices
    bounds: Indices
    levels: Indices  # where each level of the concordance tree starts, then the tree's size
    brier: Floats
    brier_spans: Indices
    ibs: Floats
    ibs_spans: Indices


class Grid:
    """The months over which squared error is averaged: the horizon alone, or a whole curve."""

    def __init__(self, timeline: Timeline, integrated: bool) -> None:
        self.integrated = integrated
        months = np.array(curve_months(timeline.horizon) if integrated else [timeline.horizon])
        edges = np.concatenate([months[:1], months, months[-1:]])
        trapezoid = (edges[2:] - edges[:-2]) / (2 * timeline.horizon)
        self.share = trapezoid if integrated else np.ones(1)
        self.survivors = np.array([timeline.survivors(month) for month in months])
        rows = np.arange(timeline.patients)[:, None]
        self.alive = (rows < self.survivors) * self.share
        self.dead = ((rows >= self.survivors) & timeline.event[:, None]) * self.share
        # Months with no censoring between them have the same weight in every replicate.
        censored = np.concatenate([[0], np.cumsum(~timeline.event)])[self.survivors]
        self.starts = np.flatnonzero(np.diff(censored, prepend=-1))
        self.spans = self.survivors[self.starts] - timeline.controls

    def survival(self, entry: Entry, rows: Indices) -> Floats:
        """Predicted survival, (rows, months). Zeros stand in where an entry has no curves."""
        if not self.integrated:
            return 1 - entry.binary[rows, None]
        return np.zeros_like(self.alive) if entry.curves is None else entry.curves[rows]


def ranked(timeline: Timeline, binary: Floats) -> tuple[Indices, Indices]:
    """Controls by falling score; and cases likewise, as (row, controls above, above or tied).

    In a run of tied cases, all but the last have -1 for the controls above.
    """
    falling = -binary
    controls = np.argsort(falling[: timeline.controls])
    cases = timeline.cases[np.argsort(falling[timeline.cases], kind="stable")]
    scores, others = falling[cases], falling[controls]
    above = np.searchsorted(others, scores)
    above[:-1][scores[1:] == scores[:-1]] = -1
    return controls, np.stack([cases, above, np.searchsorted(others, scores, "right")], axis=1)


def bucketed(timeline: Timeline, risk: Floats) -> tuple[Indices, Indices]:
    """Each patient's bucket of rising risk; and for each event, (its bucket, whether it is tied).

    Buckets are cut only where a look-up needs it: just below each event's risk, and just above
    it if another patient shares it, so that the bucket then holds the ties alone.
    """
    _, ranks, sizes = np.unique(risk, return_inverse=True, return_counts=True)
    events = timeline.layout.events
    tied = sizes[ranks[events]] > 1
    cuts = np.zeros(len(sizes) + 1, dtype=np.int32)
    cuts[ranks[events]] = cuts[ranks[events][tied] + 1] = 1
    buckets = np.cumsum(cuts)[ranks]
    return buckets, np.stack([buckets[events], tied], axis=1)


def squared_errors(grid: Grid, survival: Floats) -> Floats:
    """Per patient: the error after an event, then the error while alive in each span of months."""
    errors = np.empty((len(survival), 1 + len(grid.starts)))
    errors[:, 0] = np.einsum("pm,pm,pm->p", survival, survival, grid.dead)
    errors[:, 1:] = np.add.reduceat((1 - survival) ** 2 * grid.alive, grid.starts, axis=1)
    return errors


def _levels(largest_bucket: int) -> Indices:
    sizes = [largest_bucket + 1]
    while largest_bucket := largest_bucket >> DIGIT:
        sizes.append(largest_bucket + 1)
    return np.cumsum([0, *sizes])


def _stack(arrays: Sequence[NDArray[Any]], axes: int, dtype: type) -> NDArray[Any]:
    return np.array(arrays, dtype=dtype) if arrays else np.empty((0,) * axes, dtype=dtype)


def make_plan(timeline: Timeline, entries: Sequence[Entry], metrics: Collection[str]) -> Plan:
    rows = timeline.rows
    orders = [ranked(timeline, e.binary[rows]) for e in entries if DISCRIMINATION & {*metrics}]
    trees = [bucketed(timeline, e.risk[rows]) for e in entries if CONCORDANCE & {*metrics}]
    buckets = _stack([tree[0] for tree in trees], 2, np.int32)

    def errors(metric: str) -> tuple[Floats, Indices]:
        if metric not in metrics:
            return np.empty((0, 0, 0)), np.empty(0, dtype=np.int64)
        grid = Grid(timeline, integrated=metric == "ibs")
        return np.array([squared_errors(grid, grid.survival(e, rows)) for e in entries]), grid.spans

    return Plan(
        _stack([order[0] for order in orders], 2, np.int32),
        _stack([order[1] for order in orders], 3, np.int32),
        buckets,
        _stack([tree[1] for tree in trees], 3, np.int32),
        _levels(int(buckets.max(initial=0))),
        *errors("brier"),
        *errors("ibs"),
    )
