"""From a file or a data frame to a `Table`. Text stays text, so `007` and `NA` remain ids."""

import csv
import io
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit

from survarena_cohort.faults import Fault, InputError, listed, quoted
from survarena_cohort.tables.column import name_key
from survarena_cohort.tables.numbers import mark_in_use
from survarena_cohort.tables.table import Table

WORKBOOK, PARQUET = b"PK\x03\x04", b"PAR1"  # how such files begin
SEPARATORS = ",;\t|"
TITLE_ROWS = 50
# R's write.table parts quoted names by spaces, and gives its column of row numbers no name.
_SPACED, _ROW_NAMES = re.compile(r'"[^"\n]*" "'), re.compile(r'"[^\n]{0,999999}"\r?\n"\d+"')
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
Rows = Callable[[], Iterator[list[str]]]


@dataclass(frozen=True)
class Upload:
    """A file's bytes, with the name to call it by in messages."""

    name: str
    content: bytes


Source = str | os.PathLike[str] | Upload | pd.DataFrame


@dataclass(frozen=True)
class Limits:
    """`size` holds for a file, and for what it expands to."""

    size: int = 2**30
    rows: int = 1_100_000  # a whole worksheet, since blank rows count
    columns: int = 20_000
    cells: int = 100_000_000

    def check(self, file: str, **found: int) -> None:
        for what, amount in found.items():
            if amount > (most := getattr(self, what)):
                unit = "bytes" if what == "size" else what
                raise InputError(Fault(f"the table has over {most:,} {unit}, the limit", file))


