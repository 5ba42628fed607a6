"""Run the kernels on the CPU: blocks of `WIDTH` replicates, shared out over threads."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from survarena_scoring.draws import resample
from survarena_scoring.entry import Floats, Indices
from survarena_scoring.kernels import score_entry, weigh
from survarena_scoring.lanes import WIDTH, rows
from survarena_scoring.machine import aligned, compiled
from survarena_scoring.plans import Plan
from survarena_scoring.protocol import METRICS
from survarena_scoring.threads import over_ranges
from survarena_scoring.timeline import Layout, Timeline


@compiled
def draw_block(
    cohort: Layout, seed: int, block: int, counts: Any, inverse: Floats, totals: Floats
) -> None:
    """Fill the counts, censoring weights and denominators of one block of replicates."""
    counts[:] = 0
    for lane in range(WIDTH):
        resample(counts[:, lane], cohort.stratum, seed, block * WIDTH + lane)
    weigh(cohort, rows(counts), rows(inverse), rows(totals))


def block_arrays(cohort: Layout) -> tuple[Any, Floats, Floats]:
    """Room for what `draw_block` fills."""
    return (
        aligned((cohort.patients, WIDTH), np.uint8),
        aligned((cohort.patients - cohort.controls + 1, WIDTH)),
        aligned((len(METRICS), WIDTH)),
    )


def unresampled(timeline: Timeline) -> tuple[Floats, Floats]:
    """What `weigh` gives for the cohort as it is: `inverse` and the denominators."""
    _, inverse, totals = arrays = block_arrays(timeline.layout)
    draw_block(timeline.layout, 0, 0, *arrays)
    return inverse[:, 0], totals[:, 0]


def censoring_weights(timeline: Timeline) -> Floats:
    """In timeline order: 1/G(h-) for a control, 1/G(t-) for a case, 0 for the rest."""
    inverse, _ = unresampled(timeline)
    later = inverse[1:] * timeline.event[timeline.controls :]
    return np.concatenate([np.full(timeline.controls, inverse[0]), later])


@register_jitable
def _keep(out: Floats, wanted: Indices, block: int, sums: Floats) -> None:
    for metric in range(len(wanted)):
        rows(sums[metric])[block] = rows(out)[wanted[metric]]


@compiled
def _run_blocks(
    cohort: Layout,
    plan: Plan,
    wanted: Indices,
    seed: int,
    start: int,
    stop: int,
    counts: Any,
    inverse: Floats,
    out: Floats,
    tree: Floats,
    sums: Floats,
) -> None:
    for block in range(start, stop):
        draw_block(cohort, seed, block, counts, inverse, out)
        _keep(out, wanted, block, sums[0])
        for entry in range(len(sums) - 1):
            score_entry(cohort, plan, entry, rows(counts), rows(inverse), rows(tree), rows(out))
            _keep(out, wanted, block, sums[entry + 1])


def run(
    cohort: Layout, plan: Plan, entries: int, wanted: Indices, seed: int, replicates: int
) -> Floats:
    """Sums of shape (1 + entries, wanted, replicates): the denominators, then the numerators."""
    blocks = -(-replicates // WIDTH)
    sums = np.empty((1 + entries, len(wanted), blocks * WIDTH))

    def work(start: int, stop: int) -> None:
        tree = aligned((int(plan.levels[-1]), WIDTH))
        _run_blocks(cohort, plan, wanted, seed, start, stop, *block_arrays(cohort), tree, sums)

    over_ranges(work, blocks)
    return sums[:, :, :replicates]
