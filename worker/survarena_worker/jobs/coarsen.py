"""The curves that anyone may see of the baselines and of one team's test entries."""

import json

from survarena_scoring.analyses.coarse import coarse_curves
from survarena_server.leaderboards.service import scored
from survarena_worker.context import Assignment


def run(assignment: Assignment) -> None:
    challenge, team = assignment.challenge, assignment.detail["team"]
    with assignment.installation.read() as session:
        # A disqualified entry counts too: its curves may have been seen.
        rows = [r for r in scored(session, challenge.test_phase) if r.team_id in (None, team)]
    rows.sort(key=lambda row: (row.team_id or 0, row.id))
    cohort, entries = assignment.patients("test"), [assignment.entry(row) for row in rows]
    curves = coarse_curves(cohort.time, cohort.event, entries, challenge.protocol)
    found = {row.public_id: each for row, each in zip(rows, curves, strict=True)}
    assignment.deliver(json.dumps(found).encode())
