"""Compute a phase's leaderboard."""

from pydantic_core import from_json, to_json
from sqlalchemy import select

from survarena_cohort.predictions import against_baselines
from survarena_scoring.analyses.ensemble import ensemble
from survarena_scoring.board import score_entries
from survarena_scoring.entry import Entry
from survarena_server import blinding
from survarena_server.challenges.fair_play import inputs_hash
from survarena_server.challenges.models import Challenge, Phase
from survarena_server.columns import Json
from survarena_server.leaderboards import service
from survarena_server.leaderboards.models import StoredBoard
from survarena_server.submissions.models import Submission
from survarena_worker.context import Assignment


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
    return {**board, "ensemble": ensemble(*outcomes, noted, protocol)}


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
        earlier = session.scalar(select(StoredBoard.exact).filter_by(phase_id=phase.id))
    entries = [assignment.entry(row, name) for name, row in rows.items()]
    inputs = inputs_hash(version.salt, version.protocol, entries)
    board: Json = from_json(earlier) if earlier else {}
    if board.get("inputs") != inputs:
        board = _computed(assignment, phase.split, entries, rows)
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
