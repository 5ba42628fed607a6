"""Compute a phase's leaderboard."""

import json

from sqlalchemy import select

from survarena_cohort.predictions import against_baselines
from survarena_scoring.analyses.ensemble import ensemble
from survarena_scoring.board import score_entries
from survarena_server.challenges.models import Phase
from survarena_server.challenges.release import COHORT
from survarena_server.columns import Json
from survarena_server.leaderboards import service
from survarena_server.leaderboards.models import StoredBoard
from survarena_server.storage import digest_of
from survarena_server.submissions.models import Submission
from survarena_worker.context import Assignment
from survarena_worker.jobs.score import entry_of


def _board(assignment: Assignment, phase: Phase, rows: dict[str, Submission]) -> Json:
    storage, protocol = assignment.storage, phase.challenge.protocol
    cohort = assignment.patients(phase.split)
    entries = [entry_of(storage, row, name) for name, row in rows.items()]
    baselines = [entry for entry in entries if entry.baseline]
    for index, (entry, row) in enumerate(zip(entries, rows.values(), strict=True)):
        # Again, since a file may have come before the baselines were trained.
        late = against_baselines(entry, baselines) if row.kind == "predictions" else []
        entries[index] = entry.noting([*row.notices, *late])
    outcomes = cohort.time, cohort.event
    board: Json = dict(score_entries(*outcomes, entries, protocol, assignment.worker.device))
    for standing in board["entries"]:
        row = rows[standing["name"]]
        standing |= {"id": row.public_id, "team": row.team and row.team.name}
    return board | {"ensemble": ensemble(*outcomes, entries, protocol)}


def run(assignment: Assignment) -> None:
    with assignment.installation.read() as session:
        phase = session.get_one(Phase, assignment.job.phase_id)
        challenge, rows = phase.challenge, service.entries(session, phase)
        current = session.scalar(select(StoredBoard.inputs).filter_by(phase_id=phase.id))
    entered = {name: [row.public_id, row.predictions_digest] for name, row in rows.items()}
    inputs = digest_of(json.dumps([challenge.scoring, challenge.files[COHORT], entered]).encode())
    result = None if inputs == current else _board(assignment, phase, rows) | {"inputs": inputs}

    with assignment.write() as session:
        stored = session.scalar(select(StoredBoard).filter_by(phase_id=phase.id))
        session.add(stored := stored or StoredBoard(phase_id=phase.id))
        stored.revision, stored.inputs = phase.revision, inputs
        if result is not None:
            stored.result = result
