"""Calibration, risk groups, subgroups and the rest, for one scored test entry."""

import json

from survarena_cohort.features import subgroup_labels
from survarena_scoring.analyses import analyse
from survarena_worker.context import Assignment


def run(assignment: Assignment) -> None:
    storage = assignment.storage
    with assignment.installation.read() as session:
        submission = assignment.submission(session)
        challenge = submission.phase.challenge
    cohort = assignment.patients(submission.phase.split)
    [result] = analyse(
        cohort.time,
        cohort.event,
        [assignment.entry(submission)],
        challenge.protocol,
        {name: subgroup_labels(cohort.features[name].to_numpy()) for name in challenge.subgroups},
        {name: cohort.features[name].to_numpy() for name in challenge.dependence},
    )
    digest = storage.put(json.dumps(result).encode())
    with assignment.write() as session:
        assignment.submission(session).analyses_digest = digest
