"""The cohort table and the table of results."""

import pandas as pd
from matplotlib.figure import Figure

from survarena_cohort.checks import describe_split
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.external.brief import Brief, rounded
from survarena_cohort.features import MISSING
from survarena_scoring.protocol import LABELS
from survarena_scoring.rows import Row

# As a figure; the CSV file has every row.
ROWS_DRAWN = 70


def _column(part: Cohort, everyone: pd.DataFrame, brief: Brief) -> dict[str, str]:
    horizon, patients = brief.protocol.horizon, len(part.ids)
    counts = describe_split(part, horizon)

    def share(count: int) -> str:
        return f"{count:,} ({count / patients:.0%})"

    follow_up = counts["median_follow_up"]
    rows = {
        "Patients": f"{patients:,}",
        "Events": share(counts["events"]),
        f"Events by {horizon:g} months": share(counts["cases"]),
        f"Censored before {horizon:g} months": share(counts["censored_early"]),
        "Median follow-up, months": "not reached" if follow_up is None else f"{follow_up:.1f}",
    }
    for name, expected in brief.features.items():
        values, label = part.features[name], name + (f", {expected.unit}" if expected.unit else "")
        if is_number(values):
            text = "{:g} ({:g} to {:g})".format(
                *(rounded(value, 3) for value in values.quantile([0.5, 0.25, 0.75]))
            )
            rows[f"{label}: median (IQR)"] = text if values.count() else ""
        else:
            for level in sorted(everyone[name].dropna().unique()):
                rows[f"{label}: {level}"] = share(int((values == level).sum()))
        if everyone[name].hasnans:
            rows[f"{name}: {MISSING}"] = share(int(values.isna().sum()))
    return rows


def cohort_table(splits: dict[str, Cohort], brief: Brief) -> pd.DataFrame:
    everyone = pd.concat([part.features for part in splits.values()])
    columns = {name.capitalize(): _column(part, everyone, brief) for name, part in splits.items()}
    return pd.DataFrame(columns).rename_axis("Characteristic").reset_index()


def _interval(found: Row) -> str:
    if found["low"] is None:
        return "" if found["value"] is None else f"{found['value']:.3f}"
    return "{value:.3f} [{low:.3f}–{high:.3f}]".format(**found)


def results_table(entries: list[Row], metrics: list[str]) -> pd.DataFrame:
    rows = [
        {
            "Rank": str(entry["rank"] or ""),
            "Rank interval": " to ".join(map(str, dict.fromkeys(entry["rank_interval"] or []))),
            "Entry": entry["name"],
            "Team": entry["team"] or "(baseline)",
            "Description": (entry["about"] or {}).get("method", ""),
            **{LABELS[metric]: _interval(entry["metrics"][metric]) for metric in metrics},
        }
        for entry in entries
    ]
    return pd.DataFrame(rows)


def drawn(table: pd.DataFrame) -> Figure:
    """Ruled as journals do, with a column of text for each column."""
    rows = [list(table.columns), *table.head(ROWS_DRAWN).to_numpy().tolist()]
    cells = [[" ".join(cell[:46].split()) + "…" * bool(cell[46:]) for cell in r] for r in rows]
    if more := max(len(table) - ROWS_DRAWN, 0):
        cells.append([f"+{more:,}", *[""] * (table.shape[1] - 1)])
    widths = [0.078 * max(map(len, column)) + 0.25 for column in zip(*cells, strict=True)]
    figure = Figure(figsize=(sum(widths) + 0.2, 0.22 * (len(cells) + 1)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.1, sum(widths) + 0.1), ylim=(len(cells), -1))
    axes.set_axis_off()
    axes.hlines([-0.55, 0.5, len(cells) - 0.45], 0, sum(widths), color="black", linewidth=0.7)
    for y, row in enumerate(cells):
        for x, cell in enumerate(row):
            axes.text(sum(widths[:x]), y, cell, va="center", weight="normal" if y else "bold")
    return figure
