"""A challenge's patients: outcome, split and listed features, and nothing else of the tables."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from survarena_cohort import splits
from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.data_block import MONTHS_PER
from survarena_cohort.faults import Fault, InputError, refuse_any
from survarena_cohort.features import read_feature
from survarena_cohort.outcomes import Outcomes, blank_faults, id_faults, read_event
from survarena_cohort.selection import Selection
from survarena_cohort.tables import Upload
from survarena_cohort.tables.column import GAPS, Texts
from survarena_scoring.entry import Flags, Floats, Indices

_FEATURE = "feature:"


@dataclass(frozen=True)
class Cohort(Outcomes):
    """Number features are floats with NaN for gaps; categories are text with None."""

    split: Texts
    features: pd.DataFrame

    def take(self, rows: Indices | Flags) -> Self:
        features = self.features.iloc[rows].reset_index(drop=True)
        outcomes = self.ids[rows], self.time[rows], self.event[rows]
        return type(self)(*outcomes, self.split[rows], features)

    def part(self, split: str) -> Self:
        return self.take(self.split == split)

    def to_bytes(self) -> bytes:
        columns = {"id": self.ids, "time": self.time, "event": self.event, "split": self.split}
        columns |= {
            f"{_FEATURE}{name}": values.to_numpy() for name, values in self.features.items()
        }
        arrays = [
            pa.array(values, pa.string() if values.dtype == object else None)
            for values in columns.values()
        ]
        parquet.write_table(pa.table(arrays, list(columns)), buffer := io.BytesIO())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        table = parquet.ParquetFile(pa.BufferReader(content)).read()
        ids, time, event, split, *values = (column.to_numpy() for column in table.columns)
        names = (name.removeprefix(_FEATURE) for name in table.column_names[4:])
        return cls(ids, time, event, split, pd.DataFrame(dict(zip(names, values, strict=True))))


@dataclass(frozen=True)
class Reading:
    """A cohort, and how the tables came down to it."""

    cohort: Cohort
    rows_read: int
    left_out: list[tuple[str, int]]
    warnings: list[str]


def is_number(values: pd.Series) -> bool:
    return values.dtype == np.float64


def _outcomes(rows: Selection, faults: list[Fault]) -> tuple[Floats, Floats]:
    """Months and event, each NaN where blank."""
    outcome = rows.data.outcome
    spec, status = outcome.time, rows.known(outcome.event.column)
    event = read_event(status, outcome.event.occurred, outcome.event.censored, faults)
    mend = "the outcome is blank; fill it in, or set `blank: drop` under `outcome`"
    blanks = blank_faults(status, event, mend)
    start = np.zeros(len(event))
    if spec.start is not None:
        start = rows.dates(spec.start, faults)
        blanks += blank_faults(rows.known(spec.start), start, mend)
    time = np.full(len(event), np.nan)
    usual = spec.column or spec.end or ""
    ends = [(usual, event == 0), (spec.if_event, event == 1)] if spec.if_event else [(usual, None)]
    for name, applies in ends:
        positions = np.arange(len(event)) if applies is None else np.flatnonzero(applies)
        column = rows.known(name).take(positions)
        end = column.dates(faults, rows.data.date_order) if spec.start else column.numbers(faults)
        time[positions] = end - start[positions]
        blanks += blank_faults(column, end, mend)
        faults += column.faults(time[positions] < 0, "{} lies before the time origin")
    if outcome.blank == "refuse":
        faults += blanks
    # Multiplying first keeps 730.5 days at exactly 24 months.
    per_unit, divisor = MONTHS_PER[spec.unit or "days"]
    return time * per_unit / divisor, event


def read_cohort(challenge: ChallengeFile, uploads: Mapping[str, Upload], seed: str) -> Reading:
    """`seed` makes a random split where the file gives none."""
    data, plan = challenge.data, challenge.split
    rows = Selection(data, uploads, list(filter(None, [plan.column, plan.date_column, data.group])))
    split = splits.from_table(rows, plan)
    if split is not None and plan.column:
        rows.keep(split != "", f"in no split by {plan.column}")
        split = split[split != ""]
    faults = id_faults(rows.ids)
    time, event = _outcomes(rows, faults)
    known = ~np.isnan(time + event)
    if data.outcome.blank == "drop" and not faults:
        rows.keep(known, "blank outcome")
        time, event, split = time[known], event[known], None if split is None else split[known]
    features = {
        name: read_feature(rows.column(feature.column), feature, data.missing, faults)
        for name, feature in data.features.items()
    }
    refuse_any(faults)

    ids, warnings = rows.ids.text, rows.unjoined()
    groups = ids
    if data.group:
        column = rows.known(data.group)
        groups = np.where(column.among(GAPS), "patient " + ids, "group " + column.keys)
    if split is None:
        assert plan.random is not None
        split = splits.at_random(groups, event == 1, plan.random, plan.seed or seed)
    if data.group:
        spread = pd.Series(split).groupby(groups).transform("nunique").to_numpy() > 1
        refuse_any(column.faults(spread, "the group {} lies in two splits; move it into one"))
        if pd.Index(groups[split != "train"]).has_duplicates:
            warnings.append(
                "hidden splits hold several rows of one group; intervals treat rows as "
                "independent, so they will be too narrow"
            )
    for name in plan.names:
        if name not in split:
            raise InputError(f"split: no patient is in the {name} split")
    cohort = Cohort(ids, time, event == 1, split, pd.DataFrame(features))
    return Reading(cohort.take(np.argsort(ids)), rows.rows_read, rows.left_out, warnings)
