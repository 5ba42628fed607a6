"""Whether predicted probabilities come true as often as they say."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from survarena_scoring.analyses.tallies import followed, ratio, tally
from survarena_scoring.cpu import block_arrays, censoring_weights, draw_block
from survarena_scoring.entry import Floats
from survarena_scoring.intervals import estimates
from survarena_scoring.lanes import WIDTH, rows
from survarena_scoring.machine import aligned, compiled
from survarena_scoring.protocol import Protocol
from survarena_scoring.threads import over_ranges
from survarena_scoring.timeline import Layout, Timeline

MOST_BINS = 10
PATIENTS_PER_BIN = 20
# Predictions of 0 and 1 have no logit; for the slope they move in by this much.
MARGIN = 1e-6


@register_jitable
def _expit(z: Any) -> Any:
    """By arithmetic alone, which is all that lanes have: a series for e^(-z/256), squared."""
    small = max(0.0 - max(z, -40.0), -40.0) * (1 / 256)
    power = 1.0 + small * (1 / 8)
    for term in range(7, 0, -1):
        power = 1.0 + power * (small * (1 / term))
    for _ in range(8):
        power *= power
    return 1.0 / (1.0 + power)


@register_jitable
def _derivatives(cohort: Layout, x: Floats, counts: Any, inverse: Any, fit: Any, out: Any) -> None:
    """The log-likelihood's gradient and information at the intercept and slope in `fit`."""
    g0 = g1 = h00 = h01 = h11 = 0.0
    for row in range(cohort.patients):
        case = row >= cohort.controls
        if cohort.event[row] or not case:
            weight = counts[row] * inverse[max(row + 1 - cohort.controls, 0)]
            p = _expit(fit[0] + fit[1] * x[row])
            residual, variance = weight * (1.0 * case - p), weight * p * (1.0 - p)
            g0, g1 = g0 + residual, g1 + residual * x[row]
            h00, h01, h11 = h00 + variance, h01 + variance * x[row], h11 + variance * x[row] ** 2
    out[0], out[1], out[2], out[3], out[4] = g0, g1, h00, h01, h11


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
    fit: Floats,
    sums: Floats,
    out: Floats,
) -> None:
    """Newton's method. `out` keeps its NaN where no finite maximum exists."""
    lowest, highest = logits.min(), logits.max()
    for block in range(start, stop):
        draw_block(cohort, seed, block, counts, inverse, totals)
        rows(fit)[0], rows(fit)[1] = guess
        moving = list(range(min(WIDTH, len(out) - block * WIDTH)))
        for _ in range(60):
            if not moving:
                break
            _derivatives(cohort, logits, rows(counts), rows(inverse), rows(fit), rows(sums))
            lanes, moving = moving, moving[:0]
            for lane in lanes:
                g0, g1, h00 = sums[0, lane], sums[1, lane], sums[2, lane]
                h01, h11 = sums[3, lane], sums[4, lane]
                determinant = h00 * h11 - h01 * h01
                if h00 < 1e-8 or determinant <= 1e-13 * h00 * h11:
                    continue
                d0, d1 = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
                reach = max(abs(d0 + d1 * lowest), abs(d0 + d1 * highest))
                fit[0, lane] += d0 * 4 / max(reach, 4)
                fit[1, lane] += d1 * 4 / max(reach, 4)
                if reach < 1e-5:  # the next step would be about its square
                    row = block * WIDTH + lane
                    out[row, 0], out[row, 1] = fit[0, lane], fit[1, lane]
                else:
                    moving.append(lane)


def slopes(timeline: Timeline, binary: Floats, protocol: Protocol) -> Floats:
    """The weighted logistic regression of outcome on logit(`binary`), in each replicate."""
    clipped = binary.clip(MARGIN, 1 - MARGIN)
    logits = np.log(clipped / (1 - clipped))
    logits -= np.average(logits, weights=censoring_weights(timeline) + MARGIN)

    def fit(replicates: int, guess: tuple[float, float]) -> Floats:
        out = np.full((1 + replicates, 2), np.nan)
        arguments = timeline.layout, logits, guess, protocol.seed

        def work(start: int, stop: int) -> None:
            room = *block_arrays(timeline.layout), aligned((2, WIDTH)), aligned((5, WIDTH))
            _slope_blocks(*arguments, start, stop, *room, out)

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
