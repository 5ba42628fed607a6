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
from survarena_cohort.endpoints import read_endpoint, read_listed_scans
from survarena_cohort.faults import InputError, refuse_any
from survarena_cohort.features import read_feature
from survarena_cohort.outcomes import Outcomes, id_faults
from survarena_cohort.scans import Scans
from survarena_cohort.selection import Selection
from survarena_cohort.tables import Upload
from survarena_cohort.tables.column import GAPS, Texts
from survarena_scoring.entry import Flags, Floats, Indices

_FEATURE, _SCANS = "feature:", "scans"


@dataclass(frozen=True)
class Cohort(Outcomes):
    """Number features are floats with NaN for gaps; categories are text with None."""

    split: Texts
    features: pd.DataFrame
    scans: Scans | None = None

    def take(self, rows: Indices | Flags) -> Self:
        features = self.features.iloc[rows].reset_index(drop=True)
        outcomes = self.ids[rows], self.time[rows], self.event[rows]
        scans = None if self.scans is None else self.scans.take(rows)
        return type(self)(*outcomes, self.split[rows], features, scans)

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
        table = pa.table(arrays, list(columns))
        if self.scans is not None:
            table = table.append_column(_SCANS, self.scans.to_arrow())
        parquet.write_table(table, buffer := io.BytesIO())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        table = parquet.ParquetFile(pa.BufferReader(content)).read()
        scans = None
        if _SCANS in table.column_names:
            scans, table = Scans.from_arrow(table[_SCANS]), table.drop_columns(_SCANS)
        ids, time, event, split, *values = (column.to_numpy() for column in table.columns)
        names = (name.removeprefix(_FEATURE) for name in table.column_names[4:])
        features = pd.DataFrame(dict(zip(names, values, strict=True)))
        return cls(ids, time, event, split, features, scans)


@dataclass(frozen=True)
class Reading:
    """A cohort, and how the tables came down to it."""

    cohort: Cohort
    rows_read: int
    left_out: list[tuple[str, int]]
    warnings: list[str]
    # Each patient's moment of prediction, in months from the tables' time origin.
    moment: Floats


def is_number(values: pd.Series) -> bool:
    return values.dtype == np.float64


def read_cohort(challenge: ChallengeFile, uploads: Mapping[str, Upload], seed: str) -> Reading:
    """`seed` makes a random split where the file gives none."""
    data, plan = challenge.data, challenge.split
    rows = Selection(data, uploads, list(filter(None, [plan.column, plan.date_column, data.group])))
    split = splits.from_table(rows, plan)
    if split is not None and plan.column:
        rows.keep(split != "", f"in no split by {plan.column}")
        split = split[split != ""]
    faults = id_faults(rows.ids)
    time, event = read_endpoint(rows, data.outcome, faults, data.outcome.blank == "refuse")
    refuse_any(faults)
    moment = np.full(len(time), challenge.landmark_months or 0.0)
    reasons = {"blank outcome": ~np.isnan(time + event)} if data.outcome.blank == "drop" else {}
    if challenge.post_progression:
        moment, progressed = read_endpoint(rows, challenge.post_progression, faults, False)
        reasons["no documented progression"] = (progressed == 1) & ~np.isnan(moment)
    if challenge.post_progression or challenge.landmark_months:
        reasons[f"not followed beyond {challenge.clock_start}"] = time > moment
    kept = np.ones(len(time), dtype=bool)
    for reason, passes in reasons.items():
        rows.keep(passes[kept], reason)
        kept &= passes
    time, event, moment = (time - moment)[kept], event[kept], moment[kept]
    split = None if split is None else split[kept]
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
    scans = None
    if data.tumour_sizes:
        scans = read_listed_scans(rows, data.tumour_sizes).until(moment)
        if unscanned := int((scans.counts == 0).sum()):
            warnings.append(f"{unscanned:,} patients have no scan up to {challenge.clock_start}")
    cohort, order = (
        Cohort(ids, time, event == 1, split, pd.DataFrame(features), scans),
        np.argsort(ids),
    )
    return Reading(cohort.take(order), rows.rows_read, rows.left_out, warnings, moment[order])
