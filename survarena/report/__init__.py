"""Results as one HTML file that needs no network, with their tables as CSV."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from pydantic_core import to_json

from survarena_cohort.tables import csv_bytes
from survarena_server.pages.rendering import environment
from survarena_worker.paper.methods import scoring_methods

# The tables cover every entry; more panels than this nobody reads.
ENTRIES_DRAWN = 20


def write_page(
    template: str,
    results: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    folder: Path,
    **context: Any,
) -> Path:
    page = environment(jinja2.PackageLoader("survarena.report", ".")).get_template(template)
    text = page.render(
        results=results, tables=list(tables), version=version("survarena"), **context
    )
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        (folder / f"{name}.csv").write_bytes(csv_bytes(table))
    (folder / "results.json").write_bytes(to_json(results))
    (folder / "report.html").write_text(text, encoding="utf-8")
    return folder / "report.html"


def write_report(board: dict[str, Any], tables: dict[str, pd.DataFrame], folder: Path) -> Path:
    analysed = [entry for entry in board["entries"] if "analyses" in entry]
    dependence = {}
    if analysed and analysed[0]["analyses"]["dependence"]:
        from survarena.report import figures  # matplotlib takes a second to load

        dependence = figures.dependence(analysed, board["protocol"]["primary_metric"])
    return write_page(
        "leaderboard.html",
        board,
        tables,
        folder,
        analysed=analysed,
        drawn=[e for place, e in enumerate(analysed) if place < ENTRIES_DRAWN or e["baseline"]],
        dependence=dependence,
        methods=scoring_methods(board["protocol"]),
    )
