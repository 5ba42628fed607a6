"""Sharing work out over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
THREADS = int(os.environ.get("NUMBA_NUM_THREADS") or _CORES or 1)
# For a table with fewer cells, threads cost more than they save.
MANY_CELLS = 10**6


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], cells: int = MANY_CELLS
) -> list[Result]:
    """Map over `THREADS` threads, unless the work is on few `cells`.

    Plain threads, unlike numba's own pools, are safe beside other threads and across a fork.
    """
    threads = min(THREADS, len(items))
    if threads <= 1 or cells < MANY_CELLS:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def over_ranges(work: Callable[[int, int], None], total: int) -> None:
    """Call `work(start, stop)` on enough pieces of `range(total)` to keep every core busy."""
    step = max(1, -(-total // (4 * THREADS)))
    in_threads(lambda start: work(start, min(start + step, total)), range(0, total, step))
