"""Compute a phase's leaderboard."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import select

from survarena_cohort.predictions import against_baselines
from survarena_scoring.analyses.ensemble import average, ensemble
from survarena_scoring.board import score_entries
from survarena_scoring.disclosure import differ_in_few
from survarena_scoring.entry import Entry
from survarena_scoring.threads import in_threads
from survarena_server import blinding
from survarena_server.challenges.fair_play import inputs_hash
from survarena_server.challenges.models import Challenge, Phase
from survarena_server.columns import Json
from survarena_server.leaderboards import service
from survarena_server.leaderboards.models import StoredBoard
from survarena_server.submissions.models import Submission
from survarena_worker.context import Assignment


def _mark_alike(comparisons: Sequence[Any], entries: list[Entry]) -> None:
    """For `blinding`, which withholds a comparison that rests on a few patients."""
    named = {entry.name: entry for entry in entries}
    pairs = list({(row["entry"], row["against"]) for row in comparisons})
    found = in_threads(lambda pair: differ_in_few(named[pair[0]], named[pair[1]]), pairs)
    alike = set(compress(pairs, found))
    for row in comparisons:
        if (row["entry"], row["against"]) in alike:
            row["alike"] = True


def _computed(
    assignment: Assignment, split: str, entries: list[Entry], rows: dict[str, Submission]
) -> Json:
    protocol, cohort = assignment.challenge.protocol, assignment.patients(split)
    baselines = [entry for entry in entries if entry.baseline]
    noted = []
    for entry, row in zip(entries, rows.values(), strict=True):
        # Again, since a file may have come before the baselines were trained.
        late = against_baselines(entry, baselines) if row.kind == "predictions" else []
        noted.append(entry.noting([*row.notices, *late]))
    outcomes = cohort.time, cohort.event
    board = score_entries(*outcomes, noted, protocol, assignment.worker.device)
    averaged = ensemble(*outcomes, noted, protocol)
    if split == "test":
        _mark_alike(board["comparisons"], noted)
        if averaged:
            members = [entry for entry in noted if not entry.baseline]
            _mark_alike(averaged["comparisons"], [average(members), *baselines])
    return {**board, "ensemble": averaged}


def _about(challenge: Challenge, row: Submission) -> Json | None:
    for baseline in challenge.baselines:
        if baseline.id == row.baseline_id:
            return {"inputs": baseline.uses, "method": baseline.spec.method, "code": ""}
    return row.about


def run(assignment: Assignment) -> None:
    challenge, version = assignment.challenge, assignment.challenge.versions[-1]
    with assignment.installation.read() as session:
        phase = session.get_one(Phase, assignment.job.phase_id)
        rows, scored = service.entries(session, phase), service.scored(session, phase)
    entries = [assignment.entry(row, name) for name, row in rows.items()]
    inputs = inputs_hash(version.salt, version.protocol, entries)
    with assignment.installation.read() as session:
        same = session.scalar(select(StoredBoard.exact).filter_by(phase_id=phase.id, inputs=inputs))
    board: Json = from_json(same) if same else _computed(assignment, phase.split, entries, rows)
    for standing in board["entries"]:
        row = rows[standing["name"]]
        standing |= {"id": row.public_id, "team": row.team and row.team.name}
        standing["about"] = _about(challenge, row)
    board |= {"precision": "exact", "inputs": inputs}
    board["disqualified"] = [
        {"name": row.name, "team": row.team.name, "reason": reason}
        for row in scored
        if row.team and (reason := service.ruled_out(row))
    ]
    exact, coarse = to_json(board), to_json(blinding.coarse_board(board))
    with assignment.write() as session:
        stored = session.scalar(select(StoredBoard).filter_by(phase_id=phase.id))
        session.add(stored := stored or StoredBoard(phase_id=phase.id))
        stored.revision, stored.inputs = phase.revision, inputs
        stored.exact, stored.coarse = exact, coarse
