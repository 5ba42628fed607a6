"""Score one submission."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_scoring.board import measure
from survarena_scoring.ladder import climb
from survarena_scoring.timeline import Timeline
from survarena_server.columns import now
from survarena_server.jobs.models import Kind
from survarena_server.jobs.queue import queue_for, queue_ranking
from survarena_server.submissions.models import Status, Submission
from survarena_worker.context import Assignment


def _contenders(session: Session, submission: Submission) -> list[Submission]:
    """The team's leader as of its last scored rung, then every rung since, up to this one.

    Taking in rungs that other workers are still scoring gives the same Ladder in any order.
    """
    if submission.team_id is None:
        return [submission]
    own = select(Submission).filter_by(phase_id=submission.phase_id, team_id=submission.team_id)
    rungs = list(session.scalars(own.where(Submission.rung <= submission.rung).order_by("rung")))
    last = next((row for row in reversed(rungs) if row.status == Status.SCORED), None)
    since = rungs[rungs.index(last) + 1 :] if last else rungs
    leader = [row for row in rungs if last and row.rung == last.leader_rung]
    return leader + [row for row in since if row.holds_a_place]


def run(assignment: Assignment) -> None:
    with assignment.installation.read() as session:
        submission = assignment.submission(session)
        phase, protocol = submission.phase, submission.phase.challenge.protocol
        contenders = _contenders(session, submission) if phase.split == "validation" else []
    cohort = assignment.patients(phase.split)
    timeline = Timeline(cohort.time, cohort.event, protocol.horizon, protocol.method)
    entry = assignment.entry(submission)
    [metrics] = measure(timeline, [entry], protocol, assignment.worker.device)
    if contenders:
        entries = [assignment.entry(row) for row in contenders]
        leader, value = climb(cohort.time, cohort.event, entries, protocol)

    with assignment.write() as session:
        submission = assignment.submission(session)
        submission.status, submission.finished_at = Status.SCORED, now()
        submission.metrics = dict(metrics)
        if contenders:
            submission.leader_rung, submission.leader_value = contenders[leader].rung, value
        else:
            queue_for(session, submission, Kind.ANALYSE)
        queue_ranking(session, submission.phase)
