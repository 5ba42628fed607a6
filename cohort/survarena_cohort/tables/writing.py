"""CSV files that are safe to open in a spreadsheet."""

import pandas as pd


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    runs = isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r"
    return f"'{value}" if runs else value


def csv_bytes(frame: pd.DataFrame) -> bytes:
    texts = {
        str(name): frame[name].map(_inert) for name in frame.select_dtypes(["object", "string"])
    }
    return frame.assign(**texts).to_csv(index=False, lineterminator="\n").encode()
