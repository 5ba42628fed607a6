"""Numbers as people write them, with a decimal point or comma and perhaps thousands marks."""

import math
import re
import unicodedata
from typing import Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc

Decimal = Literal[".", ","]
_OTHER = {".": ",", ",": "."}
_GRAMMAR = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?(e[+-]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in _OTHER.items()
}
# A cell that can only be read one way, such as 0,5 or 12.75.
_TELLING: dict[Decimal, str] = {
    mark: rf"^\s*-?(\d+[{mark}](\d{{1,2}}|\d{{4,}})|0[{mark}]\d+)\s*$" for mark in get_args(Decimal)
}


def read_as(text: str, mark: str) -> float:
    """NaN unless `text` is a finite number when `mark` is the decimal mark."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if not _GRAMMAR[mark].fullmatch(text):
        return math.nan
    value = float(re.sub(f"[{_OTHER[mark]} ']", "", text).replace(",", "."))
    return value if math.isfinite(value) else math.nan


def mark_in_use(cells: pa.Array) -> Decimal | None:
    """The decimal mark of these cells, if those that show one agree."""
    marks = [
        mark
        for mark, telling in _TELLING.items()
        if pc.match_substring_regex(cells, telling).true_count
    ]
    return marks[0] if len(marks) == 1 else None


def read_numbers(texts: list[str], table_mark: Decimal | None) -> tuple[list[float], list[bool]]:
    """Values, NaN for what is no number; and which are NaN because, like 1,234, they are two."""
    readings = [(read_as(text, "."), read_as(text, ",")) for text in texts]
    shown = {
        "," if math.isnan(point) else "."
        for point, comma in readings
        if math.isnan(point) != math.isnan(comma)
    }
    mark = shown.pop() if len(shown) == 1 else None if shown else table_mark
    # With nothing else to go by, 1.234 is a decimal, unless it stands among hundreds.
    hundreds = any(point == comma and abs(point) >= 100 for point, comma in readings)
    if mark is None and not hundreds and not any("," in text for text in texts):
        mark = "."
    values, ambiguous = [], []
    for point, comma in readings:
        two = point != comma and not math.isnan(point + comma)
        ambiguous.append(two and mark is None)
        chosen = comma if math.isnan(point) or (two and mark == ",") else point
        values.append(math.nan if ambiguous[-1] else chosen)
    return values, ambiguous
