"""The templates, and the figures and geometry that they need."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from survarena_scoring.protocol import LABELS, LOSSES, direction

FOREST_WIDTH = 320
_MARGIN = 16


def figure(value: float | None, decimals: int = 3) -> str:
    return "–" if value is None else f"{value:.{decimals}f}"


def p_value(value: float | None) -> str:
    return "≤0.001" if value is not None and value <= 0.001 else figure(value)


@dataclass(frozen=True)
class Axis:
    """The shared scale of a forest plot."""

    ticks: Sequence[float]

    @classmethod
    def covering(cls, estimates: Iterable[dict[str, Any]]) -> "Axis":
        found = (estimate[end] for estimate in estimates for end in ("value", "low", "high"))
        values = [value for value in found if value is not None] or [0.5]
        low, high = min(values), max(values)
        step = next(
            s for s in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 1, 10) if (high - low) / s <= 4
        )
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls([round(index * step, 3) for index in range(first, last + 1)])

    def x(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(_MARGIN + share * (FOREST_WIDTH - 2 * _MARGIN), 1)


def environment(*more: jinja2.BaseLoader) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*more, jinja2.PackageLoader("survarena_server.pages")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": figure, "p_value": p_value, "label": LABELS.get}
    templates.globals |= {"LABELS": LABELS, "LOSSES": LOSSES, "WIDTH": FOREST_WIDTH}
    templates.globals |= {"Axis": Axis, "direction": direction}
    return templates


_PAGES = environment()


def render(template: str, **context: Any) -> str:
    return _PAGES.get_template(template).render(context)
