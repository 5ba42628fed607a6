"""The result of scoring, whether it was computed here or fetched from a server."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from survarena_scoring.rows import Row, entry_row

if TYPE_CHECKING:
    import pandas as pd


def _analysis_rows(found: Row) -> Iterator[tuple[str, Row]]:
    groups, calibration = found["risk_groups"], found["calibration"]
    for name, estimate in {
        "sensitivity": found["sensitivity"],
        "specificity": found["specificity"],
        "observed_to_expected": calibration["observed_to_expected"],
        "calibration_slope": calibration["slope"],
        "hazard_ratio": groups["hazard_ratio"] | {"log_rank_p": groups["log_rank"]["p"]},
    }.items():
        yield "summary", {"figure": name, **estimate}
    yield from (("calibration", point) for point in calibration["curve"])
    for table in ("decision_curve", "operating_curve", "auroc_over_time", "dependence"):
        yield from ((table, point) for point in found[table])
    for group in groups["groups"]:
        yield from (("kaplan_meier", {"group": group["group"], **p}) for p in group["curve"])
    for subgroup in found["subgroups"]:
        label = {key: value for key, value in subgroup.items() if key != "metrics"}
        for metric, estimate in subgroup["metrics"].items():
            yield "subgroups", {**label, "metric": metric, **estimate}


class Leaderboard:
    """Entries with their intervals and ranks, and the comparisons between them."""

    def __init__(self, board: Row) -> None:
        self._board = board

    def to_dict(self) -> Row:
        """The JSON that `survarena score --json` and the REST API give."""
        from pydantic_core import from_json, to_json

        return dict(from_json(to_json(self._board)))  # a copy, and far faster than `deepcopy`

    def to_frame(self) -> "pd.DataFrame":
        """A row for each entry, best first. A metric has `auroc`, `auroc_low` and `auroc_high`."""
        import pandas as pd

        return pd.DataFrame([entry_row(entry) for entry in self._board["entries"]])

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """`leaderboard`, `comparisons`, and a table for each analysis that was run."""
        import pandas as pd

        rows: dict[str, list[Row]] = {"comparisons": self._board["comparisons"]}
        for entry in self._board["entries"]:
            for table, row in _analysis_rows(entry["analyses"]) if "analyses" in entry else ():
                rows.setdefault(table, []).append({"entry": entry["name"], **row})
        if ensemble := self._board.get("ensemble"):
            rows["ensemble"] = [{"metric": key, **row} for key, row in ensemble["metrics"].items()]
            rows["ensemble_comparisons"] = ensemble["comparisons"]
        frames = {name: pd.DataFrame(found) for name, found in rows.items() if found}
        return {"leaderboard": self.to_frame(), **frames}

    def write_report(self, folder: str | os.PathLike[str]) -> Path:
        """Write a self-contained `report.html`, and every table as CSV; return the HTML's path."""
        from survarena.report import write_report

        return write_report(self._board, self.tables(), Path(folder))

    def __repr__(self) -> str:
        from survarena.printing import board_text

        return board_text(self._board)
