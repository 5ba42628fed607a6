"""Curves that a team may see although it knows its own ranking of the hidden patients.

A curve has a point only at a cut between groups of patients, and so tells nothing finer than each
group's total of cases. Cuts are chosen so that no sum or difference of such totals, over all the
entries whose predictions a team can know, comes close to one patient.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from survarena_scoring.cpu import censoring_weights
from survarena_scoring.disclosure import SMALL_CELL, singles_out
from survarena_scoring.entry import Entry, Flags, Floats
from survarena_scoring.intervals import figure
from survarena_scoring.kaplan_meier import kaplan_meier
from survarena_scoring.protocol import Protocol
from survarena_scoring.timeline import Timeline

STEP = 20  # patients
# The most groups, and the most leverage, for a baseline and for a team's entry. At a leverage of
# 1 a patient's outcome follows from the totals. Baselines leave room for every team.
_BASELINE, _ENTRY = (5, 0.25), (12, 0.45)
# The most that one patient may weigh in what a cut adds. In a plain group of `STEP` each has 1/20.
_HEAVIEST = 1.5 / STEP


class _Totals:
    """The span of the sets of patients whose totals have been given away."""

    def __init__(self, patients: int) -> None:
        self.basis = np.full((1, patients), patients**-0.5)

    def admit(self, members: Flags, most: float) -> bool:
        new = members * 1.0
        for _ in range(2):  # once more, against rounding
            new -= (self.basis @ new) @ self.basis
        if (length := np.linalg.norm(new)) < 1e-6:
            return True
        basis = np.vstack([self.basis, new / length])
        spread = (basis[-1] ** 2).max() <= _HEAVIEST
        if fits := bool(spread and (basis**2).sum(axis=0).max() <= most):
            self.basis = basis
        return fits


def _safe_cuts(entry: Entry, totals: _Totals) -> list[float]:
    """Scores, falling, with `STEP` patients or more between neighbours. No outcome is read."""
    (groups, most), binary = _BASELINE if entry.baseline else _ENTRY, entry.binary
    groups = min(groups, len(binary) // STEP)
    # Denser among the high risks, where the cases are.
    shares = 1 - (np.arange(1, groups) / max(groups, 1)) ** 1.4
    cuts, above = [], 0
    for cut in np.quantile(binary, shares, method="higher"):
        members = binary >= cut
        if above + STEP <= members.sum() <= len(binary) - STEP and totals.admit(members, most):
            cuts.append(float(cut))
            above = members.sum()
    return cuts


def _mixed(cuts: list[float], binary: Floats, case: Flags, control: Flags) -> list[float]:
    """Without the cuts that would leave a group with few cases or few controls."""
    kept = [np.inf]
    for cut in cuts:
        groups = (binary >= cut) & (binary < kept[-1]), binary < cut
        if all(side[group].sum() >= SMALL_CELL for group in groups for side in (case, control)):
            kept.append(cut)
    return kept[1:]


def _survival(time: Floats, event: Flags, horizon: float) -> list[dict[str, Any]]:
    """At those quarters of the horizon by which `STEP` more patients have left the curve."""
    months = [-1.0]
    for month in horizon * np.arange(1, 17) / 4:
        left, later = (time > months[-1]) & (time <= month), time > month
        few = event[left].sum() < SMALL_CELL or 0 < event[later].sum() < SMALL_CELL
        if min(left.sum(), later.sum()) >= STEP and not few:
            months.append(float(month))
    found = zip(months[1:], *kaplan_meier(time, event, np.array(months[1:])), strict=True)
    return [
        {"month": month, "value": float(value), "low": figure(low), "high": figure(high)}
        for month, value, low, high in ((0.0, 1, np.nan, np.nan), *found)
    ]


def _curves(timeline: Timeline, entry: Entry, cuts: list[float], protocol: Protocol) -> Any:
    binary, weights = entry.binary, censoring_weights(timeline)
    control = np.arange(timeline.patients) < timeline.controls
    case = timeline.event & ~control
    if singles_out(entry) or not (cuts := _mixed(cuts, binary, case, control)):
        return None
    groups = [(binary < top) & (binary >= cut) for top, cut in pairwise([np.inf, *cuts, -np.inf])]
    cases, controls = (np.array([weights @ (g & side) for g in groups]) for side in (case, control))
    true, false = cases.cumsum(), controls.cumsum()
    split = min(cuts, key=lambda cut: abs(cut - protocol.threshold))

    def benefit(point: int, threshold: float) -> float:
        odds = threshold / (1 - threshold)
        return float(true[point] - odds * false[point]) / timeline.patients

    return {
        "threshold": split,
        "operating_curve": [
            {
                "sensitivity": t / true[-1],
                "specificity": 1 - f / false[-1],
                "precision": t / (t + f),
            }
            for t, f in zip(true.tolist(), false.tolist(), strict=True)
        ],
        "calibration": [
            {"predicted": float(binary[group].mean()), "patients": int(group.sum())}
            | {"value": float(yes / (yes + no)), "low": None, "high": None}
            for group, yes, no in zip(groups, cases, controls, strict=True)
        ][::-1],
        "decision_curve": [
            {"threshold": cut, "value": benefit(point, cut), "treat_all": benefit(-1, cut)}
            | {"low": None, "high": None}
            for point, cut in enumerate(cuts)
            if cut < 0.99
        ][::-1],
        "groups": [
            {"group": name, "patients": int(rows.sum())}
            | {"curve": _survival(timeline.time[rows], timeline.event[rows], protocol.horizon)}
            for name, rows in (("low", binary < split), ("high", binary >= split))
        ],
    }


def coarse_curves(
    time: Floats, event: Flags, entries: Sequence[Entry], protocol: Protocol
) -> list[dict[str, Any] | None]:
    """For the baselines and then one team's entries; None for one that can have no safe curve."""
    timeline = Timeline(time, event, protocol.horizon, protocol.method)
    entries, totals = [entry.take(timeline.rows) for entry in entries], _Totals(timeline.patients)
    return [_curves(timeline, entry, _safe_cuts(entry, totals), protocol) for entry in entries]
