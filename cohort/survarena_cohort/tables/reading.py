"""From a file or a data frame to a `Table`. Text stays text, so `007` and `NA` remain ids."""

import os
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from survarena_cohort.faults import Fault, InputError, quoted
from survarena_cohort.tables.column import name_key
from survarena_cohort.tables.parquet import from_parquet
from survarena_cohort.tables.sources import Limits, Source, Upload, load_file
from survarena_cohort.tables.table import Table
from survarena_cohort.tables.text import from_text
from survarena_cohort.tables.workbook import from_workbook

WORKBOOK, PARQUET = b"PK\x03\x04", b"PAR1"  # how such files begin


def read_table(
    source: Source,
    expected: Collection[str],
    sheet: str | None = None,
    label: str = "data frame",
    limits: Limits = Limits(),  # noqa: B008 - frozen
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
            return from_workbook(upload, keys, sheet, limits)
        if upload.content.startswith(PARQUET):
            return from_parquet(upload, limits)
        return from_text(upload, keys, limits)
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
