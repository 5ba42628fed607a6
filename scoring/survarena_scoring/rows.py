"""A leaderboard's entry as one flat row, for data frames and spreadsheets."""

from typing import Any

Row = dict[str, Any]


def entry_row(entry: Row) -> Row:
    best, worst = entry["rank_interval"] or (None, None)
    row = {"name": entry["name"], **({"team": entry["team"]} if "team" in entry else {})}
    row |= {
        "baseline": entry["baseline"],
        "rank": entry["rank"],
        "rank_low": best,
        "rank_high": worst,
    }
    row["tied_with_best"] = entry["tied_with_best"]
    for metric, found in entry["metrics"].items():
        row[metric] = found["value"]
        row |= {
            f"{metric}_{key}": found[key] for key in ("low", "high", "p_chance") if key in found
        }
    if about := entry.get("about"):
        row |= about | {"inputs": ", ".join(about["inputs"])}
    return row
