"""A challenge's patients: outcome, split and listed features, and nothing else of the tables."""

import io
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from survarena_cohort.outcomes import Outcomes
from survarena_cohort.scans import Scans
from survarena_cohort.tables.column import Texts
from survarena_scoring.entry import Flags, Indices

_FEATURE, _SCANS = "feature:", "scans"


@dataclass(frozen=True)
class Cohort(Outcomes):
    """Number features are floats with NaN for gaps; categories are text with None."""

    split: Texts
    features: pd.DataFrame
    scans: Scans | None = None
    # Each patient's `Study`. `to_bytes` leaves them out.
    studies: NDArray[np.object_] | None = None

    def take(self, rows: Indices | Flags) -> Self:
        features = self.features.iloc[rows]
        features.index = pd.RangeIndex(len(features))
        outcomes = self.ids[rows], self.time[rows], self.event[rows]
        scans = None if self.scans is None else self.scans.take(rows)
        studies = None if self.studies is None else self.studies[rows]
        return type(self)(*outcomes, self.split[rows], features, scans, studies)

    def part(self, split: str) -> Self:
        return self.take(self.split == split)

    def renamed(self, ids: Texts) -> Self:
        """Under other ids, and so in another order."""
        return replace(self, ids=ids).take(np.argsort(ids))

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
        texts = [field.name for field in table.schema if field.type == pa.string()]
        parquet.write_table(
            table, buffer := io.BytesIO(), use_dictionary=texts, write_statistics=False
        )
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


def is_number(values: pd.Series) -> bool:
    return values.dtype == np.float64
