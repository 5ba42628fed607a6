"""Survival of the high- and low-risk groups, with the hazard ratio and log-rank test."""

import math
from typing import Any

import numpy as np
from scipy import optimize, special

from survarena_scoring.entry import Flags, Floats
from survarena_scoring.intervals import Estimate, figure
from survarena_scoring.kaplan_meier import kaplan_meier, risk_table
from survarena_scoring.protocol import Z
from survarena_scoring.timeline import Timeline

CURVE_POINTS = 400


def _curve(time: Floats, event: Flags) -> list[dict[str, Any]]:
    if not len(time):
        return []
    steps = np.unique(np.concatenate([[0], time[event], [time.max()]]))
    months = steps[np.unique(np.linspace(0, len(steps) - 1, CURVE_POINTS).round().astype(int))]
    at_risk, _ = risk_table(time, event, months)
    return [
        {"month": float(month), "at_risk": int(left), "value": float(value)}
        | {"low": figure(low), "high": figure(high)}
        for month, left, value, low, high in zip(
            months, at_risk, *kaplan_meier(time, event, months), strict=True
        )
    ]


def _hazard_ratio(at_risk: Floats, events: Floats) -> Estimate:
    """Cox's model with Efron's rule for ties and a Wald interval. Rows are (low, high) risk."""
    tied = events.sum(axis=0)
    step = np.repeat(np.arange(len(tied)), tied)
    gone = (np.arange(len(step)) - (np.cumsum(tied) - tied)[step]) / tied[step]
    low, high = at_risk[:, step] - gone * events[:, step]
    with np.errstate(divide="ignore"):
        offset = np.log(high) - np.log(low)

    def gradient(beta: float) -> float:
        return float(events[1].sum() - special.expit(beta + offset).sum())

    if not (gradient(-20) > 1e-3 and gradient(20) < -1e-3):
        reason = "a group has no event while the other is at risk"
        return Estimate(value=None, low=None, high=None, reason=reason)
    beta = optimize.brentq(gradient, -20, 20, xtol=1e-13)
    share = special.expit(beta + offset)
    reach = Z / math.sqrt((share * (1 - share)).sum())
    return Estimate(value=math.exp(beta), low=math.exp(beta - reach), high=math.exp(beta + reach))


def _log_rank(at_risk: Floats, events: Floats) -> dict[str, float | None]:
    everyone, tied = at_risk.sum(axis=0), events.sum(axis=0)
    share = at_risk[1] / everyone
    variance = (tied * share * (1 - share) * (everyone - tied) / np.maximum(everyone - 1, 1)).sum()
    if not variance:
        return {"chi_square": None, "p": None}
    chi_square = (events[1] - tied * share).sum() ** 2 / variance
    return {"chi_square": float(chi_square), "p": float(special.chdtrc(1, chi_square))}


def risk_groups(timeline: Timeline, high: Flags) -> dict[str, Any]:
    """Over the whole follow-up. `high` is in timeline order; either group may be empty."""
    groups = [(timeline.time[rows], timeline.event[rows]) for rows in (~high, high)]
    months = np.unique(timeline.time[timeline.event])
    at_risk, events = np.stack([risk_table(*group, months) for group in groups], axis=1)
    ratio = _hazard_ratio(at_risk, events)
    if high.all() or not high.any():
        ratio["reason"] = "every patient is on the same side of the threshold"
    return {
        "hazard_ratio": ratio,
        "log_rank": _log_rank(at_risk, events),
        "groups": [
            {"group": name, "patients": len(time), "events": int(event.sum())}
            | {"curve": _curve(time, event)}
            for name, (time, event) in zip(("low", "high"), groups, strict=True)
        ],
    }
