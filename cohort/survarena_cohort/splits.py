"""Which patients are for training, validation and testing."""

import hmac
from collections.abc import Mapping
from datetime import date

import numpy as np
import pandas as pd

from survarena_cohort.challenge_file import Shares, Split
from survarena_cohort.faults import Fault, InputError, listed, refuse_any
from survarena_cohort.outcomes import blank_faults
from survarena_cohort.selection import Selection
from survarena_cohort.tables.column import GAPS, Texts
from survarena_scoring.entry import Flags


def by_column(rows: Selection, split: Split) -> Texts:
    """Each row's split, or "" for none."""
    column = rows.column(split.column or "")
    chosen = [column.among(getattr(split, name)) for name in split.names]
    return np.select(chosen, split.names, "").astype(object)


def _by_date(rows: Selection, column: str, test_from: date, validation_from: date | None) -> Texts:
    faults: list[Fault] = []
    days = rows.dates(column, faults)
    mend = "the date is blank; fill it in, or add an `include` rule with `present: true`"
    refuse_any(faults + blank_faults(rows.known(column), days, mend))
    later = [days >= start.toordinal() for start in (test_from, validation_from or test_from)]
    return np.select(later, ["test", "validation"], "train").astype(object)


def at_random(groups: Texts, event: Flags, shares: Shares, seed: str) -> Texts:
    """Stratified by event, with each group whole. A keyed hash, not row order, decides."""
    table = pd.Series(event).groupby(groups).agg(["any", "size"])
    table["draw"] = [
        hmac.digest(seed.encode(), key.encode(), "sha256").hex() for key in table.index
    ]
    table = table.sort_values("draw")
    sizes = table.groupby("any")["size"]
    place = (sizes.cumsum() - table["size"] / 2) / sizes.transform("sum")
    early = [place < shares.test, place < shares.test + shares.validation]
    table["split"] = np.select(early, ["test", "validation"], "train")
    return np.asarray(table["split"].reindex(groups), dtype=object)


def assign(
    rows: Selection, plan: Split, event: Flags, seed: str, frozen: Mapping[str, str]
) -> tuple[Texts, list[str]]:
    """Each row's split, and any warnings."""
    groups = ids = rows.ids.text
    if rows.data.group:
        column = rows.known(rows.data.group)
        groups = np.where(column.among(GAPS), "patient " + ids, "group " + column.keys)
    if plan.random:
        split = at_random(groups, event, plan.random, plan.seed or seed)
    elif plan.date_column and plan.test_from:
        split = _by_date(rows, plan.date_column, plan.test_from, plan.validation_from)
    else:
        split = by_column(rows, plan)
    warnings = []
    kept = np.array([frozen.get(*row) for row in zip(ids, split, strict=True)], dtype=object)
    if (moved := kept != split).any() and not plan.random:
        warnings.append(f"splits are frozen, so {listed(ids[moved])} stay where they were")
    if rows.data.group:
        spread = pd.Series(kept).groupby(groups).transform("nunique").to_numpy() > 1
        refuse_any(column.faults(spread, "the group {} lies in two splits; move it into one"))
        if pd.Index(groups[kept != "train"]).has_duplicates:
            warnings.append(
                "hidden splits hold several rows of one group; intervals treat rows as "
                "independent, so they will be too narrow"
            )
    for name in plan.names:
        if name not in kept:
            raise InputError(f"split: no patient is in the {name} split")
    return kept, warnings
