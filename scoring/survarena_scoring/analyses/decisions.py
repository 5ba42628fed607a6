"""What follows from calling patients at or above a threshold high-risk."""

from typing import Any

import numpy as np

from survarena_scoring.analyses.tallies import followed, ratio, tally
from survarena_scoring.cpu import censoring_weights
from survarena_scoring.entry import Floats
from survarena_scoring.intervals import estimates, figure
from survarena_scoring.protocol import Protocol
from survarena_scoring.timeline import Timeline

THRESHOLDS = np.arange(1, 100) / 100
CURVE_POINTS = 400


def decisions(timeline: Timeline, binary: Floats, protocol: Protocol) -> dict[str, Any]:
    """Accuracy at the protocol's threshold, and net benefit (Vickers and Elkin 2006) at each."""
    edges = np.union1d(THRESHOLDS, [protocol.threshold])
    totals = tally(timeline, binary, edges, protocol)
    # Row 0 is everyone; row i + 1 is those at or above edge i.
    true, false = (np.cumsum(part[::-1], axis=0)[::-1] for part in totals[:2])
    at = 1 + int(np.searchsorted(edges, protocol.threshold))
    sensitivity, specificity = estimates(
        np.stack([ratio(true[at], true[0]), 1 - ratio(false[at], false[0])]),
        "it needs both cases and controls",
    )
    odds = edges / (1 - edges)
    scale = followed(totals) / timeline.patients
    benefit = (true[1:] - odds[:, None] * false[1:]) * scale
    treat_all = (true[0, 0] - odds * false[0, 0]) * scale[0]
    points = estimates(benefit, "follow-up ends before the horizon")
    return {
        "threshold": protocol.threshold,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "decision_curve": [
            {"threshold": float(edge), **point, "treat_all": figure(everyone)}
            for edge, point, everyone in zip(edges, points, treat_all, strict=True)
        ],
    }


def operating_curves(timeline: Timeline, binary: Floats) -> dict[str, Any]:
    """Points of the weighted ROC and precision-recall curves, thinned to `CURVE_POINTS`."""
    if not (timeline.controls and len(timeline.cases)):
        return {"operating_curve": []}
    weights = censoring_weights(timeline)
    known = np.flatnonzero(weights)
    scores, places = np.unique(-binary[known], return_inverse=True)
    case = known >= timeline.controls
    true, false = (np.bincount(places, weights[known] * side).cumsum() for side in (case, ~case))
    return {
        "operating_curve": [
            {
                "threshold": float(-scores[point]),
                "sensitivity": float(true[point] / true[-1]),
                "specificity": float(1 - false[point] / false[-1]),
                "precision": float(true[point] / (true[point] + false[point])),
            }
            for point in np.unique(
                np.linspace(0, len(scores) - 1, CURVE_POINTS).round().astype(int)
            )
        ]
    }
