"""Simulated cohorts and entries, for tests and benchmarks."""

import numpy as np
import pandas as pd

from survarena_scoring.entry import Entry
from survarena_scoring.protocol import curve_months

MEAN_MONTHS = 230  # about 14% have the event by month 24


def outcomes(rng, patients, early_censoring=True, mean_months=MEAN_MONTHS):
    """Each patient's true log hazard, time and event."""
    hazard = rng.normal(size=patients)
    death = rng.exponential(mean_months * np.exp(-hazard))
    last_seen = rng.uniform(6 if early_censoring else 24, 60, patients)
    return hazard, np.minimum(death, last_seen), death <= last_seen


def entry(rng, name, hazard, noise=0.7, horizon=24, baseline=False, decimals=None):
    """A model that sees the true hazard through noise. Rounding makes ties."""
    risk = (hazard + noise * rng.normal(size=len(hazard))) / (1 + noise**2)
    curves = np.exp(-np.exp(risk)[:, None] * np.array(curve_months(horizon)) / MEAN_MONTHS)
    binary = 1 - curves[:, -1]
    if decimals is not None:
        binary, risk = binary.round(decimals), risk.round(decimals)
    return Entry(name, binary, risk, curves, baseline)


def frame(ids, entry):
    """The entry as a prediction file."""
    curves = {f"survival_{month}": column for month, column in enumerate(entry.curves.T)}
    return pd.DataFrame({"id": ids, "binary": entry.binary, "risk": entry.risk, **curves})
