"""Figures 2, 3 and 5 of the RADCURE paper, for any challenge. Each comes with its data."""

from typing import get_args

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survarena_cohort.baselines import Uses
from survarena_scoring.protocol import LABELS
from survarena_scoring.rows import Row, entry_row
from survarena_worker.paper.drawing import BLUE, GREY, ORANGE, against_correlation, survival_curves

INPUTS: tuple[str, ...] = get_args(Uses)
Tables = dict[str, pd.DataFrame]


def _short(name: str) -> str:
    return name if len(name) <= 32 else name[:31] + "…"


def _inputs(entry: Row) -> list[str]:
    return list((entry["about"] or {}).get("inputs", []))


def category(entry: Row) -> str:
    inputs = set(_inputs(entry))
    if "emr" in inputs:
        return "combined" if inputs - {"emr"} else "EMR only"
    return "imaging only" if inputs else "undescribed"


def _point(axes: Axes, y: float, found: Row, marker: str, colour: str) -> None:
    if found["low"] is not None:
        axes.plot([found["low"], found["high"]], [y, y], color=colour, linewidth=1.4)
    if found["value"] is not None:
        axes.plot(found["value"], y, marker, color=colour, markersize=5)


def results(
    entries: list[Row], chance: dict[str, float | None], groups: list[tuple[Row, Row]]
) -> tuple[Figure, Tables]:
    """Figure 2. `chance` names the metrics, and `groups` pairs an entry with its risk groups."""
    height, letters = 1.1 + 0.24 * len(entries), iter("ABCDEFGHIJ")
    figure = Figure(figsize=(11, height + 3.1), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=[height, 3.1])
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    used, *forests = top.subplots(1, 1 + len(chance), sharey=True)
    for y, entry in enumerate(entries):
        marker, colour = ("D", ORANGE) if entry["baseline"] else ("o", BLUE)
        marks = [INPUTS.index(name) for name in _inputs(entry)]
        used.plot(marks, [y] * len(marks), "s", color=colour)
        for axes, metric in zip(forests, chance, strict=True):
            _point(axes, y, entry["metrics"][metric], marker, colour)
    used.set_yticks(range(len(entries)), [f"{e['rank']}. {_short(e['name'])}" for e in entries])
    used.set_xticks(range(len(INPUTS)), ["EMR", "Volume", "Radiomics", "CT", "Sizes"], rotation=90)
    used.set(title=f"{next(letters)}  Inputs", xlim=(-0.5, 4.5), ylim=(len(entries) - 0.5, -0.5))
    used.grid(color="#e6e9ee")
    for axes, (metric, level) in zip(forests, chance.items(), strict=True):
        axes.set(title=f"{next(letters)}  {LABELS[metric]}")
        if level is not None:
            axes.axvline(level, linestyle="--", color=GREY, linewidth=1)
    panels, curves = bottom.subplots(1, max(3, len(groups)), sharey=True), []
    for axes, (entry, found) in zip(panels, groups, strict=False):
        title = f"{next(letters)}  Best {category(entry)}: rank {entry['rank']}"
        survival_curves(axes, found["groups"], title)
        ratio, p = found["hazard_ratio"], found["log_rank"]["p"]
        if ratio["value"] is not None:
            note = "HR {value:.2f} ({low:.2f} to {high:.2f})".format(**ratio) + f"\np = {p:.2g}"
            axes.text(0.98, 0.98, note, transform=axes.transAxes, ha="right", va="top")
        known = {"entry": entry["name"], "hazard_ratio": ratio["value"], "log_rank_p": p}
        curves += [
            known | {"group": g["group"], **at} for g in found["groups"] for at in g["curve"]
        ]
    for axes in panels[len(groups) :]:
        axes.set_axis_off()
    return figure, {"": pd.DataFrame(map(entry_row, entries)), "-survival": pd.DataFrame(curves)}


def dependence(entries: list[Row], found: dict[str, list[Row]]) -> tuple[Figure, Tables]:
    """Figure 3. `found` has, for each feature, each entry's correlation with it."""
    figure, rows = Figure(figsize=(9, 3.6 * len(found)), layout="constrained"), []
    grid, letters = figure.subplots(len(found), 2, squeeze=False), iter("ABCDEFGH")
    for pair, (feature, correlations) in zip(grid, found.items(), strict=True):
        points = [(e, rho["value"]) for e, rho in zip(entries, correlations, strict=True)]
        for axes, metric in zip(pair, ("auroc", "c_index"), strict=True):
            against_correlation(axes, points, metric)
            axes.set(title=next(letters), xlabel=f"Spearman correlation with {_short(feature)}")
        rows += [
            {"entry": e["name"], "rank": e["rank"], "feature": feature, "spearman": rho["value"]}
            | {"low": rho["low"], "high": rho["high"]}
            | {metric: e["metrics"][metric]["value"] for metric in ("auroc", "c_index")}
            for e, rho in zip(entries, correlations, strict=True)
        ]
    return figure, {"": pd.DataFrame(rows)}


def _cohorts(found: Row) -> list[tuple[str, str, Row]]:
    sites = [("site", name, there) for name, there in found["sites"].items()]
    pooled = [("pooled", "Pooled", found["pooled"])] if found["pooled"] else []
    return [("internal", "Test split", found["internal"]), *sites, *pooled]


def validation(entries: list[Row]) -> tuple[Figure, Tables]:
    """Figure 5, from the entries of the sites' summary. The line is the best one's test figure."""
    rows: list[Row] = [
        {"entry": entry["name"], "metric": metric, "kind": kind, "cohort": cohort}
        | {key: found[key] for key in ("value", "low", "high")}
        for metric in ("auroc", "c_index")
        for entry in entries
        for kind, cohort, found in _cohorts(entry["metrics"][metric])
    ]
    looks = {"internal": ("s", GREY), "site": ("o", BLUE), "pooled": ("D", ORANGE)}
    figure = Figure(figsize=(9, 0.9 + 0.2 * (len(rows) / 2 + len(entries))), layout="constrained")
    places: dict[tuple[str, str, str], int] = {}
    for row in rows:
        places.setdefault((row["entry"], "", row["entry"]), 0)
        places.setdefault((row["entry"], row["kind"], row["cohort"]), 0)
    names = [entry["name"] for entry in entries]
    order = sorted(places, key=lambda place: names.index(place[0]))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, letter, metric in zip(panels, "AB", ("auroc", "c_index"), strict=True):
        for row in (row for row in rows if row["metric"] == metric):
            y = order.index((row["entry"], row["kind"], row["cohort"]))
            _point(axes, y, row, *looks[row["kind"]])
        best = entries[0]["metrics"][metric]["internal"]["value"]
        axes.axvline(np.nan if best is None else best, color=GREY, linestyle="--", linewidth=1)
        axes.set(title=f"{letter}  {LABELS[metric]}", ylim=(len(order) - 0.5, -0.5))
        axes.tick_params(left=False)
    panels[0].set_yticks(range(len(order)), [_short(place[2]) for place in order])
    for label, place in zip(panels[0].get_yticklabels(), order, strict=True):
        label.set_weight("normal" if place[1] else "bold")
    return figure, {"": pd.DataFrame(rows)}
