"""Run the kernels on a CUDA device: one thread for each entry in each replicate.

Arrays have replicates on their last axis. Neighbouring threads take the same branches and read
neighbouring addresses, since nothing but the counts differs between replicates.
"""

from typing import Any

import numpy as np
from numba import cuda

from survarena_scoring.draws import resample
from survarena_scoring.entry import Floats, Indices
from survarena_scoring.kernels import score_entry, weigh
from survarena_scoring.plans import Plan
from survarena_scoring.protocol import METRICS
from survarena_scoring.timeline import Layout

THREADS = 32 if cuda.config.ENABLE_CUDASIM else 128
# Scratch memory for one launch, where the device has twice as much free.
MOST_BYTES = 16 * 2**30


def draw(cohort: Layout, seed: int, first: int, counts: Any, inverse: Any, sums: Any) -> None:
    lane = cuda.grid(1)
    if lane < counts.shape[1]:
        column = counts[:, lane]
        for row in range(len(column)):
            column[row] = 0
        resample(column, cohort.stratum, seed, first + lane)
        weigh(cohort, column, inverse[:, lane], sums[0, :, lane])


def score(cohort: Layout, plan: Plan, counts: Any, inverse: Any, trees: Any, sums: Any) -> None:
    lane, entry = cuda.grid(2)
    if lane < counts.shape[1]:
        tree, out = trees[entry, :, lane], sums[entry + 1, :, lane]
        score_entry(cohort, plan, entry, counts[:, lane], inverse[:, lane], tree, out)


_draw, _score = cuda.jit(draw), cuda.jit(score)


def _on_device(arrays: Any) -> Any:
    return arrays._make(cuda.to_device(a) if isinstance(a, np.ndarray) else a for a in arrays)


def run(
    cohort: Layout, plan: Plan, entries: int, wanted: Indices, seed: int, replicates: int
) -> Floats:
    """The same as `cpu.run`."""
    weights, nodes = cohort.patients - cohort.controls + 1, int(plan.levels[-1])
    per_lane = cohort.patients + 8 * weights + entries * (4 * nodes + 8 * len(METRICS))
    room = min(MOST_BYTES, cuda.current_context().get_memory_info().free / 2)
    lanes = min(replicates, max(1, int(room // per_lane // THREADS)) * THREADS)
    counts = cuda.device_array((cohort.patients, lanes), np.uint8)
    inverse = cuda.device_array((weights, lanes), np.float64)
    # Single precision holds any count of patients exactly, and halves the memory traffic.
    trees = cuda.device_array((entries, nodes, lanes), np.float32)
    sums = cuda.device_array((1 + entries, len(METRICS), lanes), np.float64)
    cohort, plan = _on_device(cohort), _on_device(plan)
    blocks = -(-lanes // THREADS)
    parts = []
    for first in range(0, replicates, lanes):
        _draw[blocks, THREADS](cohort, seed, first, counts, inverse, sums)
        _score[(blocks, entries), (THREADS, 1)](cohort, plan, counts, inverse, trees, sums)
        parts.append(sums.copy_to_host()[:, wanted])
    return np.concatenate(parts, axis=2)[:, :, :replicates]
