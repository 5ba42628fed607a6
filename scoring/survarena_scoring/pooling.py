"""One entry's figures at several sites as one estimate, and how far the sites' patients differ."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from survarena_scoring.entry import Floats
from survarena_scoring.intervals import Estimate, figure
from survarena_scoring.protocol import ALPHA, Z

# Sites round to three decimals, so 0 and 1 stand for anything within this of them.
_EDGE = 0.0005


def _between_site_variance(y: Floats, variances: Floats) -> float:
    """By restricted maximum likelihood, which can have two peaks; a grid finds the higher."""

    def deviance(tau2: float) -> float:
        weights = 1 / (variances + tau2)
        residuals = y - np.average(y, weights=weights)
        return float(-np.log(weights).sum() + np.log(weights.sum()) + weights @ residuals**2)

    grid = np.linspace(0, 2 * np.ptp(y) + 1e-6, 200) ** 2
    best = int(np.argmin([deviance(tau2) for tau2 in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-12})
    return min(0.0, float(found.x), key=deviance)


def pooled(sites: Sequence[Estimate]) -> dict[str, Any] | None:
    """A random-effects mean of figures between 0 and 1, on the logit scale; None for under two.

    Each standard error is read from the site's interval. The pooled interval is Knapp and
    Hartung's, kept from being narrower than the usual one, since sites are always few.
    """
    rows = np.array([[site["value"], site["low"], site["high"]] for site in sites], dtype=float)
    rows = rows.reshape(-1, 3)
    y, low, high = special.logit(rows[rows[:, 2] > rows[:, 1]].clip(_EDGE, 1 - _EDGE)).T
    if (count := len(y)) < 2:
        return None
    variances = ((high - low) / (2 * Z)) ** 2
    tau2, fixed = _between_site_variance(y, variances), 1 / variances
    weights = 1 / (variances + tau2)
    mean = np.average(y, weights=weights)
    inflation = max(1, weights @ (y - mean) ** 2 / (count - 1))
    reach = stats.t.ppf(1 - ALPHA / 2, count - 1) * math.sqrt(inflation / weights.sum())
    q = float(fixed @ (y - np.average(y, weights=fixed)) ** 2)
    typical = (count - 1) * fixed.sum() / (fixed.sum() ** 2 - fixed @ fixed)
    ends = map(float, special.expit([mean, mean - reach, mean + reach]))
    return dict(zip(("value", "low", "high"), ends, strict=True)) | {
        "sites": count,
        "tau2": tau2,
        "i2": float(tau2 / (tau2 + typical)),
        "cochran_q": q,
        "p": float(stats.chi2.sf(q, count - 1)),
    }


def change(external: Estimate, internal: Estimate) -> Estimate:
    """The first less the second, on separate patients, by Zou and Donner's interval."""
    (a, a_low, a_high), (b, b_low, b_high) = (
        np.array([found["value"], found["low"], found["high"]], dtype=float)
        for found in (external, internal)
    )
    return Estimate(
        value=figure(a - b),
        low=figure(a - b - math.hypot(a - a_low, b_high - b)),
        high=figure(a - b + math.hypot(a_high - a, b - b_low)),
    )


def shift_in_levels(table: Floats) -> tuple[float, float]:
    """Pearson's χ² p, and Yang and Dalton's standardized difference, of (2, levels) counts."""
    table = table[:, table.sum(axis=0) > 0]
    if table.shape[1] < 2:
        return math.nan, math.nan
    shares = table / table.sum(axis=1, keepdims=True)
    covariance = np.mean([np.diag(p) - np.outer(p, p) for p in shares[:, 1:]], axis=0)
    gap = shares[0, 1:] - shares[1, 1:]
    apart = not table.min(axis=0).any()  # no level in common, which no finite figure describes
    difference = math.nan if apart else math.sqrt(gap @ np.linalg.pinv(covariance) @ gap)
    return float(stats.chi2_contingency(table, correction=False).pvalue), difference