def load_file(path: str | os.PathLike[str], most_bytes: int = Limits.size) -> Upload:
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > most_bytes else file.read(size or most_bytes + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(Fault(f"cannot be read: {reason}", str(path))) from None
    if max(size, len(content)) > most_bytes:
        raise InputError(Fault(f"the file has over {most_bytes:,} bytes, the limit", str(path)))
    return Upload(str(path), content)


def read_table(
    source: Source,
    expected: Collection[str],
    sheet: str | None = None,
    label: str = "data frame",
    limits: Limits = Limits(),
) -> Table:
    """Read a table whose header has some of the `expected` column names.

    Those names pick the separator, the sheet and the header row, so nothing is guessed from the
    look of the data. The format goes by content, not by file name.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, label)
    if not isinstance(source, str | os.PathLike | Upload):
        raise InputError(
            f"{label}: give a path or a pandas data frame, not {type(source).__name__}"
        )
    upload = source if isinstance(source, Upload) else load_file(source, limits.size)
    limits.check(upload.name, size=len(upload.content))
    keys = {name_key(name) for name in expected}
    try:
        if upload.content.startswith(WORKBOOK):
            return _from_workbook(upload, keys, sheet, limits)
        if upload.content.startswith(PARQUET):
            return _from_parquet(upload, limits)
        return _from_text(upload, keys, limits)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file can raise nearly anything inside these libraries
        message = f"cannot be read as CSV, TSV, xlsx or Parquet: {quoted(error)}"
        raise InputError(Fault(message, upload.name)) from error


def _from_frame(frame: pd.DataFrame, label: str) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    cells = []
    for _, series in frame.items():
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
            cells.append(pa.array(series.to_numpy(), from_pandas=True))
        else:
            cells.append(pa.array(series.astype("string[python]"), pa.string()))
    return Table(label, list(map(str, frame.columns)), cells, np.arange(len(frame)) + 1, ".")


def _from_parquet(upload: Upload, limits: Limits) -> Table:
    from pyarrow import parquet

    meta = parquet.read_metadata(pa.BufferReader(upload.content))
    groups = [meta.row_group(index) for index in range(meta.num_row_groups)]
    rows, size = sum(g.num_rows for g in groups), sum(g.total_byte_size for g in groups)
    shape = {"rows": rows, "columns": meta.num_columns, "cells": rows * meta.num_columns}
    limits.check(upload.name, size=size, **shape)
    flat = [field.name for field in meta.schema.to_arrow_schema() if not field.type.num_fields]
    file = parquet.ParquetFile(pa.BufferReader(upload.content), read_dictionary=flat)
    table = file.read(flat)
    cells = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            for part in column.chunks:  # one long text, stored once, may stand in every row
                lengths = pc.binary_length(part.dictionary.cast(pa.string()))
                size += pc.sum(lengths.take(part.indices)).as_py() or 0
            limits.check(upload.name, size=size)
            column = column.cast(pa.string())
        cells.append(column.combine_chunks())
    return Table(upload.name, table.column_names, cells, np.arange(len(table)) + 1, ".")


def _from_text(upload: Upload, keys: set[str], limits: Limits) -> Table:
    # By byte-order mark, then in this order. Detectors that guess take some UTF-8 for Windows text.
    decoded = UnicodeDammit(upload.content, user_encodings=["utf-8", "windows-1252"])
    text = "\0" if decoded.unicode_markup is None else decoded.unicode_markup
    if "\0" in text:
        message = "this is not CSV, TSV, xlsx or Parquet; save it as one of them, text as UTF-8"
        raise InputError(Fault(message, upload.name))

    def rows(separator: str, end: int | None = None) -> Iterator[list[str]]:
        lines = (match[0] for match in _LINE.finditer(text, 0, end or len(text)))
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    def fit(separator: str) -> tuple[int, int]:
        try:
            return _header(rows(separator, 2**21), keys)[0]
        except csv.Error:
            return 0, 0

    separator = max(SEPARATORS + " " * bool(_SPACED.match(text)), key=fit)
    if _ROW_NAMES.match(text):
        header, first = islice(rows(separator, 2**21), 2)
        text = f'""{separator}{text}' if len(first) == len(header) + 1 else text
    return _from_rows(upload.name, lambda: rows(separator), keys, limits, ragged=False)


def _from_workbook(upload: Upload, keys: set[str], sheet: str | None, limits: Limits) -> Table:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(upload.content)) as archive:
        limits.check(upload.name, size=sum(part.file_size for part in archive.infolist()))

    def rows_of(name: str) -> Rows:
        book[name].reset_dimensions()  # some programs record them wrongly
        return lambda: (list(map(_cell_text, row)) for row in book[name].values)

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, not values
        book = openpyxl.load_workbook(io.BytesIO(upload.content), read_only=True, data_only=True)
        names = [page.title for page in book.worksheets]
        if sheet is None:
            fits = {name: _header(rows_of(name)(), keys)[0][0] for name in names}
            chosen = [name for name in names if fits[name] == max(fits.values())]
            chosen = chosen if any(fits.values()) else chosen[:1]
        else:
            chosen = [name for name in names if name_key(name) == name_key(sheet)]
        if len(chosen) != 1:
            problem = "several sheets fit" if chosen else f"there is no sheet {quoted(sheet)}"
            mend = "keep one, or in a challenge file name it with `sheet`"
            raise InputError(Fault(f"{problem}: it has {listed(names)}; {mend}", upload.name))
        return _from_rows(upload.name, rows_of(chosen[0]), keys, limits, ragged=True)


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        # A stored 1.234 gains a zero, so that nobody can take its point for a thousands mark.
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() and value >= 1 else text
    return "" if value is None else str(value)


def _header(rows: Iterable[list[str]], keys: set[str]) -> tuple[tuple[int, int], int]:
    """How well the best opening row fits as a header, and how many rows stand above it."""
    fits = []
    for row in islice(rows, TITLE_ROWS):
        found = keys.intersection(map(name_key, row[: Limits.columns]))
        fits.append((len(found), sum(map(bool, row))))
    best = max(fits, default=(0, 0))
    return best, fits.index(best) if fits else 0


def _from_rows(file: str, source: Rows, keys: set[str], limits: Limits, ragged: bool) -> Table:
    (_, named), above = _header(source(), keys)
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
    sample: list[list[str]] = []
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
        sample = sample or kept[: 1 + 2000 // width]
        # One conversion for the batch, since each has a fixed cost and a table may be wide.
        by_row = pa.array(list(chain.from_iterable(kept)), pa.string())
        by_column = by_row.take(np.arange(len(by_row)).reshape(-1, width).T.ravel())
        for place, chunk in enumerate(chunks):
            chunk.append(by_column.slice(place * len(kept), len(kept)))
    columns = [pa.chunked_array(chunk, pa.string()).combine_chunks() for chunk in chunks]
    return Table(file, names, columns, np.array(numbers), mark_in_use(chain(*sample)))
