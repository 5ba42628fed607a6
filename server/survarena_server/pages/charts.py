"""The geometry of the forest plots and curves, which the templates draw as SVG."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from survarena_scoring.rows import Row

FOREST_WIDTH = 320
Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """From values to pixels between `start` and `end`."""

    ticks: Sequence[float]
    start: float = 16
    end: float = FOREST_WIDTH - 16

    @classmethod
    def between(cls, low: float, high: float, *pixels: float) -> "Axis":
        power = 10 ** math.floor(math.log10(max(high - low, 0.02) / 4))
        step = next(f * power for f in (1, 2, 2.5, 5, 10) if (high - low) / (f * power) <= 4.001)
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        return cls([round(index * step, 4) for index in range(first, last + 1)], *pixels)

    @classmethod
    def covering(cls, estimates: Iterable[Row | None]) -> "Axis":
        found = (each[end] for each in estimates if each for end in ("value", "low", "high"))
        values = [value for value in found if value is not None] or [0.5]
        return cls.between(min(values), max(values))

    def x(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


class Shape(NamedTuple):
    """`look` is a CSS class, in which lines differ by their dashes as well as their colour."""

    look: str
    points: list[Point]
    label: str = ""


@dataclass
class Chart:
    title: str
    explanation: str
    labels: tuple[str, str]
    shapes: list[Shape]
    across: Point
    up: Point

    def __post_init__(self) -> None:
        self.x, self.y = Axis.between(*self.across, 52, 326), Axis.between(*self.up, 196, 10)

    def path(self, shape: Shape) -> str:
        places = [f"{self.x.x(x)} {self.y.x(y)}" for x, y in shape.points]
        if "dots" in shape.look:
            return "".join(f"M{place}h0" for place in places)
        return "M" + "L".join(places) if places else ""


def _points(rows: Sequence[Row], x: str, y: str) -> list[Point]:
    return [(row[x], row[y]) for row in rows if row.get(y) is not None]


def _top(points: Iterable[Point], least: float) -> float:
    return max([least, *(y for _, y in points)])


def _band(rows: Sequence[Row], x: str, look: str = "main") -> Shape:
    return Shape(f"band {look}", _points(rows, x, "low") + _points(rows, x, "high")[::-1])


def _marked(points: list[Point], label: str = "", look: str = "main") -> list[Shape]:
    """With dots where the points are few, since the line between them is then a guess."""
    return [Shape(look, points, label), Shape(f"dots {look}", points if len(points) < 30 else [])]


def _with_bars(rows: Sequence[Row], x: str) -> list[Shape]:
    known = (row for row in rows if row["low"] is not None)
    bars = [Shape("bar", [(row[x], row["low"]), (row[x], row["high"])]) for row in known]
    return bars + _marked(_points(rows, x, "value"))


def _discrimination(curve: Sequence[Row]) -> Iterator[Chart]:
    roc = [(0.0, 0.0), *((1 - row["specificity"], row["sensitivity"]) for row in curve)]
    yield Chart(
        "ROC",
        "The more the curve bows to the upper left, the better cases are told from controls.",
        ("1 − specificity", "Sensitivity"),
        [Shape("guide", [(0, 0), (1, 1)]), *_marked(roc)],
        (0, 1),
        (0, 1),
    )
    share = curve[-1]["precision"]
    yield Chart(
        "Precision and recall",
        "How many of the flagged patients are cases, as more cases are found; dotted is guessing.",
        ("Recall", "Precision"),
        [
            Shape("guide", [(0, share), (1, share)]),
            *_marked(_points(curve, "sensitivity", "precision")),
        ],
        (0, 1),
        (0, 1),
    )


def _calibration(curve: Sequence[Row]) -> Chart:
    shapes = _with_bars(curve, "predicted")
    top = max([0.05, *(max(point) for shape in shapes for point in shape.points)])
    return Chart(
        "Calibration",
        "Points on the dotted line mean that predicted risks come true as often as they say.",
        ("Predicted risk", "Observed risk"),
        [Shape("guide", [(0, 0), (1, 1)]), *shapes],
        (0, min(top, 1)),
        (0, min(top, 1)),
    )


def _decisions(curve: Sequence[Row]) -> Chart:
    own, everyone = (_points(curve, "threshold", key) for key in ("value", "treat_all"))
    top = _top([*own, *_points(curve, "threshold", "high")], 0.02)
    return Chart(
        "Decision curve",
        "Acting on the model helps at the thresholds where it lies above both simple policies.",
        ("Risk threshold", "Net benefit"),
        [
            _band(curve, "threshold"),
            *_marked(own, "By the model"),
            Shape("other", everyone, "Treat all"),
            Shape("guide", [(0, 0), (1, 0)], "Treat none"),
        ],
        (0, 1),
        (-top / 8, top),
    )


def _stepped(curve: Sequence[Row]) -> list[Row]:
    pairs = zip(curve, [*curve[1:], *curve[-1:]], strict=True)
    return [point for row, after in pairs for point in (row, row | {"month": after["month"]})]


def _survival(groups: Sequence[Row], threshold: float, exact: bool) -> Chart:
    shapes = []
    for group, look in zip(groups, ("main", "other"), strict=True):
        curve = _stepped(group["curve"]) if exact else group["curve"]
        label = f"{group['group'].capitalize()} risk, n = {group['patients']:,}"
        shapes += [
            _band(curve, "month", look),
            *_marked(_points(curve, "month", "value"), label, look),
        ]
    return Chart(
        "Kaplan-Meier",
        f"Patients predicted a risk of {threshold:.2g} or more should fare worse than the rest.",
        ("Months", "Event-free"),
        shapes,
        (0, max([1, *(x for shape in shapes for x, _ in shape.points)])),
        (0, 1),
    )


def charts(analyses: Row) -> Iterator[Chart]:
    """Of exact analyses and coarse ones alike."""
    if analyses["operating_curve"]:
        yield from _discrimination(analyses["operating_curve"])
    yield _calibration(analyses["calibration"]["curve"])
    yield _decisions(analyses["decision_curve"])
    groups = analyses["risk_groups"]
    yield _survival(groups["groups"], analyses["threshold"], "log_rank" in groups)
    if over_time := analyses.get("auroc_over_time"):
        shapes, last = _with_bars(over_time, "month"), over_time[-1]["month"]
        yield Chart(
            "AUROC over time",
            "How well the risk score tells who has had the event by each month; 0.5 is guessing.",
            ("Months", "AUROC"),
            [Shape("guide", [(0, 0.5), (2 * last, 0.5)]), *shapes],
            (0, last),
            (min([0.5, *(y for shape in shapes for _, y in shape.points)]), 1),
        )
