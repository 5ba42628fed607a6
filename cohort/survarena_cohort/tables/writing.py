"""CSV files that are safe to open in a spreadsheet."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def _field(value: object) -> str:
    """Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    text = str(value)
    if isinstance(value, str) and len(text) > 1 and text[0] in "=+-@\t\r":
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',"\r\n') else text


def _fields(values: pd.Series) -> pa.Array:
    if values.dtype.kind in "fiu":
        return pa.array(values).cast(pa.string()).fill_null("")
    pairs = zip(values, values.isna(), strict=True)
    return pa.array(["" if gap else _field(value) for value, gap in pairs], pa.string())


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """Arrow spells numbers ten times as fast as pandas, but its writer would quote every text."""
    columns = [_fields(values) for _, values in frame.items()]
    rows = pc.binary_join_element_wise(*columns, ",").to_pylist() if columns else []
    return "\n".join([",".join(map(_field, frame.columns)), *rows, ""]).encode()
