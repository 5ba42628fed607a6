"""Dates as people write them."""

import math
import re
from datetime import UTC, datetime
from typing import Literal

from dateutil import parser

DateOrder = Literal["day-first", "month-first"]
_NUMERIC = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+\d{2,4}\b")
# A date with a part missing comes out differently under these two defaults.
_DEFAULTS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC)


def _day(text: str, day_first: bool) -> float:
    if len(text) > 40 or (
        re.fullmatch(r"[\d.,]+", text) and text.count(".") < 2 and len(text) != 8
    ):
        return math.nan  # a count of days, from an origin that differs between programs
    text = re.sub(r"(?<=[A-Za-z]{3}\d{4}):", " ", text)  # SAS joins the time on with a colon
    try:
        days = {
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).toordinal()
            for default in _DEFAULTS
        }
    except (ValueError, OverflowError):
        return math.nan
    return days.pop() if len(days) == 1 else math.nan


def read_dates(texts: list[str], order: DateOrder | None) -> tuple[list[float], list[bool]]:
    """Day numbers, NaN for what is no date; and which are NaN for being two, like 3/4/05."""
    matches = [_NUMERIC.match(text) for text in texts]
    parts = [(int(match[1]), int(match[2])) if match else None for match in matches]
    shown = {first > 12 for first, second in filter(None, parts) if (first > 12) != (second > 12)}
    day_first = order == "day-first" if order else shown.pop() if len(shown) == 1 else None
    values, ambiguous = [], []
    for text, part in zip(texts, parts, strict=True):
        two = part is not None and max(part) <= 12 and part[0] != part[1]
        ambiguous.append(two and day_first is None)
        # dateutil swaps a month above 12 with the day, which would hide a wrong `order`.
        against = part is not None and day_first is not None and part[day_first] > 12
        bad = ambiguous[-1] or against
        values.append(math.nan if bad else _day(text, bool(part and day_first)))
    return values, ambiguous
