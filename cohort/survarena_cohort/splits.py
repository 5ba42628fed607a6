"""Which patients are for training, validation and testing."""

import hmac

import numpy as np
import pandas as pd

from survarena_cohort.challenge_file import Shares, Split
from survarena_cohort.faults import Fault, refuse_any
from survarena_cohort.outcomes import blank_faults
from survarena_cohort.selection import Selection
from survarena_cohort.tables.column import Texts
from survarena_scoring.entry import Flags


def from_table(rows: Selection, split: Split) -> Texts | None:
    """The split of each row by its column or date, "" for none; or None if it is random."""
    if split.column is not None:
        column = rows.column(split.column)
        chosen = [column.among(getattr(split, name)) for name in split.names]
        return np.select(chosen, split.names, "").astype(object)
    if split.date_column is None or split.test_from is None:
        return None
    faults: list[Fault] = []
    days = rows.dates(split.date_column, faults)
    mend = "the date is blank; fill it in, or add an `include` rule with `present: true`"
    refuse_any(faults + blank_faults(rows.known(split.date_column), days, mend))
    starts = split.test_from, split.validation_from or split.test_from
    later = [days >= start.toordinal() for start in starts]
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
