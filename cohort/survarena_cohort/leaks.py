"""Features that give away the outcome or the follow-up time.

The bars are far above what a real prognostic factor reaches, and each also demands a p-value that
a thousand innocent features would not produce by chance.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from survarena_cohort.cohort import is_number
from survarena_cohort.faults import quoted
from survarena_scoring.entry import Flags, Floats, Indices
from survarena_scoring.ordering import correlation, midranks, places_of

SEPARATION = 0.95  # AUROC
GAP_SEPARATION = 0.85
CORRELATION = 0.9
PURITY = 0.98
SURE_Z = 5.0
SURE_P = 1e-8
MOST_LEVELS = 50


def level_means(codes: Indices, values: Floats | Flags) -> Floats:
    """For each patient, the mean over the patients with the same level."""
    return (np.bincount(codes, values) / np.maximum(np.bincount(codes), 1))[codes]


def _separation(ranks: Floats, labels: Flags) -> float:
    """AUROC in the better direction, or 0.5 where chance could explain it."""
    ones = np.count_nonzero(labels)
    zeros = len(labels) - ones
    if not ones or not zeros:
        return 0.5
    excess = abs(np.einsum("i,i", ranks, labels) / ones - (len(ranks) + 1) / 2) / zeros
    noise = ranks.std() / math.sqrt(ones * zeros * (len(ranks) - 1))
    return 0.5 + excess if excess > SURE_Z * noise else 0.5


def _correlation(ranks: Floats, times: Floats) -> float:
    return abs(correlation(ranks, times)) if len(ranks) >= 20 else 0


class Witness:
    """One set of patients' outcomes, to hold features against."""

    def __init__(self, time: Floats, event: Flags, horizon: float) -> None:
        self.event, self.time_ranks = event, midranks(places_of(time))
        case = event & (time <= horizon)
        everyone = np.arange(len(time))  # rows are taken much faster by position than by mask
        self.labels = {
            "who had the event": (everyone, event),
            "who had the event by the horizon": (everyone[case | (time >= horizon)], case),
        }
        self.strata = {
            "": everyone,
            " of those with the event": everyone[event],
            " of the censored": everyone[~event],
        }

    def betrayal(self, values: pd.Series) -> str | None:
        """How the feature betrays the outcome, if it does."""
        return next(self._findings(values), None)

    def _findings(self, values: pd.Series) -> Iterator[str]:
        gaps = values.isna().to_numpy()
        if any_gap := gaps.any():
            yield from self._by_level("gaps", gaps * 1, ["a value", "a gap"], GAP_SEPARATION)
        places = places_of(values.to_numpy()) if is_number(values) else None
        if places is None or places[~gaps].max(initial=0) < 10:
            codes, levels = pd.factorize(values, use_na_sentinel=False)
            names = ["a gap" if pd.isna(level) else quoted(level) for level in levels]
            yield from self._by_level("values", codes, names, SEPARATION)
        if places is not None:
            ranks = midranks(places)  # gaps come last, and so move no rank
            for what, (known, label) in self.labels.items():
                rows = known[~gaps[known]] if any_gap else known
                among = ranks if len(rows) == len(ranks) else midranks(places[rows])
                if (auroc := _separation(among, label[rows])) >= SEPARATION:
                    yield f"its values tell {what} (AUROC {auroc:.2f})"
            for whose, members in self.strata.items():
                rows = members[~gaps[members]] if any_gap else members
                rho = _correlation(ranks[rows], self.time_ranks[rows])
                if rho >= CORRELATION:
                    yield f"its values follow the follow-up time{whose} (correlation {rho:.2f})"

    def _by_level(self, kind: str, codes: Indices, names: list[str], bar: float) -> Iterator[str]:
        # Level means fit anything when levels are nearly as many as patients.
        few_levels = len(names) * 10 <= len(codes)
        for what, (known, label) in self.labels.items():
            rates = level_means(codes[known], label[known])
            if (
                few_levels
                and (auroc := _separation(midranks(places_of(rates)), label[known])) >= bar
            ):
                yield f"its {kind} tell {what} (AUROC {auroc:.2f})"
        sizes, events = np.bincount(codes), np.bincount(codes, self.event).astype(int)
        by_chance = special.bdtrc(events - 1, sizes, self.event.mean())
        for level in np.flatnonzero((events >= PURITY * sizes) & (by_chance < SURE_P)):
            yield f"{events[level]} of the {sizes[level]} with {names[level]} had the event"
        for whose, rows in self.strata.items():
            times = self.time_ranks[rows]
            if len(names) * 10 <= len(times):
                rho = _correlation(level_means(codes[rows], times), times)
                if rho >= CORRELATION:
                    yield f"its {kind} follow the follow-up time{whose} (correlation {rho:.2f})"


def identifying(values: pd.Series) -> str | None:
    """Dates, free text and record numbers hide outcomes in ways that no level's mean shows."""
    if is_number(values):
        return None
    levels = values.nunique()
    if levels > MOST_LEVELS and levels > 0.2 * values.count():
        return f"it has {levels:,} different values, as dates, ids and free text do"
    return None
