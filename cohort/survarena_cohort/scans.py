"""Tumour sizes over time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from survarena_cohort.faults import Fault, refuse_any
from survarena_cohort.outcomes import ID_NAMES, blank_faults, in_months
from survarena_cohort.tables import Column, Source, Table, read_table
from survarena_cohort.tables.column import Texts
from survarena_scoring.entry import Flags, Floats, Indices

# No sum of five lesions' diameters comes near it.
LARGEST_MM = 2000
# Below a table of scans, such a row would pass for one more patient.
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median")


@dataclass(frozen=True)
class Scans:
    """Patient i has the scans `offsets[i]:offsets[i + 1]`, in order of time (months).

    `size` is in mm, and NaN where a scan showed a new lesion but was not measured.
    """

    offsets: Indices
    time: Floats
    size: Floats
    new_lesion: Flags | None = None

    @property
    def counts(self) -> Indices:
        return np.diff(self.offsets)

    @property
    def patient(self) -> Indices:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def _pick(self, scans: Indices | Flags, counts: Indices) -> Self:
        new = None if self.new_lesion is None else self.new_lesion[scans]
        return type(self)(
            np.concatenate([[0], np.cumsum(counts)]), self.time[scans], self.size[scans], new
        )

    def take(self, patients: Indices | Flags) -> Self:
        counts, starts = self.counts[patients], self.offsets[:-1][patients]
        shift = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        return self._pick(np.arange(counts.sum()) + shift, counts)

    def where(self, kept: Flags) -> Self:
        return self._pick(kept, np.bincount(self.patient[kept], minlength=len(self.counts)))

    def until(self, moment: Floats) -> Self:
        """Without any scan after each patient's moment of prediction."""
        return self.where(self.time <= moment[self.patient])

    def since_baseline(self) -> Self:
        """From the last measured scan at or before time 0, or else the earliest, on."""
        measured, patient = ~np.isnan(self.size), self.patient
        start = np.full(len(self.counts), np.inf)
        np.minimum.at(start, patient[measured], self.time[measured])
        before = measured & (self.time <= 0)
        np.maximum.at(start, patient[before], self.time[before])
        return self.where(self.time >= start[patient])

    def to_frame(self, ids: Texts) -> pd.DataFrame:
        frame = pd.DataFrame({"id": ids[self.patient], "time": self.time, "sld": self.size})
        return frame if self.new_lesion is None else frame.assign(new_lesion=self.new_lesion * 1)

    def to_arrow(self) -> pa.Array:
        fields = {"time": self.time, "size": self.size, "new_lesion": self.new_lesion}
        given = {name: values for name, values in fields.items() if values is not None}
        return pa.ListArray.from_arrays(
            self.offsets, pa.StructArray.from_arrays(given.values(), list(given))
        )

    @classmethod
    def from_arrow(cls, column: pa.ChunkedArray) -> Self:
        lists = column.combine_chunks()
        fields = (field.to_numpy(zero_copy_only=False) for field in lists.values.flatten())
        return cls(lists.offsets.to_numpy().astype(np.int64), *fields)


def assemble(
    patients: int,
    patient: Indices,
    times: Column,
    time: Floats,
    sizes: Column,
    unit: str,
    new_lesion: Flags | None = None,
) -> Scans:
    """A row with neither a size nor a new lesion is a visit without a scan, and is skipped."""
    faults: list[Fault] = []
    size = sizes.numbers(faults) * {"mm": 1, "cm": 10}[unit]
    told = ~np.isnan(size) | (False if new_lesion is None else new_lesion)
    faults += blank_faults(times, np.where(told, time, 0), "the scan has no time")
    faults += sizes.faults(size < 0, "{} is a negative size")
    faults += sizes.faults(size > LARGEST_MM, "{} is too large for a sum of diameters in " + unit)
    twice = told & pd.DataFrame({"a": patient, "b": time, "c": told}).duplicated().to_numpy()
    faults += times.faults(twice, "the patient has two sizes at {}; give one sum for each scan")
    refuse_any(faults)
    order = np.lexsort((time, patient))
    order = order[told[order]]
    offsets = np.searchsorted(patient[order], np.arange(patients + 1))
    return Scans(
        offsets, time[order], size[order], None if new_lesion is None else new_lesion[order]
    )


def read_scans(
    source: Source, time_unit: str = "months", size_unit: str = "mm"
) -> tuple[Texts, Scans, Table]:
    """A plain file of `id`, `time` and `sld`. Patients come sorted by id."""
    table = read_table(source, [*ID_NAMES, "time", "sld"], label="tumour sizes")
    ids, times = table.column(*ID_NAMES), table.column("time")
    faults = ids.faults(ids.text == "", "the id is blank")
    faults += ids.faults(ids.among(_SUMMARIES), "{} is no patient; remove the row")
    time = in_months(times.numbers(faults), time_unit)
    refuse_any(faults)
    names, patient = np.unique(ids.text, return_inverse=True)
    return names, assemble(len(names), patient, times, time, table.column("sld"), size_unit), table
