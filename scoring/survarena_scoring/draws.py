"""Counter-based random draws: a replicate depends on the seed and its own number alone.

The generator is SplitMix64 (Steele, Lea and Flood 2014), whose n-th output needs none before it.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

_STEP = np.uint64(0x9E3779B97F4A7C15)
_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_BOOTSTRAP, _PERMUTATION = 1, 2


@register_jitable
def _output(state: Any, position: Any) -> Any:
    bits = np.uint64(state) + np.uint64(position) * _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@register_jitable
def _below(bits: Any, bound: Any) -> Any:
    """Scale 32 random bits to [0, bound)."""
    return (bits * np.uint64(bound)) >> _HALF


@register_jitable
def resample(counts: Any, stratum: int, seed: int, replicate: int) -> None:
    """Add to zeroed `counts` how often each patient is drawn. Replicate 0 is the cohort itself.

    Rows below `stratum` and the rest are each drawn from among themselves.
    """
    if replicate == 0:
        for row in range(len(counts)):
            counts[row] = 1
        return
    state = _output(_output(seed, _BOOTSTRAP), replicate)
    for start, stop in ((np.int64(0), np.int64(stratum)), (np.int64(stratum), len(counts))):
        first, size = np.uint64(start), stop - start
        for draw in range(start, stop - 1, 2):
            bits = _output(state, draw)
            counts[first + _below(bits >> _HALF, size)] += 1
            counts[first + _below(bits & _LOW, size)] += 1
        if size % 2:
            counts[first + _below(_output(state, stop - 1) & _LOW, size)] += 1


@register_jitable
def shuffle(order: Any, first: int, seed: int, permutation: int) -> None:
    """Fill `order[first:]` with the tail of a random permutation, by Fisher and Yates."""
    state = _output(_output(seed, _PERMUTATION), permutation)
    for row in range(len(order)):
        order[row] = row
    for row in range(len(order) - 1, first - 1, -1):
        other = _below(_output(state, row) >> _HALF, row + 1)
        order[row], order[other] = order[other], order[row]
