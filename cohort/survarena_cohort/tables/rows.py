"""From rows of text, with perhaps a title above them and blank rows between, to a `Table`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from survarena_cohort.faults import Fault, InputError
from survarena_cohort.tables.column import name_key
from survarena_cohort.tables.numbers import mark_in_use
from survarena_cohort.tables.sources import Limits
from survarena_cohort.tables.table import Table
from survarena_scoring.entry import Indices

TITLE_ROWS = 50

Rows = Callable[[], Iterator[list[str]]]


def header_in(rows: Iterable[list[str]], keys: set[str]) -> tuple[tuple[int, int], int]:
    """How well the best opening row fits as a header, and how many rows stand above it."""
    fits, numbered = [], any(key[:1].isdigit() for key in keys)
    for row in islice(rows, TITLE_ROWS):
        cells = (c for c in row[: Limits.columns] if numbered or not c.lstrip("-")[:1].isdigit())
        found = keys.intersection(map(name_key, cells))
        fits.append((len(found), sum(map(bool, row))))
    best = max(fits, default=(0, 0))
    return best, fits.index(best) if fits else 0


def from_rows(file: str, source: Rows, keys: set[str], limits: Limits, ragged: bool) -> Table:
    (_, named), above = header_in(source(), keys)
    if not named:
        raise InputError(Fault("the file is empty", file))
    rows = enumerate(islice(source(), above, None), start=above + 1)
    _, names = next(rows)
    while len(names) > 1 and not names[-1].strip():
        names.pop()
    width = len(names)
    limits.check(file, columns=width)
    numbers: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in names]
    size = 0
    while batch := list(islice(rows, max(1, 500_000 // width))):
        limits.check(file, rows=batch[-1][0], cells=len(numbers) * width)
        kept = []
        for number, row in batch:
            if not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if row[0].startswith("#") and len(row) < width:
                    continue
                if any(map(str.strip, row[width:])) or (len(row) < width and not ragged):
                    message = (
                        f"it has {len(row)} cells where the header has {width}; remove the row, "
                        "name every column, or put values that hold the separator in quotes"
                    )
                    raise InputError(Fault(message, file, number))
                row = (row + [""] * width)[:width]
            size += sum(map(len, row)) if ragged else 0  # a workbook stores repeated text once
            numbers.append(number)
            kept.append(row)
        limits.check(file, size=size)
        # One conversion for the batch, since each has a fixed cost and a table may be wide.
        by_row = pa.array(list(chain.from_iterable(kept)), pa.string())
        by_column = by_row.take(np.arange(len(by_row)).reshape(-1, width).T.ravel())
        for place, chunk in enumerate(chunks):
            chunk.append(by_column.slice(place * len(kept), len(kept)))
    columns = [pa.chunked_array(chunk, pa.string()).combine_chunks() for chunk in chunks]
    return of_texts(file, names, columns, np.array(numbers))


def of_texts(file: str, names: list[str], columns: list[pa.Array], rows: Indices) -> Table:
    sample = pa.concat_arrays([column[: 1 + 2000 // len(names)] for column in columns])
    return Table(file, names, columns, rows, mark_in_use(sample))
