"""The product-limit estimate of survival."""

import numpy as np

from survarena_scoring.entry import Flags, Floats, Indices
from survarena_scoring.protocol import Z


def risk_table(time: Floats, event: Flags, months: Floats) -> tuple[Indices, Indices]:
    """How many are at risk, and how many have the event, exactly at each of `months`."""
    deaths = np.sort(time[event])
    at_risk = len(time) - np.searchsorted(np.sort(time), months)
    return at_risk, np.searchsorted(deaths, months, "right") - np.searchsorted(deaths, months)


def kaplan_meier(time: Floats, event: Flags, months: Floats) -> tuple[Floats, Floats, Floats]:
    """Survival at `months`, and its 95% log-log interval, which is NaN at 0 and 1."""
    steps = np.unique(time[event])
    at_risk, events = risk_table(time, event, steps)
    passed = np.searchsorted(steps, months, "right")
    survival = np.cumprod([1, *(1 - events / at_risk)])[passed].astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        greenwood = np.cumsum([0, *(events / at_risk / (at_risk - events))])[passed]
        power = np.exp(-Z * np.sqrt(greenwood) / np.log(survival))
    inside = np.where((survival > 0) & (survival < 1), survival, np.nan)
    return survival, inside**power, inside ** (1 / power)
