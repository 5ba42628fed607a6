"""CSV and its kin."""

import csv
import re
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit
from pyarrow import csv as arrow_csv

from survarena_cohort.faults import Fault, InputError
from survarena_cohort.tables.rows import from_rows, header_in, of_texts
from survarena_cohort.tables.sources import Limits, Upload
from survarena_cohort.tables.table import Table

SEPARATORS = ",;\t|"
# R's write.table parts quoted names by spaces, and gives its column of row numbers no name.
_SPACED, _ROW_NAMES = re.compile(r'"[^"\n]*" "'), re.compile(r'"[^\n]{0,999999}"\r?\n"\d+"')
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def from_text(upload: Upload, keys: set[str], limits: Limits) -> Table:
    # By byte-order mark, then in this order. Detectors that guess take some UTF-8 for Windows text.
    decoded = UnicodeDammit(upload.content, user_encodings=["utf-8", "windows-1252"])
    text = "\0" if decoded.unicode_markup is None else decoded.unicode_markup
    if "\0" in text:
        message = "this is not CSV, TSV, xlsx or Parquet; save it as one of them, text as UTF-8"
        raise InputError(Fault(message, upload.name))

    def rows(separator: str, end: int | None = None) -> Any:
        lines = (match[0] for match in _LINE.finditer(text, 0, end or len(text)))
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    def fit(separator: str) -> tuple[int, int]:
        try:
            return header_in(rows(separator, 2**21), keys)[0]
        except csv.Error:
            return 0, 0

    separator = max(SEPARATORS + " " * bool(_SPACED.match(text)), key=fit)
    if _ROW_NAMES.match(text):
        header, first = islice(rows(separator, 2**21), 2)
        text = f'""{separator}{text}' if len(first) == len(header) + 1 else text
    _, above = header_in(rows(separator), keys)
    regular = _regular(upload.name, text, rows(separator), above, limits)
    return regular or from_rows(upload.name, lambda: rows(separator), keys, limits, ragged=False)


def _regular(file: str, text: str, reader: Any, above: int, limits: Limits) -> Table | None:
    """The usual file, whose rows are all as long as its header, at Arrow's speed."""
    names = next(islice(reader, above, None), [""])
    # Arrow would keep unnamed columns at the end, and quotes that follow a space.
    if not (names and names[-1].strip()) or ' "' in text:
        return None
    content = text.encode()
    lines = content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
    if lines >= limits.rows or len(names) > limits.columns or lines * len(names) > limits.cells:
        return None
    labels = list(map(str, range(len(names))))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=labels, skip_rows=reader.line_num, block_size=2**24),
            arrow_csv.ParseOptions(
                delimiter=reader.dialect.delimiter,
                newlines_in_values='"' in text,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns, blank = [column.combine_chunks() for column in table.columns], np.arange(len(table))
    for column in columns:
        if len(blank):
            blank = blank[np.asarray(pc.equal(pc.utf8_trim_whitespace(column.take(blank)), ""))]
    kept = np.delete(np.arange(len(table)), blank)
    columns = [column.take(kept) for column in columns] if len(blank) else columns
    return of_texts(file, names, columns, kept + above + 2)
