"""Each metric straight from its definition, on plain rows. Shares no code with the kernels."""

import math

import numpy as np
from sklearn.metrics import average_precision_score


def g_before(time, event, moment):
    """Kaplan-Meier estimate of staying uncensored until just before `moment`, events first."""
    g = 1.0
    for t in np.unique(time[~event & (time < moment)]):
        censored = np.sum((time == t) & ~event)
        g *= 1 - censored / (np.sum(time > t) + censored)
    return g


def status(time, event, month):
    """Who is a case, who is a control, and their weights."""
    case = event & (time <= month)
    control = (time > month) | ((time == month) & ~event)
    weights = np.zeros(len(time))
    weights[case] = [1 / g_before(time, event, t) for t in time[case]]
    if control.any():
        weights[control] = 1 / g_before(time, event, month)
    return case, control, weights


def wins(left, right):
    return (left[:, None] > right) + 0.5 * (left[:, None] == right)


def concordance(time, event, risk, weights):
    outlives = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    pairs = (event * weights)[:, None] * outlives
    return (pairs * wins(risk, risk)).sum() / pairs.sum() if pairs.sum() else math.nan


def brier(time, event, month, probability):
    if g_before(time, event, month) == 0:
        return math.nan
    case, _, weights = status(time, event, month)
    return np.mean(weights * (case - probability) ** 2)


def metrics(time, event, horizon, binary, risk, curves):
    """In the order of `METRICS`."""
    case, control, weights = status(time, event, horizon)
    auroc = ap = math.nan
    if case.any() and control.any():
        pairs = weights[case][:, None] * weights[control]
        auroc = (pairs * wins(binary[case], binary[control])).sum() / pairs.sum()
        known = case | control
        ap = average_precision_score(case[known], binary[known], sample_weight=weights[known])
    months = [*range(math.ceil(horizon)), horizon]
    errors = [brier(time, event, month, 1 - curves[:, i]) for i, month in enumerate(months)]
    return [
        auroc,
        ap,
        concordance(time, event, risk, 1.0),
        concordance(np.minimum(time, horizon), case, risk, 1.0),
        concordance(time, event, risk, case * weights**2),
        brier(time, event, horizon, binary),
        np.trapezoid(errors, months) / horizon,
    ]
