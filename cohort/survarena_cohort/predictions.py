"""Prediction files. Nothing here sees an outcome, so no message can depend on one."""

import io
import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from survarena_cohort.faults import Fault, listed, refuse_any
from survarena_cohort.outcomes import ID_NAMES, blank_faults, id_faults
from survarena_cohort.tables import Column, Limits, Source, Table, name_key, read_table
from survarena_cohort.tables.column import Texts
from survarena_scoring.entry import Entry, Floats, Indices
from survarena_scoring.ordering import correlation, midranks, places_of
from survarena_scoring.protocol import curve_months

RISK_NAMES = ("risk", "survival_event")
# Networks compute in single precision, and give probabilities such as 1.0000005.
SLACK = 1e-5
# Honest files correlate with a baseline at 0.37 or more; noise stays within this of 0.
AGAINST = -0.2
_CURVE = re.compile(r"survival (time )?(\d{1,4})(?: (\d+))?")
_INDEX = re.compile(r"(unnamed: \d+|x|index|index level \d+)?")


def limits_for(patients: int, horizon: float) -> Limits:
    """Room for long curves at full precision, in a workbook, and little more."""
    columns = max(200, 4 * math.ceil(horizon))
    cells = (patients + 1000) * columns
    return Limits(size=2**21 + 40 * cells, columns=columns, cells=cells)


def rows_for(column: Column, ids: Texts, faults: list[Fault]) -> Indices:
    """Where each of `ids` stands in `column`, which must hold each just once and no other."""
    places = pd.Index(ids).get_indexer(pd.Index(column.text))
    rows = np.full(len(ids), -1)
    rows[places[places >= 0]] = np.flatnonzero(places >= 0)
    if len(column) != len(ids) or (rows < 0).any():
        faults += id_faults(column)
        extra = (places < 0) & (column.text != "")
        faults += column.faults(extra, "{} is not one of the patients to predict; remove the row")
        if (rows < 0).any():
            message = f"there is no row for {listed(ids[rows < 0])}; every patient needs one"
            faults.append(Fault(message, column.files[0], column=repr(column.name)))
    return rows


def _scores(column: Column, faults: list[Fault], optional: bool = False) -> Floats | None:
    """None for an optional column that is wholly blank."""
    before = len(faults)
    values = column.numbers(faults)
    if optional and len(faults) == before and np.isnan(values).all():
        return None
    faults += blank_faults(column, values, "the value is blank; every patient needs one")
    return values


def _probabilities(column: Column, values: Floats) -> list[Fault]:
    outside = (values < -SLACK) | (values > 1 + SLACK)
    return column.faults(outside, "{} is not a probability; it must lie between 0 and 1")


def _curve_columns(table: Table, horizon: float, notices: list[str]) -> dict[float, Column]:
    ours: dict[float, Column] = {}
    radcure: dict[float, Column] = {}
    for name in table.names:
        if match := _CURVE.fullmatch(name_key(name)):
            month = float(f"{match[2]}.{match[3] or 0}")
            (radcure if match[1] else ours)[month] = table.column(name)
    months = curve_months(horizon)
    if ours or not radcure:
        return ours
    if sorted(radcure) in (months, months[:-1]):
        return {horizon: radcure[max(radcure)], **radcure}
    notices.append(
        f"The curves are not scored: survival_time_ columns are months only if they run from 0 to "
        f"{horizon:g} or one short of it. Name them survival_<month>."
    )
    return {}


