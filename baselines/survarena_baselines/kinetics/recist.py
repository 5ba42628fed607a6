"""RECIST 1.1 on the sum of the target lesions, without confirmation of a response."""

import numpy as np

from survarena_cohort.scans import Scans
from survarena_cohort.tables.column import Texts

BEST_FIRST = ("CR", "PR", "SD", "PD")
# So that 70.7 is 30% below 101, whatever binary fractions make of it.
_SLACK = 1e-9


def _best(sizes: list[float], new_lesions: list[bool]) -> str | None:
    baseline = nadir = sizes[0]
    seen = set()
    for size, new in zip(sizes[1:], new_lesions[1:], strict=True):
        if new or size + _SLACK >= max(1.2 * nadir, nadir + 5):
            seen.add("PD")
            break  # nothing after progression counts
        seen.add("CR" if size == 0 else "PR" if size - _SLACK <= 0.7 * baseline else "SD")
        nadir = min(nadir, size)
    return min(seen, key=BEST_FIRST.index, default=None) if baseline else None


def best_overall_response(scans: Scans) -> Texts:
    """For each patient; None without a measurable baseline and a scan after it."""
    scans = scans.since_baseline()
    new = np.zeros(len(scans.size), bool) if scans.new_lesion is None else scans.new_lesion
    spans = zip(scans.offsets[:-1], scans.offsets[1:], strict=True)
    found = [
        _best(scans.size[a:b].tolist(), new[a:b].tolist()) if b > a else None for a, b in spans
    ]
    return np.array(found, dtype=object)
