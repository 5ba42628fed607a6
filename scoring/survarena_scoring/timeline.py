"""A cohort's outcomes, in the order that every kernel walks."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from survarena_scoring.entry import Flags, Floats, Indices
from survarena_scoring.protocol import Method, ScoringError


class Layout(NamedTuple):
    """What the kernels know of a cohort. Rows run from the longest follow-up to the shortest."""

    patients: int
    controls: int  # rows below this are controls; the rest are cases or censored early
    stratum: int  # rows below this are resampled apart from the rest
    event: Flags
    events: Indices  # the rows with an event
    outliving: Indices  # for each event, rows below this can be compared with it


class Timeline:
    """Outcomes sorted by falling time, the censored before the events at one time.

    In that order everyone known to outlive an event, or a month, is a run of rows from the top.
    Patients with the same outcome keep their given order, so callers sort by id to make the
    replicates independent of a file's row order. `rows` maps back to the given order.
    """

    def __init__(
        self, time: Floats, event: Flags, horizon: float, method: Method = "standard"
    ) -> None:
        time, event = np.asarray(time, dtype=np.float64), np.asarray(event, dtype=np.bool_)
        if time.ndim != 1 or time.shape != event.shape:
            raise ScoringError("time and event need one value for each patient")
        if not (np.isfinite(time) & (time >= 0)).all():
            raise ScoringError("every time must be finite and not negative")
        rows = np.lexsort((event, -time))
        if method == "radcure":
            rows = rows[event[rows] | (time[rows] >= horizon)]
        if not len(rows):
            raise ScoringError("there is no patient to score")
        self.horizon, self.method, self.given = horizon, method, len(time)
        self.rows, self.time, self.event = rows, time[rows], event[rows]
        self.patients = len(rows)
        self.controls = self.survivors(horizon)
        self.cases = self.controls + np.flatnonzero(self.event[self.controls :])

    def survivors(self, month: float) -> int:
        """How many are known to be event-free at `month`, those censored just then included."""
        return int(np.count_nonzero((self.time > month) | (self.time == month) & ~self.event))

    @cached_property
    def layout(self) -> Layout:
        events = np.flatnonzero(self.event)
        falling = -self.time[events]
        outliving = events[np.searchsorted(falling, falling)]
        stratum = self.controls if self.method == "radcure" else 0
        return Layout(self.patients, self.controls, stratum, self.event, events, outliving)

    def counts(self) -> dict[str, int]:
        return {
            "patients": self.patients,
            "events": int(self.event.sum()),
            "cases": len(self.cases),
            "controls": self.controls,
            "censored_early": self.given - self.controls - len(self.cases),
        }
