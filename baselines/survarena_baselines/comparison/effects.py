"""What single features say of survival on the training split."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from survarena_baselines.comparison.cut_points import best_cut
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.features import subgroup_labels
from survarena_scoring.analyses.risk_groups import risk_groups
from survarena_scoring.comparisons import q_values
from survarena_scoring.intervals import figure
from survarena_scoring.protocol import FEW
from survarena_scoring.timeline import Timeline

# With fewer events than this for each term, a Cox model's ratios are mostly noise.
EVENTS_PER_TERM = 3


def _terms(features: pd.DataFrame) -> pd.DataFrame:
    """Numbers per standard deviation; levels against the commonest, which takes in the rare."""
    terms: dict[str, pd.Series] = {}
    for name, values in features.items():
        if not is_number(values):
            labels = pd.Series(subgroup_labels(values.to_numpy()))
            usual, *others = labels.value_counts().index
            common = (level for level in others if (labels == level).sum() >= FEW)
            terms |= {
                f"{name}: {level} against {usual}": (labels == level) * 1.0 for level in common
            }
        elif values.std() > 0:
            terms[f"{name}, per SD"] = (
                values.fillna(values.median()) - values.mean()
            ) / values.std()
    return pd.DataFrame(terms)


def hazard_ratios(cohort: Cohort) -> list[dict[str, Any]]:
    """From one Cox model of all features; empty where the data cannot support it.

    Time to regrowth is left out, being a function of the rates beside it.
    """
    from lifelines import CoxPHFitter

    terms = _terms(cohort.features.drop(columns="tk:log_time_to_regrowth", errors="ignore"))
    if not 0 < terms.shape[1] <= cohort.event.sum() / EVENTS_PER_TERM:
        return []
    frame = terms.set_axis([f"x{k}" for k in range(terms.shape[1])], axis=1)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            fit = CoxPHFitter().fit(frame.assign(t=cohort.time, e=cohort.event), "t", "e").summary
    except ValueError:  # one feature repeats others
        return []
    columns = fit[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]].to_numpy()
    return [
        {"term": term, **dict(zip(("value", "low", "high", "p"), map(figure, row), strict=True))}
        for term, row in zip(terms.columns, columns, strict=True)
    ]


def cut_points(cohort: Cohort, horizon: float) -> list[dict[str, Any]]:
    """The best cut of each number feature, strongest first, with BH over the features.

    No hazard ratio is given: at a cut that was chosen for it, it would be too large.
    """
    rows = []
    for name, values in cohort.features.items():
        known = values.notna().to_numpy()
        if is_number(values) and known.sum() >= 2 * FEW:
            numbers, time, event = values.to_numpy()[known], cohort.time[known], cohort.event[known]
            if found := best_cut(numbers, time, event):
                timeline = Timeline(time, event, horizon)
                groups = risk_groups(timeline, numbers[timeline.rows] > found["cut"])["groups"]
                rows.append({"feature": name, **found, "groups": groups})
    for row, q in zip(rows, q_values(np.array([row["p"] for row in rows], float)), strict=True):
        row["q"] = float(q)
    return sorted(rows, key=lambda row: -row["statistic"])
