"""A leaderboard as one HTML file that needs no network, with its tables as CSV."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from survarena.report import figures
from survarena_cohort.tables import csv_bytes
from survarena_server.pages.rendering import environment

# The tables cover every entry; more panels than this nobody reads.
ENTRIES_DRAWN = 20


def write_report(board: dict[str, Any], tables: dict[str, pd.DataFrame], folder: Path) -> Path:
    analysed = [entry for entry in board["entries"] if "analyses" in entry]
    drawn = [e for place, e in enumerate(analysed) if place < ENTRIES_DRAWN or e["baseline"]]
    templates = environment(jinja2.PackageLoader("survarena.report", "."))
    page = templates.get_template("report.html").render(
        board=board,
        analysed=analysed,
        drawn=drawn,
        panels=lambda entry: figures.panels(entry["analyses"], board["protocol"]),
        dependence=figures.dependence(analysed, board["protocol"]["primary_metric"]),
        tables=list(tables),
        version=version("survarena"),
    )
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        (folder / f"{name}.csv").write_bytes(csv_bytes(table))
    (folder / "results.json").write_text(json.dumps(board))
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"
