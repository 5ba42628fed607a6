"""CSV files that are safe to open in a spreadsheet."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survarena_scoring.threads import in_threads

_NEEDS_QUOTES = re.compile('[,"\r\n]')
_TEXT = pa.large_string()  # the plain kind ends at 2 GiB


def _field(value: object) -> str:
    """Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    text = str(value)
    if isinstance(value, str) and len(text) > 1 and text[0] in "=+-@\t\r":
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _fields(values: pd.Series) -> pa.Array:
    if values.dtype.kind in "fiu":
        return pa.array(values).cast(_TEXT).fill_null("")
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    return pa.array(["" if gap else _field(value) for value, gap in pairs], _TEXT)


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """Arrow spells numbers ten times as fast as pandas, but its writer would quote every text."""
    columns = in_threads(_fields, [values for _, values in frame.items()], frame.size)
    joined = (
        pc.binary_join_element_wise(*columns, pa.scalar(",", _TEXT))
        if columns
        else pa.array([], _TEXT)
    )
    header = ",".join(map(_field, frame.columns)).encode()
    return b"\n".join([header, *joined.cast(pa.large_binary()).to_pylist(), b""])
