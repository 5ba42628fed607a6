"""From replicates to a reported figure."""

import math
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from survarena_scoring.entry import Floats, Indices
from survarena_scoring.protocol import ALPHA

MOST_DROPPED = 0.01


class Estimate(TypedDict):
    """A value with its 95% interval. `reason` says why either is missing."""

    value: float | None
    low: float | None
    high: float | None
    se: NotRequired[float | None]
    dropped: NotRequired[int]
    p_chance: NotRequired[float | None]
    reason: NotRequired[str]


class Spread(NamedTuple):
    """Percentile intervals and standard errors, NaN where too many replicates were undefined."""

    low: Floats
    high: Floats
    se: Floats
    dropped: Indices


def figure(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None


def spread(replicates: Floats) -> Spread:
    """Summarize the last axis, leaving out its NaNs."""
    total = replicates.shape[-1]
    ordered = np.sort(replicates, axis=-1)  # NaNs go last; faster than np.nanquantile's partitions
    missing = np.isnan(ordered)
    dropped = np.count_nonzero(missing, axis=-1)
    if not total:
        nothing = np.full(np.shape(dropped), np.nan)
        return Spread(nothing, nothing, nothing, dropped)
    kept = np.maximum(total - dropped, 2)[..., None]
    places = (kept - 1) * np.array([ALPHA / 2, 1 - ALPHA / 2])
    below = places.astype(np.intp)
    lower, upper = (np.take_along_axis(ordered, below + step, axis=-1) for step in (0, 1))
    bounds = lower + (upper - lower) * (places - below)
    ordered[missing] = 0
    ordered -= ordered.sum(axis=-1, keepdims=True) / kept
    ordered[missing] = 0
    se = np.sqrt(np.einsum("...r,...r->...", ordered, ordered) / (kept[..., 0] - 1))
    usable = np.where(dropped <= MOST_DROPPED * total, 1, np.nan)
    return Spread(bounds[..., 0] * usable, bounds[..., 1] * usable, se * usable, dropped)


def estimates(values: Floats, undefined: str) -> list[Estimate]:
    """One estimate for each row of (figures, 1 + replicates), whose column 0 is the value."""
    total = values.shape[1] - 1
    results = []
    for value, low, high, se, dropped in zip(values[:, 0], *spread(values[:, 1:]), strict=True):
        result = Estimate(value=figure(value), low=None, high=None)
        if result["value"] is None:
            result["reason"] = undefined
        else:
            result["low"], result["high"] = figure(low), figure(high)
            result["se"], result["dropped"] = figure(se), int(dropped)
            if dropped > MOST_DROPPED * total:
                result["reason"] = f"no interval: undefined in {dropped:,} of {total:,} replicates"
        results.append(result)
    return results
