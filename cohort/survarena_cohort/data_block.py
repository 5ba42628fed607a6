"""The `data` block: how tables become patients with an outcome and features."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StringConstraints,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from survarena_cohort.faults import listed
from survarena_cohort.tables import level_key, name_key
from survarena_cohort.tables.dates import DateOrder
from survarena_cohort.tables.numbers import Decimal
from survarena_cohort.yaml_file import Block

TimeUnit = Literal["days", "weeks", "months", "years"]
VOLUME = "volume"
_SCALAR = {"type": ["string", "number", "boolean"]}


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Value = Annotated[str, WithJsonSchema(_SCALAR)]
Values = Annotated[list[Value], BeforeValidator(_one_or_more, list[Value] | Value)]
FeatureName = Annotated[str, StringConstraints(pattern=r"^[^\W\d][\w.\- ]{0,119}$")]


def refuse_overlap(*lists: list[str]) -> None:
    seen: set[str] = set()
    for keys in ({level_key(value) for value in values} for values in lists):
        if seen & keys:
            raise ValueError(f"{listed(sorted(seen & keys))} cannot mean two things")
        seen |= keys


class Part(Block):
    table: str
    """A CSV, TSV, xlsx or Parquet file, relative to this file."""
    sheet: Value | None = None


class Join(Part):
    id: Value | None = None
    """Its id column, where that differs from the main table's."""


class Rule(Block):
    """Keeps the rows that meet every condition given."""

    column: Value
    among: Values | None = Field(None, alias="in")
    not_in: Values | None = None
    min: float | None = None
    max: float | None = None
    present: bool | None = None
    """True keeps the rows with a value, false those without."""

    @model_validator(mode="after")
    def _has_condition(self) -> Self:
        if self.model_fields_set == {"column"}:
            raise ValueError("give one of in, not_in, min, max or present")
        return self


class SeveralRows(Block):
    keep: Literal["last"]
    by: Value
    """The column of numbers or dates that orders a patient's rows."""


