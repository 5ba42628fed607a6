"""The report's figures, as SVG in data URIs. An `img` cannot run a script, whatever is in it."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survarena_scoring.entry import Floats
from survarena_scoring.protocol import LABELS

Row = dict[str, Any]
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
    "svg.hashsalt": "survarena",
    "text.parse_math": False,  # an entry may be called $x$
}


def data_uri(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _series(points: Sequence[Row], *keys: str) -> list[Floats]:
    return [np.array([point[key] for point in points], dtype=float) for key in keys]


def _with_bars(axes: Axes, points: Sequence[Row], x_key: str) -> None:
    x, value, low, high = _series(points, x_key, "value", "low", "high")
    axes.vlines(x, low, high, color=BLUE, linewidth=1)
    axes.plot(x, value, "o-", color=BLUE, markersize=4, linewidth=1)


def _discrimination(roc: Axes, precision: Axes, points: Sequence[Row]) -> None:
    true, specific, precise = _series(points, "sensitivity", "specificity", "precision")
    roc.plot([0, 1], [0, 1], ":", color=GREY)
    roc.plot([0, *(1 - specific)], [0, *true], color=BLUE)
    roc.set(title="ROC", xlabel="1 − specificity", ylabel="Sensitivity")
    if len(points):
        precision.axhline(precise[-1], linestyle=":", color=GREY)
        precision.step([0, *true], [precise[0], *precise], where="pre", color=BLUE)
    precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", ylim=(0, 1.03))


def _calibration(axes: Axes, points: Sequence[Row]) -> None:
    top = min(
        1, 1.1 * np.nanmax([0.05, *np.concatenate(_series(points, "predicted", "value", "high"))])
    )
    axes.plot([0, top], [0, top], ":", color=GREY)
    _with_bars(axes, points, "predicted")
    axes.set(title="Calibration", xlabel="Predicted risk", ylabel="Observed risk")


def _decisions(axes: Axes, points: Sequence[Row]) -> None:
    x, value, low, high, everyone = _series(
        points, "threshold", "value", "low", "high", "treat_all"
    )
    axes.fill_between(x, low, high, color=BLUE, alpha=0.18, linewidth=0)
    axes.plot(x, value, color=BLUE, label="By the model")
    axes.plot(x, everyone, "--", color=ORANGE, label="Treat all")
    axes.axhline(0, linestyle=":", color=GREY, label="Treat none")
    top = 1.15 * np.nanmax([0.02, *value, *high])
    axes.set(title="Decision curve", xlabel="Threshold", ylabel="Net benefit", ylim=(-top / 4, top))
    axes.legend(loc="upper right")


def survival_curves(axes: Axes, groups: Sequence[Row], title: str) -> None:
    for group, colour, line in zip(groups, (BLUE, ORANGE), ("-", "--"), strict=True):
        month, value, low, high = _series(group["curve"], "month", "value", "low", "high")
        label = f"{group['group'].capitalize()}, n = {group['patients']:,}"
        axes.fill_between(month, low, high, step="post", color=colour, alpha=0.18, linewidth=0)
        axes.step(month, value, line, where="post", color=colour, label=label)
    axes.set(title=title, xlabel="Months", ylabel="Event-free", ylim=(0, 1.03))
    axes.legend(loc="lower left")


def panels(found: Row, protocol: Row) -> str:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(10.5, 6.2))
        figure.subplots_adjust(0.065, 0.08, 0.99, 0.95, wspace=0.27, hspace=0.38)
        roc, precision, over_time, calibration, decisions, groups = figure.subplots(2, 3).flat
        _discrimination(roc, precision, found["operating_curve"])
        over_time.axhline(0.5, linestyle=":", color=GREY)
        _with_bars(over_time, found["auroc_over_time"], "month")
        over_time.set(title="AUROC of risk over time", xlabel="Months", ylabel="AUROC")
        _calibration(calibration, found["calibration"]["curve"])
        _decisions(decisions, found["decision_curve"])
        survival_curves(
            groups, found["risk_groups"]["groups"], f"Risk groups at {protocol['threshold']:g}"
        )
        return data_uri(figure)


def dependence(entries: Sequence[Row], metric: str) -> dict[str, str]:
    """For each feature, performance against correlation with it. Points carry the entry's rank."""
    drawn = {}
    for index, first in enumerate(entries[0]["analyses"]["dependence"] if entries else []):
        with matplotlib.rc_context(STYLE):
            axes = (figure := Figure(figsize=(6, 3.6), layout="constrained")).subplots()
            for entry in entries[:100]:
                x, y = (
                    entry["analyses"]["dependence"][index]["value"],
                    entry["metrics"][metric]["value"],
                )
                if x is not None and y is not None:
                    base = entry["baseline"]
                    axes.plot(x, y, "D" if base else "o", color=ORANGE if base else BLUE)
                    axes.annotate(str(entry["rank"]), (x, y), (5, 3), textcoords="offset points")
            axes.set(xlabel="Spearman correlation with the feature", ylabel=LABELS[metric])
            axes.margins(0.1)
            drawn[first["feature"]] = data_uri(figure)
    return drawn
