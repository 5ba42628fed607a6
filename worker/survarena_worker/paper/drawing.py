"""The look of every matplotlib figure, and the plots that several of them share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from survarena_scoring.entry import Floats
from survarena_scoring.protocol import LABELS
from survarena_scoring.rows import Row

# Blue and orange stay apart under every common colour blindness.
BLUE, ORANGE, GREY = "#0b62a4", "#c2610c", "#8892a0"
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # which journals can edit
    "svg.hashsalt": "survarena",
    "text.parse_math": False,  # an entry may be called $x$
}


def _series(points: Sequence[Row], *keys: str) -> list[Floats]:
    return [np.array([point[key] for point in points], dtype=float) for key in keys]


def survival_curves(axes: Axes, groups: Sequence[Row], title: str) -> None:
    for group, colour, line in zip(groups, (BLUE, ORANGE), ("-", "--"), strict=True):
        month, value, low, high = _series(group["curve"], "month", "value", "low", "high")
        label = f"{group['group'].capitalize()}, n = {group['patients']:,}"
        axes.fill_between(month, low, high, step="post", color=colour, alpha=0.18, linewidth=0)
        axes.step(month, value, line, where="post", color=colour, label=label)
    axes.set(title=title, xlabel="Months", ylabel="Event-free", ylim=(0, 1.03))
    axes.legend(loc="lower left")


def against_correlation(
    axes: Axes, points: Sequence[tuple[Row, float | None]], metric: str
) -> None:
    """Each entry's metric against its correlation with a feature. Points carry the rank."""
    for entry, x in points:
        if x is not None and (y := entry["metrics"][metric]["value"]) is not None:
            base = entry["baseline"]
            axes.plot(x, y, "D" if base else "o", color=ORANGE if base else BLUE)
            axes.annotate(str(entry["rank"]), (x, y), (5, 3), textcoords="offset points")
    axes.set(xlabel="Spearman correlation with the feature", ylabel=LABELS[metric])
    axes.margins(0.1)
