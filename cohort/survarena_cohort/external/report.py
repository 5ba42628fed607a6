"""All that can leave a site. What has no field here cannot be sent, and a server refuses it."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, ConfigDict, Field, model_validator

from survarena_cohort.external.brief import Brief, Expected, Sha256, rounded
from survarena_cohort.features import MISSING
from survarena_cohort.tables import level_key
from survarena_cohort.yaml_file import Block, Line
from survarena_scoring.disclosure import CROWD, SMALL_CELL, published, published_p, shown_counts
from survarena_scoring.protocol import Metric

FEWEST_PATIENTS, FEWEST_EVENTS = 50, 10

Rounded = Annotated[float, Field(gt=-1e9, lt=1e9), AfterValidator(published)]
Probability = Annotated[Rounded, AfterValidator(published_p)]
Count = Annotated[int, Field(ge=SMALL_CELL, lt=10**9)]
Cause = Literal[
    "time",
    "memory",
    "crash",
    "invalid output",
    "invalid image",
    "no images",
    "singles out patients",
    "too like another entry",
]


class Part(Block):
    model_config = ConfigDict(coerce_numbers_to_str=False)


class Figure(Part):
    value: Rounded | None
    low: Rounded | None
    high: Rounded | None


class Result(Part):
    id: Line
    name: Line
    baseline: bool
    status: Literal["scored", "withheld", "failed"]
    cause: Cause | None = None
    rank: int | None = Field(None, ge=1, le=10_000)
    metrics: dict[Metric, Figure] = {}
    calibration: dict[Literal["observed_to_expected", "slope"], Figure] = {}


class Comparison(Part):
    entry: Line
    against: Line
    metric: Metric
    difference: Rounded
    low: Rounded | None
    high: Rounded | None
    p: Probability | None
    q: Probability | None
    significant: bool


class Mix(Part):
    """The levels that are not named share the rest of the patients."""

    counts: dict[str, Count]
    mean: float | None = Field(None, gt=-1e100, lt=1e100)
    sd: float | None = Field(None, ge=0, lt=1e100)


class About(Part):
    endpoint: Line
    origin: Line
    absent: list[Line]


class Report(About):
    format: Literal[1] = 1
    challenge: Line
    site: Line
    version: int = Field(ge=1, lt=2**31)
    # A keyed hash, which tells one version of the site's cohort from another and nothing else.
    cohort: Sha256
    patients: int = Field(ge=FEWEST_PATIENTS, lt=10**9)
    # None where nearly everyone had the event.
    events: int | None = Field(ge=FEWEST_EVENTS, lt=10**9)
    entries: list[Result] = Field(max_length=1000)
    comparisons: list[Comparison]
    case_mix: dict[str, Mix]

    @model_validator(mode="after")
    def _no_small_rest(self) -> Self:
        totals = [self.events or 0, *(sum(mix.counts.values()) for mix in self.case_mix.values())]
        if any(total != self.patients and self.patients - total < SMALL_CELL for total in totals):
            raise ValueError("the counts leave a small or negative number of other patients")
        return self


def picked(kind: type[Part], source: Any) -> dict[str, Any]:
    """Only those keys of a result that may leave."""
    return {key: source[key] for key in kind.model_fields}


def differences(brief: Brief, endpoint: str, origin: str) -> list[str]:
    words = {"endpoint": (endpoint, brief.endpoint), "time origin": (origin, brief.origin)}
    return [
        f"The {what} is “{ours}”, where the challenge's is “{theirs}”."
        for what, (ours, theirs) in words.items()
        if level_key(ours) != level_key(theirs)
    ]


def notices_of(report: dict[str, Any], brief: Brief, version: int) -> list[str]:
    """What a reader of a site's figures must know."""
    notices = differences(brief, report["endpoint"], report["origin"])
    if absent := ", ".join(report["absent"]):
        notices.append(f"The site lacks {absent}, filled in by the protocol: results are partial.")
    if report["version"] != version:
        notices.append(f"Run under version {report['version']} of the challenge, and not pooled.")
    return notices


def level_counts(values: pd.Series, expected: Expected) -> dict[str, int]:
    """In an order that the challenge fixes. Numbers are counted between training's quartiles."""
    counts = {MISSING: int(values.isna().sum())}
    if expected.quantiles is None:
        found = values.value_counts()
        return counts | {level: int(found.get(level, 0)) for level in expected.levels or []}
    cuts = sorted(set(expected.quantiles[1:-1]))
    between = (f"over {low:g}, to {high:g}" for low, high in pairwise(cuts))
    levels = f"up to {cuts[0]:g}", *between, f"over {cuts[-1]:g}"
    sizes = np.bincount(np.searchsorted(cuts, values.dropna()), minlength=len(levels))
    return counts | dict(zip(levels, sizes.tolist(), strict=True))


def mix_of(values: pd.Series, expected: Expected) -> Mix:
    counts, known = shown_counts(level_counts(values, expected)), values.dropna()
    # The mean of a number that is the same for nearly everyone would count the others.
    if expected.quantiles is None or (known != known.median()).sum() < CROWD:
        return Mix(counts=counts)
    return Mix(counts=counts, mean=rounded(known.mean(), 3), sd=rounded(known.std(), 2))
