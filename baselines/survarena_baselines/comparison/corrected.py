"""Inference from cross-validation folds, which share patients and so are not independent."""

import math
from typing import Any

import numpy as np
from scipy import stats

from survarena_scoring.comparisons import q_values
from survarena_scoring.entry import Floats
from survarena_scoring.intervals import figure
from survarena_scoring.protocol import ALPHA, ROUNDING


def corrected_mean(values: Floats, folds: int) -> dict[str, Any]:
    """Nadeau and Bengio's corrected resampled t: the variance has a floor that repeats leave.

    `p` tests a mean of 0. If any fold is NaN there is no result: the rest would flatter it.
    """
    mean, freedom = values.mean(), len(values) - 1
    se = math.sqrt((1 / len(values) + 1 / (folds - 1)) * values.var(ddof=1))
    reach = stats.t.ppf(1 - ALPHA / 2, freedom) * se
    p = 2 * stats.t.sf(abs(mean) / max(se, ROUNDING), freedom)
    return {
        "value": figure(mean),
        "low": figure(mean - reach),
        "high": figure(mean + reach),
        "p": figure(p),
    }


def standings(scores: dict[str, Floats], folds: int) -> list[dict[str, Any]]:
    rows = [{"name": name, **corrected_mean(found, folds)} for name, found in scores.items()]
    for row in rows:
        del row["p"]
        row["folds"] = list(map(figure, scores[row["name"]]))
    return sorted(rows, key=lambda row: -(row["value"] or 0))


def differences(
    scores: dict[str, Floats], pairs: list[tuple[str, str]], folds: int
) -> list[dict[str, Any]]:
    """Paired by fold, as one Benjamini-Hochberg family."""
    rows = [
        {"name": a, "against": b, **corrected_mean(scores[a] - scores[b], folds)} for a, b in pairs
    ]
    for row, q in zip(rows, q_values(np.array([row["p"] for row in rows], float)), strict=True):
        row |= {"q": figure(q), "significant": bool(q <= ALPHA)}
    return rows