class Time(Block):
    """Either `column` and `unit`, or the dates `start` and `end`."""

    column: Value | None = None
    unit: TimeUnit | None = None
    start: Value | None = None
    end: Value | None = None
    if_event: Value | None = None
    """Read in place of `column` or `end` for patients who had the event."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.model_fields_set - {"if_event"} not in ({"column", "unit"}, {"start", "end"}):
            raise ValueError(
                "give either `column` and `unit`, or the date columns `start` and `end`"
            )
        return self


class Event(Block):
    column: Value
    occurred: Values = Field(min_length=1)
    censored: Values

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        refuse_overlap(self.occurred, self.censored)
        return self


class Endpoint(Block):
    time: Time
    event: Event

    @property
    def columns(self) -> list[str]:
        time = self.time
        named = (time.column, time.start, time.end, time.if_event, self.event.column)
        return [column for column in named if column is not None]


class Outcome(Endpoint):
    blank: Literal["refuse", "drop"] = "refuse"
    """What to do with a patient whose time or event is blank."""


class Feature(Block):
    column: Value
    type: Literal["number", "category"] | None = None
    """Without it: a number if nearly all values are, and no levels are listed."""
    unit: str | None = None
    description: str | None = None
    levels: dict[str, Values] | None = None
    """Each released level with the table's values for it, or just a list of the values."""
    bands: dict[str, float | Literal["rest"]] | None = Field(None, min_length=2)
    """Levels made from numbers, each with the highest value in it. The last may be `rest`."""
    missing: Values = []
    """Values that mean "not known"."""
    replace: dict[str, Value] = {}
    scale: float | None = Field(None, gt=0)
    """Multiply the numbers by this, as 0.001 does from mm³ to mL."""
    intended: bool = False
    """Release it although it looks like a leak of the outcome."""

    @field_validator(
        "levels", mode="before", json_schema_input_type=dict[str, Values] | list[Value] | None
    )
    @classmethod
    def _named_levels(cls, value: Any) -> Any:
        return {str(level): [level] for level in value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.levels is not None and self.type == "number":
            raise ValueError("a number has no levels; use `replace`, or `type: category`")
        if self.bands and (self.levels is not None or self.type == "number"):
            raise ValueError("`bands` make levels, so give neither `levels` nor `type: number`")
        if self.band_tops != sorted(set(self.band_tops)):
            raise ValueError("list the `bands` from the lowest to the highest")
        if self.scale and not self.bands and (self.levels is not None or self.type == "category"):
            raise ValueError("only a number can have a `scale`")
        refuse_overlap(self.missing, *(self.levels or {}).values())
        return self

    @property
    def band_tops(self) -> list[float]:
        return [math.inf if top == "rest" else top for top in (self.bands or {}).values()]


class ScanTime(Block):
    """Either `column` and `unit`, from the time origin; or a `date` column."""

    column: Value | None = None
    unit: TimeUnit | None = None
    date: Value | None = None
    """Counted from the `start` date of the outcome."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.model_fields_set not in ({"column", "unit"}, {"date"}):
            raise ValueError("give either `column` and `unit`, or a `date` column")
        return self


class Size(Block):
    column: Value
    unit: Literal["mm", "cm"]
    missing: Values = []
    replace: dict[str, Value] = {}


class NewLesion(Block):
    column: Value
    present: Values = Field(min_length=1)
    absent: Values


class TumourSizes(Join):
    """A table with one row for each scan."""

    time: ScanTime
    size: Size
    """The sum of the target lesions' longest diameters."""
    new_lesion: NewLesion | None = None


class Images(Block):
    """A CT and a tumour mask for each patient."""

    image: str
    """A NRRD or NIfTI file or a DICOM folder. It may hold `{id}`, any `{column}`, and `*`."""
    mask: str
    """The same, or an RTSTRUCT file."""
    label: Annotated[list[int], BeforeValidator(_one_or_more, list[int] | int)] = []
    """The tumour's values, in masks that have several."""
    structure: Values = []
    """The tumour's names, in an RTSTRUCT that has several. They may hold `*`."""
    unusable: Literal["refuse", "drop"] = "refuse"
    """What to do with a patient whose image or mask is missing or faulty."""


class DataBlock(Block):
    table: list[Part] = Field(min_length=1, max_length=100)
    """One table, or a list of tables with the same columns, which are stacked."""
    sheet: Value | None = None
    join: list[Join] = Field([], max_length=100)
    """Further tables, with one row for each patient."""
    id: Value
    group: Value | None = None
    """Rows with the same value here stay within one split."""
    several_rows: SeveralRows | None = None
    include: list[Rule] = []
    missing: Values = []
    """Values that mean "not known" in any column but the id."""
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    outcome: Outcome
    features: dict[FeatureName, Feature] = Field({}, max_length=10_000)
    """The only columns that ever reach a team."""
    tumour_sizes: TumourSizes | None = None
    images: Images | None = None

    @field_validator("table", mode="before", json_schema_input_type=str | list[str | Part])
    @classmethod
    def _parts(cls, value: Any) -> Any:
        return [{"table": part} if isinstance(part, str) else part for part in _one_or_more(value)]

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        if not (self.features or self.images):
            raise ValueError("list at least one of the `features`, or give `images`")
        if self.images and VOLUME in map(name_key, self.features):
            raise ValueError(f"with `images`, {VOLUME} comes from the masks; rename that feature")
        names = [name_key(name) for name in self.features]
        if len({"id", "time", "event", *names}) < len(names) + 3:
            raise ValueError("features need distinct names other than id, time and event")
        if self.tumour_sizes and self.tumour_sizes.time.date and not self.outcome.time.start:
            raise ValueError("scans given by date need an outcome whose time has a `start` date")
        for name, feature in self.features.items():
            if name_key(feature.column) == name_key(self.id):
                raise ValueError(f"feature {name} is the id column, which is never released")
        return self

    @property
    def described(self) -> dict[str, Feature]:
        """Every feature that a team gets: those listed, and the one measured on the masks."""
        measured = Feature(column="", type="number", unit="mL", description="Of the tumour's mask")
        return self.features | ({VOLUME: measured} if self.images else {})

    @property
    def files(self) -> list[str]:
        parts = filter(None, (*self.table, *self.join, self.tumour_sizes))
        return list(dict.fromkeys(part.table for part in parts))

    @property
    def columns(self) -> list[str]:
        rules = (rule.column for rule in self.include)
        return [self.id, *self.outcome.columns, *rules, *(f.column for f in self.features.values())]
