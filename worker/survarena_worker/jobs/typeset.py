"""The paper's tables and figures, each as SVG, PDF and CSV, with its methods paragraph."""

import io
import warnings
import zipfile
from collections.abc import Iterator

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from survarena_cohort.external.report import notices_of
from survarena_cohort.tables import csv_bytes
from survarena_scoring.analyses.dependence import dependence
from survarena_scoring.analyses.risk_groups import risk_groups
from survarena_scoring.cpu import censoring_weights
from survarena_scoring.protocol import LOSSES
from survarena_scoring.rows import entry_row
from survarena_scoring.timeline import Timeline
from survarena_server import blinding
from survarena_server.challenges.release import read_brief, splits_of
from survarena_server.columns import Json
from survarena_server.submissions.service import find
from survarena_worker.context import Assignment
from survarena_worker.jobs.summarize import current_reports, summary
from survarena_worker.paper import figures, tables
from survarena_worker.paper.drawing import STYLE
from survarena_worker.paper.methods import challenge_methods

# Beside the baselines. The tables hold every entry.
ENTRIES_DRAWN = 20

Item = tuple[str, tuple[Figure, figures.Tables] | str]


def _of_entries(assignment: Assignment, board: Json) -> Iterator[Item]:
    """Each figure, or why there is none."""
    challenge, test = assignment.challenge, assignment.patients("test")
    protocol, ranked = challenge.protocol, board["entries"]
    metrics = list[str](protocol.ranking)
    table = tables.results_table(ranked, metrics)
    yield (
        "table-1",
        (tables.drawn(table), {"": table, "-all": pd.DataFrame(map(entry_row, ranked))}),
    )

    best = list({figures.category(entry): entry for entry in reversed(ranked)}.values())
    drawn = [e for at, e in enumerate(ranked) if at < ENTRIES_DRAWN or e["baseline"] or e in best]
    with assignment.installation.read() as session:
        rows = {entry["id"]: find(session, entry["id"]) for entry in drawn}
    timeline = Timeline(test.time, test.event, protocol.horizon, protocol.method)
    binary = {id: assignment.entry(row).binary[timeline.rows] for id, row in rows.items()}
    weights = censoring_weights(timeline)
    levels = {"ap": float(weights[timeline.cases].sum() / weights.sum())} | dict.fromkeys(LOSSES)
    groups = [
        (entry, risk_groups(timeline, binary[entry["id"]] >= protocol.threshold))
        for entry in drawn
        if entry in best
    ]
    yield "figure-2", figures.results(drawn, {m: levels.get(m, 0.5) for m in metrics}, groups)

    found = {
        name: [
            dependence(p, test.features[name].to_numpy()[timeline.rows]) for p in binary.values()
        ]
        for name in challenge.dependence[:4]
    }
    lacking = "the challenge has no `volume`, and names no other feature under `dependence`"
    yield "figure-3", figures.dependence(drawn, found) if found else lacking

    validated = summary(assignment)["entries"][:ENTRIES_DRAWN]
    yield "figure-5", figures.validation(validated) if validated else "no site has sent results"


def run(assignment: Assignment) -> None:
    challenge, board = assignment.challenge, assignment.board()
    brief = read_brief(assignment.storage, challenge)
    splits = {name: assignment.patients(name) for name in splits_of(challenge)}
    sites = [
        report | {"notices": notices_of(report, brief, challenge.version)}
        for report in current_reports(assignment)
    ]
    versions = [blinding.version_view(version) for version in challenge.versions]
    sizes = {name: len(part.ids) for name, part in splits.items()}
    notes = [
        challenge.title,
        "They are numbered as in the RADCURE challenge paper (Kazmierski et al. 2023).",
        "The figures are exact, and the survival curves show single patients' events: check them "
        "before you share them.",
    ]
    with (
        zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive,
        matplotlib.rc_context(STYLE),
        warnings.catch_warnings(action="ignore", category=UserWarning),  # of missing glyphs
    ):
        archive.writestr("methods.txt", challenge_methods(versions, sizes, board, sites))
        cohort = tables.cohort_table(splits, brief)
        items: list[Item] = [("cohort", (tables.drawn(cohort), {"": cohort}))]
        for name, item in (*items, *(_of_entries(assignment, board) if board["entries"] else ())):
            if isinstance(item, str):
                notes.append(f"There is no {name}: {item}.")
                continue
            for ending in ("svg", "pdf"):
                assignment.check()
                item[0].savefig(file := io.BytesIO(), format=ending)
                archive.writestr(f"{name}.{ending}", file.getvalue())
            for part, table in item[1].items():
                archive.writestr(f"{name}{part}.csv", csv_bytes(table))
        archive.writestr("README.txt", "\n\n".join(notes) + "\n")
    assignment.deliver(buffer.getvalue())
