"""What is wrong with a user's file, said so that they can mend it."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

LONGEST_QUOTE = 60


@dataclass(frozen=True)
class Fault:
    message: str
    file: str | None = None
    row: int | None = None
    column: str | None = None

    def __str__(self) -> str:
        row = f"row {self.row}" if self.row else None
        place = ", ".join(filter(None, [self.file, row, self.column and f"column {self.column}"]))
        return f"{place}: {self.message}" if place else self.message


class InputError(ValueError):
    """Input was refused. `faults` lists every reason found."""

    def __init__(self, *faults: Fault | str) -> None:
        self.faults = [Fault(fault) if isinstance(fault, str) else fault for fault in faults]
        super().__init__("\n".join(map(str, self.faults)))


def refuse_any(faults: list[Fault]) -> None:
    if faults:
        raise InputError(*faults)


def quoted(text: object) -> str:
    """A user's text inside a message: short, and with control characters spelt out."""
    text = str(text)
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "...")


def listed(items: Iterable[object], most: int = 5) -> str:
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more


def suggestion(word: str, choices: Iterable[str]) -> str:
    close = get_close_matches(word[:LONGEST_QUOTE], [c[:LONGEST_QUOTE] for c in choices], n=1)
    return f" (did you mean {quoted(close[0])}?)" if close else ""
