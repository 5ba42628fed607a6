"""Whether predicted probabilities come true as often as they say."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from survarena_scoring.analyses.tallies import followed, ratio, tally
from survarena_scoring.cpu import block_arrays, censoring_weights, draw_block
from survarena_scoring.entry import Floats
from survarena_scoring.intervals import estimates
from survarena_scoring.lanes import WIDTH
from survarena_scoring.machine import compiled, over_ranges
from survarena_scoring.protocol import Protocol
from survarena_scoring.timeline import Layout, Timeline

MOST_BINS = 10
PATIENTS_PER_BIN = 20
# Predictions of 0 and 1 have no logit; for the slope they move in by this much.
MARGIN = 1e-6


@register_jitable
def _logistic(x: Floats, y: Floats, weights: Floats, start: Any) -> tuple[float, float]:
    """Intercept and slope by Newton's method; NaN where no finite maximum exists."""
    intercept, slope = start
    lowest, highest = x.min(), x.max()
    for _ in range(60):
        g0 = g1 = h00 = h01 = h11 = 0.0
        for row in range(len(x)):
            p = 1 / (1 + math.exp(-intercept - slope * x[row]))
            residual, variance = weights[row] * (y[row] - p), weights[row] * p * (1 - p)
            g0, g1 = g0 + residual, g1 + residual * x[row]
            h00, h01, h11 = h00 + variance, h01 + variance * x[row], h11 + variance * x[row] ** 2
        determinant = h00 * h11 - h01 * h01
        if h00 < 1e-8 or determinant <= 1e-13 * h00 * h11:
            break
        d0, d1 = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
        reach = max(abs(d0 + d1 * lowest), abs(d0 + d1 * highest))
        damping = 4 / max(reach, 4)
        intercept, slope = intercept + damping * d0, slope + damping * d1
        if reach < 1e-5:  # the next step would be about its square
            return intercept, slope
    return math.nan, math.nan


@compiled
def _slope_blocks(
    cohort: Layout,
    logits: Floats,
    guess: tuple[float, float],
    seed: int,
    start: int,
    stop: int,
    counts: Any,
    inverse: Floats,
    totals: Floats,
    out: Floats,
) -> None:
    x, y, weights = np.empty((3, cohort.patients))
    for block in range(start, stop):
        draw_block(cohort, seed, block, counts, inverse, totals)
        for lane in range(min(WIDTH, len(out) - block * WIDTH)):
            drawn = 0
            for row in range(cohort.patients):
                case = row >= cohort.controls
                x[drawn], y[drawn] = logits[row], case
                weights[drawn] = (
                    counts[row, lane] * inverse[max(row + 1 - cohort.controls, 0), lane]
                )
                drawn += counts[row, lane] > 0 and (cohort.event[row] or not case)
            if drawn:
                fit = _logistic(x[:drawn], y[:drawn], weights[:drawn], guess)
                out[block * WIDTH + lane, 0], out[block * WIDTH + lane, 1] = fit


def slopes(timeline: Timeline, binary: Floats, protocol: Protocol) -> Floats:
    """The weighted logistic regression of outcome on logit(`binary`), in each replicate."""
    clipped = binary.clip(MARGIN, 1 - MARGIN)
    logits = np.log(clipped / (1 - clipped))
    logits -= np.average(logits, weights=censoring_weights(timeline) + MARGIN)

    def fit(replicates: int, guess: tuple[float, float]) -> Floats:
        out = np.full((1 + replicates, 2), np.nan)
        arguments = timeline.layout, logits, guess, protocol.seed

        def work(start: int, stop: int) -> None:
            _slope_blocks(*arguments, start, stop, *block_arrays(timeline.layout), out)

        over_ranges(work, replicates // WIDTH + 1)
        return out

    intercept, slope = fit(0, (0.0, 0.0))[0]
    if math.isnan(slope):
        return np.full(1 + protocol.replicates, np.nan)
    return fit(protocol.replicates, (intercept, slope))[:, 1]


def calibration(timeline: Timeline, binary: Floats, protocol: Protocol) -> dict[str, Any]:
    """Observed over expected, the slope, and a curve in bins of about equal size."""
    bins = min(MOST_BINS, max(1, timeline.patients // PATIENTS_PER_BIN))
    # Edges are scores themselves, above the lowest, so ties stay together and no bin is empty.
    edges = np.unique(np.quantile(binary, np.arange(1, bins) / bins, method="higher"))
    totals = tally(timeline, binary, edges[edges > binary.min()], protocol)
    overall = ratio(totals.cases.sum(axis=0), totals.predicted.sum(axis=0)) * followed(totals)
    observed = estimates(
        ratio(totals.cases, totals.cases + totals.controls), "nobody in the bin has a known outcome"
    )
    return {
        "observed_to_expected": estimates(
            overall[None], "no event is predicted, or follow-up ends before the horizon"
        )[0],
        "slope": estimates(
            slopes(timeline, binary, protocol)[None],
            "the predictions are constant, or cases and controls do not overlap",
        )[0],
        "curve": [
            {"predicted": float(predicted / patients), "patients": int(patients), **point}
            for predicted, patients, point in zip(
                totals.predicted[:, 0], totals.patients[:, 0], observed, strict=True
            )
        ],
    }