def _curves(table: Table, horizon: float, faults: list[Fault], notices: list[str]) -> Floats | None:
    columns = dict(sorted(_curve_columns(table, horizon, notices).items()))
    given: dict[float, Floats] = {}
    lowest = np.full(len(table.rows), np.inf)
    for month, column in columns.items():
        if (values := _scores(column, faults, optional=True)) is not None:
            faults += _probabilities(column, values)
            faults += column.faults(
                values > lowest + SLACK, "the curve rises to {}; give survival, which can only fall"
            )
            given[month], lowest = values, np.fmin(lowest, values)
    if not given:
        return None
    given.setdefault(0, np.ones(len(table.rows)))
    if math.floor(horizon) in given:
        given.setdefault(horizon, given[math.floor(horizon)])
    months = curve_months(horizon)
    if absent := [f"survival_{month:g}" for month in months if month not in given]:
        notices.append(f"The curves are not scored: they lack {listed(absent)}.")
        return None
    return np.stack([given[month] for month in months], axis=1)


def read_predictions(
    source: Source,
    name: str,
    ids: Texts,
    horizon: float,
    baseline: bool = False,
    limits: Limits = Limits(),  # noqa: B008 - frozen
) -> Entry:
    """An entry in the order of `ids`, or `InputError` with the file's faults."""
    table = read_table(source, [*ID_NAMES, "binary", *RISK_NAMES], label=name, limits=limits)
    faults: list[Fault] = []
    notices: list[str] = []
    id_column, binary_column = table.column(*ID_NAMES), table.column("binary")
    rows = rows_for(id_column, ids, faults)
    binary = _scores(binary_column, faults)
    assert binary is not None
    faults += _probabilities(binary_column, binary)
    risk_column = table.find(*RISK_NAMES)
    risk = None if risk_column is None else _scores(risk_column, faults, optional=True)
    curves = _curves(table, horizon, faults, notices)
    refuse_any(faults[:100])

    if risk is None:
        notices.append("There is no risk column, so binary stands in for it in the C-index.")
    elif runs_against(binary, risk):
        notices.append("binary and risk run against each other; in both, higher must be worse.")
    if (distinct := len(np.unique(binary))) <= 2:
        values = "one value" if distinct == 1 else "two values"
        notices.append(f"binary has only {values}; send probabilities rather than classes.")
    used = {column.name for column in (id_column, binary_column, risk_column) if column}
    others = (name for name in table.names if name not in used)
    if unused := [n for n in others if not any(p.fullmatch(name_key(n)) for p in (_CURVE, _INDEX))]:
        notices.append(f"These columns are not used: {listed(unused)}.")
    entry = Entry(name, binary, binary if risk is None else risk, curves, baseline, tuple(notices))
    return entry.take(rows)


def as_frame(entry: Entry, ids: Texts, horizon: float) -> pd.DataFrame:
    """The table from which `read_predictions` gives the entry back."""
    columns = {"id": ids, "binary": entry.binary, "risk": entry.risk}
    if entry.curves is not None:
        months = (np.format_float_positional(month, trim="-") for month in curve_months(horizon))
        columns |= {f"survival_{m}": curve for m, curve in zip(months, entry.curves.T, strict=True)}
    return pd.DataFrame(columns)


def packed(entry: Entry) -> bytes:
    """The arrays as they were read, so that a later change to the reader cannot move a score."""
    curves = () if entry.curves is None else (entry.curves,)
    np.save(buffer := io.BytesIO(), np.column_stack([entry.binary, entry.risk, *curves]))
    return buffer.getvalue()


def unpacked(content: bytes, name: str, baseline: bool = False) -> Entry:
    array = np.load(io.BytesIO(content), allow_pickle=False)
    curves = array[:, 2:] if array.shape[1] > 2 else None
    return Entry(name, array[:, 0], array[:, 1], curves, baseline)


def runs_against(left: Floats, right: Floats) -> bool:
    return correlation(midranks(places_of(left)), midranks(places_of(right))) < AGAINST


def against_baselines(entry: Entry, baselines: Sequence[Entry]) -> list[str]:
    """A notice if the entry ranks patients the opposite way to the baselines."""
    if entry.baseline or not baselines:
        return []
    usual = np.mean([baseline.binary for baseline in baselines], axis=0)
    if not runs_against(entry.binary, usual):
        return []
    return [
        "binary runs against the baselines; is it survival rather than the event's probability?"
    ]
