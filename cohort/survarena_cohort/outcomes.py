"""Ids and outcomes, and the plain file of `id`, `time` and `event` that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survarena_cohort.faults import Fault, refuse_any
from survarena_cohort.tables import Column, Source, Table, read_table
from survarena_cohort.tables.column import GAPS, Texts
from survarena_scoring.entry import Flags, Floats

ID_NAMES = ("id", "Study ID")
_MONTHS_PER = {"days": (12, 365.25), "weeks": (84, 365.25), "months": (1, 1), "years": (12, 1)}
# Words that cannot mean the opposite. 1 and 2, or yes and no under `censored`, can.
OCCURRED = ("1", "true", "t", "yes", "dead", "died", "deceased", "death", "event")
CENSORED = ("0", "false", "f", "no", "alive", "living", "censored")


@dataclass(frozen=True)
class Outcomes:
    """Sorted by id, so that no figure depends on the order of a file's rows. Time is in months."""

    ids: Texts
    time: Floats
    event: Flags


def in_months(time: Floats, unit: str) -> Floats:
    """Multiplying first keeps 730.5 days at exactly 24 months."""
    per_unit, divisor = _MONTHS_PER[unit]
    return time * per_unit / divisor


def id_faults(ids: Column) -> list[Fault]:
    blank = ids.text == ""
    repeated = pd.Index(ids.text).duplicated() & ~blank
    return ids.faults(blank, "the id is blank") + ids.faults(
        repeated, "{} is repeated; each patient needs exactly one row"
    )


def read_event(
    column: Column, occurred: Sequence[str], censored: Sequence[str], faults: list[Fault]
) -> Floats:
    """1, 0, or NaN for a gap."""
    event = np.select([column.among(occurred), column.among(censored)], [1.0, 0.0], np.nan)
    means = f"the event ({', '.join(occurred[:5])}) nor censored ({', '.join(censored[:5])})"
    faults += column.faults(np.isnan(event) & ~column.among(GAPS), "{} means neither " + means)
    return event


def blank_faults(column: Column, values: Floats, message: str) -> list[Fault]:
    """The cells that are NaN for being blank, not for being unreadable."""
    gaps = np.isnan(values)
    return column.faults(gaps & column.among(GAPS), message) if gaps.any() else []


def read_outcomes(source: Source) -> tuple[Outcomes, Table]:
    """The table comes too, for any further columns."""
    table = read_table(source, [*ID_NAMES, "time", "event"], label="outcomes")
    ids, time, event = table.column(*ID_NAMES), table.column("time"), table.column("event")
    faults = id_faults(ids)
    months, happened = time.numbers(faults), read_event(event, OCCURRED, CENSORED, faults)
    faults += time.faults(months < 0, "{} is a negative time")
    for column, values in ((time, months), (event, happened)):
        faults += blank_faults(column, values, "the outcome is blank; fill it in or remove the row")
    refuse_any(faults)
    order = np.argsort(ids.text)
    return Outcomes(ids.text[order], months[order], happened[order] == 1), table
