"""Timing, and the reporting of figures against their targets."""

import statistics
import sys
import time
from collections.abc import Callable

_missed: list[str] = []


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(line: str, met: bool | None = None) -> None:
    print(line + {None: "", True: "  [met]", False: "  [MISSED]"}[met], flush=True)
    if met is False:
        _missed.append(line)


def finish() -> None:
    sys.exit(f"{len(_missed)} targets missed" if _missed else 0)
