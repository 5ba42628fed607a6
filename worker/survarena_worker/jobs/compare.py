"""Compare two test entries, on the leaderboard's own replicates."""

import json

from survarena_scoring.board import replicate_values
from survarena_scoring.comparisons import compare
from survarena_scoring.disclosure import differ_in_few
from survarena_scoring.timeline import Timeline
from survarena_server.submissions.service import find
from survarena_worker.context import Assignment


def run(assignment: Assignment) -> None:
    protocol, cohort = assignment.challenge.protocol, assignment.patients("test")
    with assignment.installation.read() as session:
        pair = [
            assignment.entry(find(session, id), name) for id, name in assignment.detail["entries"]
        ]
    timeline = Timeline(cohort.time, cohort.event, protocol.horizon, protocol.method)
    values, names = replicate_values(timeline, pair, protocol), [entry.name for entry in pair]
    rows = [
        row
        for column, metric in enumerate(protocol.metrics)
        for row in compare(names, values[:, column], metric, [(0, 1)])
    ]
    assignment.deliver(json.dumps({"alike": differ_in_few(*pair), "comparisons": rows}).encode())
