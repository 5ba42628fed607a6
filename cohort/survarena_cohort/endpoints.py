"""The times in a challenge's tables: of the outcome, of progression, and of each scan."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survarena_cohort.data_block import Endpoint, TumourSizes
from survarena_cohort.faults import Fault, InputError, quoted, refuse_any
from survarena_cohort.outcomes import blank_faults, in_months, read_event
from survarena_cohort.scans import Scans, assemble
from survarena_cohort.selection import Selection
from survarena_scoring.entry import Floats


class Moment(NamedTuple):
    """When predictions are made: at the time origin, at a landmark, or at progression."""

    origin: str
    landmark: float | None = None
    progression: Endpoint | None = None

    def __str__(self) -> str:
        if self.landmark:
            return f"the landmark ({self.landmark:g} months after {self.origin})"
        return "progression" if self.progression else self.origin


def read_endpoint(
    rows: Selection, outcome: Endpoint, faults: list[Fault], required: bool
) -> tuple[Floats, Floats]:
    """Months and event, each NaN where blank."""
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
    if required:
        faults += blanks
    return in_months(time, spec.unit or "days"), event


def read_listed_scans(rows: Selection, spec: TumourSizes) -> Scans:
    """Every scan of the selected patients. Those of other patients are never judged."""
    data, faults = rows.data, list[Fault]()
    when, id_name = spec.time.column or spec.time.date or "", spec.id or data.id
    table = rows.read(spec, spec.sheet, id_name, when, spec.size.column)
    ids = table.column(id_name)
    patient = pd.Index(rows.ids.text).get_indexer(pd.Index(ids.text))
    if not len(ours := np.flatnonzero(patient >= 0)):
        message = f"none of its ids, such as {quoted(ids.text[0])}, is a patient of the cohort"
        raise InputError(Fault(message, table.file))
    patient, times = patient[ours], table.column(when).take(ours).mended(data.missing, {})
    if spec.time.unit:
        time = in_months(times.numbers(faults), spec.time.unit)
    else:
        start = rows.dates(data.outcome.time.start or "", faults)[patient]
        time = in_months(times.dates(faults, data.date_order) - start, "days")
    sizes = table.column(spec.size.column).take(ours)
    sizes = sizes.mended([*data.missing, *spec.size.missing], spec.size.replace)
    new = None
    if lesion := spec.new_lesion:
        column = table.column(lesion.column).take(ours).mended(data.missing, {})
        new = read_event(column, lesion.present, lesion.absent, faults) == 1
    refuse_any(faults)
    return assemble(len(rows.ids), patient, times, time, sizes, spec.size.unit, new)
