"""One column of a table. Each cell knows its file and row, so that a fault can name them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from survarena_cohort.faults import Fault, InputError, quoted
from survarena_cohort.tables.dates import DateOrder, read_dates
from survarena_cohort.tables.numbers import Decimal, read_numbers
from survarena_scoring.entry import Flags, Floats, Indices

Texts = NDArray[np.object_]

# What R, pandas, SAS, SQL and spreadsheets write for a missing number or date.
GAPS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "."})
_USUAL_GAPS = pa.array(sorted({*GAPS, *map(str.upper, GAPS)}))
_GROUPED = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
FAULTS_OF_A_KIND = 5


def name_key(name: str) -> str:
    """Column names match whatever their case and joining marks: `Study ID` is R's `Study.ID`."""
    return _name_key(name[:300])


@lru_cache(maxsize=4096)
def _name_key(name: str) -> str:
    return re.sub(r"[\s_.\-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def level_key(text: str) -> str:
    """Values match whatever their case and spaces, and `1.0` is `1`."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", text)


def _as_floats(texts: pa.Array) -> Floats | None:
    try:
        texts[:8].cast(pa.float64())  # Arrow makes a message for every failure before it raises
        return np.asarray(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _all_grouped(texts: pa.Array) -> bool | None:
    """Whether every point could be a thousands mark; None where there is no point."""
    marked = texts.filter(pc.match_substring(texts, "."))
    found: bool | None = pc.all(pc.match_substring_regex(marked, _GROUPED)).as_py()
    return found


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array
    files: Texts
    rows: Indices
    decimal: Decimal | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Indices) -> Self:
        """A position of -1 gives a blank cell."""
        absent = positions < 0
        return replace(
            self,
            cells=self.cells.take(pa.array(positions, mask=absent)),
            files=self.files[positions],
            rows=np.where(absent, 0, self.rows[positions]),
        )

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        marks = {part.decimal for part in parts}
        return cls(
            parts[0].name,
            pa.concat_arrays([part.trimmed for part in parts]),
            np.concatenate([part.files for part in parts]),
            np.concatenate([part.rows for part in parts]),
            marks.pop() if len(marks) == 1 else None,
        )

    @cached_property
    def trimmed(self) -> pa.Array:
        try:
            return pc.utf8_trim_whitespace(self.cells.cast(pa.string())).fill_null("")
        except pa.ArrowException:
            message = "it holds neither text, numbers nor dates"
            raise InputError(Fault(message, self.files[0], column=quoted(self.name))) from None

    @cached_property
    def text(self) -> Texts:
        return np.asarray(self.trimmed.to_numpy(zero_copy_only=False))

    @cached_property
    def _distinct(self) -> tuple[list[str], Indices]:
        encoded = self.trimmed.dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    @cached_property
    def keys(self) -> Texts:
        texts, positions = self._distinct
        return np.array([level_key(text) for text in texts], dtype=object)[positions]

    def _looked_up(self, keys: Collection[str]) -> Indices:
        """For each cell, the place of its `level_key` among `keys`, or -1.

        A plain number's key is the number less some of its last zeros, so Arrow can rule most out.
        """
        stems = pc.ascii_rtrim(self.trimmed, "0.,")
        worded = pc.not_equal(pc.ascii_ltrim(stems, "0123456789.,-"), "")
        alike = pc.is_in(stems, pa.array([key.rstrip("0.,") for key in keys], pa.string()))
        rows = np.flatnonzero(pc.or_(worded, alike))
        distinct, place_of = self.trimmed.take(rows).dictionary_encode(), dict(zip(keys, count()))
        found = [place_of.get(level_key(text), -1) for text in distinct.dictionary.to_pylist()]
        places = np.full(len(self), -1)
        places[rows] = np.array(found, int)[distinct.indices.to_numpy()]
        return places

    def among(self, values: Collection[str]) -> Flags:
        return self._looked_up({level_key(value) for value in values}) >= 0

    def mended(self, missing: Collection[str], replacements: Mapping[str, str]) -> Self:
        """With the marks of a missing value blanked, and replacements made."""
        changes = {level_key(old): new for old, new in replacements.items()}
        changes |= {level_key(mark): "" for mark in missing}
        if not changes or (places := self._looked_up(changes)).max(initial=-1) < 0:
            return self
        new = pa.array(changes.values(), pa.string()).take(pa.array(places, mask=places < 0))
        return replace(self, cells=pc.coalesce(new, self.trimmed))

    def faults(self, wrong: Flags, message: str) -> list[Fault]:
        """A fault for each of the first few wrong cells; `{}` in `message` becomes the cell."""
        if not wrong.any():
            return []
        positions = np.flatnonzero(wrong)
        faults = [
            Fault(
                message.replace("{}", quoted(self.text[position]), 1),
                self.files[position],
                int(self.rows[position]) or None,
                quoted(self.name),
            )
            for position in positions[:FAULTS_OF_A_KIND]
        ]
        if more := len(positions) - len(faults):
            faults.append(replace(faults[-1], message=f"and {more:,} more like it", row=None))
        return faults

    def numbers(self, faults: list[Fault]) -> Floats:
        """NaN for a gap. What is not a finite number is NaN too, and joins `faults`."""
        values = self._plain_numbers()
        if values is None:
            return self._read(
                lambda texts: read_numbers(texts, self.decimal),
                faults,
                "{} is not a number",
                "{} may have a decimal or a thousands mark; save it without thousands marks, "
                "or in a challenge file set `decimal`",
            )
        infinite = np.isinf(values)
        if infinite.any():
            faults += self.faults(infinite, "{} is not a finite number")
            return np.where(infinite, np.nan, values)
        return values

    def dates(self, faults: list[Fault], order: DateOrder | None = None) -> Floats:
        """Day numbers, NaN for a gap. Any time of day is dropped."""
        return self._read(
            lambda texts: read_dates(texts, order),
            faults,
            "{} is not a whole date in the order of the others; write it as 2021-03-31",
            "{} may be day-first or month-first; set `date_order`, or write it as 2021-03-31",
        )

    def _plain_numbers(self) -> Floats | None:
        """The usual case, at Arrow's speed: typed numbers, or text that reads one way only."""
        kind = self.cells.type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return np.asarray(self.cells.to_numpy(zero_copy_only=False), dtype=np.float64)
        gaps = pc.is_in(self.trimmed, _USUAL_GAPS)
        cells = pc.if_else(gaps, None, self.trimmed) if gaps.true_count else self.trimmed
        mark, values = ".", _as_floats(cells)
        if values is None and not pc.match_substring(cells, ".").true_count:
            mark, values = ",", _as_floats(cells := pc.replace_substring(cells, ",", "."))
        if values is None or self.decimal == mark:
            return values
        doubtful = _all_grouped(cells[:64]) is not False and _all_grouped(cells)
        return None if doubtful else values

    def _read(
        self,
        read: Callable[[list[str]], tuple[list[Any], list[bool]]],
        faults: list[Fault],
        unreadable: str,
        ambiguous: str,
    ) -> Floats:
        texts, positions = self._distinct
        numbers, doubts = read(texts)
        values, doubt = np.array(numbers, float)[positions], np.array(doubts, bool)[positions]
        faults += self.faults(np.isnan(values) & ~doubt & ~self.among(GAPS), unreadable)
        faults += self.faults(doubt, ambiguous)
        return values
