"""The kinds of value in a request's body."""

from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, StringConstraints

from survarena_server.errors import Refusal


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("text may not hold a NUL")
    return text.replace("\r\n", "\n").strip()


Short = Annotated[str, StringConstraints(max_length=320), AfterValidator(_storable)]
Long = Annotated[str, StringConstraints(max_length=50_000), AfterValidator(_storable)]
Reason = Annotated[
    str,
    StringConstraints(min_length=1, max_length=2000, strip_whitespace=True),
    AfterValidator(_storable),
]
Password = Annotated[str, StringConstraints(max_length=256)]


class Named(BaseModel):
    name: str


class Ruling(BaseModel):
    reason: Reason


def in_zone(moment: datetime, zone: ZoneInfo | None) -> datetime:
    """A browser sends the time on the reader's clock, and their zone beside it."""
    if not 2000 < moment.year < 9000:
        raise Refusal("the year must lie between 2000 and 9000")
    if not (moment.tzinfo or zone):
        raise Refusal("give the time with its zone, as in 2030-06-30T23:59+02:00")
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
