"""Weighted totals by bin of patients, in the leaderboard's own replicates."""

from typing import Any, NamedTuple

import numpy as np

from survarena_scoring.cpu import block_arrays, draw_block
from survarena_scoring.entry import Floats, Indices
from survarena_scoring.lanes import WIDTH, rows
from survarena_scoring.machine import compiled
from survarena_scoring.protocol import Protocol
from survarena_scoring.threads import over_ranges
from survarena_scoring.timeline import Layout, Timeline


class Tally(NamedTuple):
    """Each of shape (bins, 1 + replicates). Cases and controls carry censoring weights."""

    cases: Floats
    controls: Floats
    patients: Floats
    predicted: Floats


@compiled
def _tally_blocks(
    cohort: Layout,
    bins: Indices,
    binary: Floats,
    seed: int,
    start: int,
    stop: int,
    counts: Any,
    inverse: Floats,
    totals: Floats,
    out: Floats,
) -> None:
    for block in range(start, stop):
        draw_block(cohort, seed, block, counts, inverse, totals)
        cases, controls = rows(out[block, 0]), rows(out[block, 1])
        patients, predicted = rows(out[block, 2]), rows(out[block, 3])
        for row in range(cohort.patients):
            count = rows(counts)[row]
            patients[bins[row]] += count
            predicted[bins[row]] += count * binary[row]
            if row < cohort.controls:
                controls[bins[row]] += count * rows(inverse)[0]
            elif cohort.event[row]:
                cases[bins[row]] += count * rows(inverse)[row + 1 - cohort.controls]


def tally(timeline: Timeline, binary: Floats, edges: Floats, protocol: Protocol) -> Tally:
    """Bin `binary`, given in timeline order. A score on an edge belongs to the bin above it."""
    bins = np.searchsorted(edges, binary, "right")
    out = np.zeros((protocol.replicates // WIDTH + 1, 4, len(edges) + 1, WIDTH))
    arguments = timeline.layout, bins, binary, protocol.seed

    def work(start: int, stop: int) -> None:
        _tally_blocks(*arguments, start, stop, *block_arrays(timeline.layout), out)

    over_ranges(work, len(out))
    flat = out.transpose(1, 2, 0, 3).reshape(4, len(edges) + 1, -1)
    return Tally(*flat[:, :, : 1 + protocol.replicates])


def ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)


def followed(totals: Tally) -> Floats:
    """1 in a replicate whose follow-up reaches the horizon, else NaN: its weights fall short."""
    lost = (totals.patients - totals.cases - totals.controls).sum(axis=0)
    return np.where(lost < 0.5, 1, np.nan)
