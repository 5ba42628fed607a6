"""Putting jobs in line, in the transaction that gives rise to them."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from survarena_server.challenges.models import Baseline, Challenge, Phase
from survarena_server.jobs.models import UNFINISHED, Job, Kind, Queue, State
from survarena_server.jobs.workers import served
from survarena_server.submissions.models import Submission

STUDIES_IN_A_JOB = 128


def queues_to_wake(session: Session) -> set[str]:
    queues: set[str] = session.info.setdefault("wake", set())
    return queues


def _add(session: Session, job: Job) -> None:
    """A team's next job goes one turn after its last, so a team with many cannot hog the queue."""
    waiting = select(func.min(Job.turn)).where(Job.state.in_(UNFINISHED), Job.queue == job.queue)
    current = max(session.scalar(waiting) or 0, 0)
    own = waiting.with_only_columns(func.max(Job.turn) + 1).where(Job.team_id == job.team_id)
    job.turn = max(current, session.scalar(own) or 0)
    session.add(job)
    queues_to_wake(session).add(job.queue)


def container_queue(challenge: Challenge) -> Queue:
    return Queue.GPU_CONTAINERS if challenge.containers["gpu"] else Queue.CONTAINERS


def queue_for(session: Session, submission: Submission, kind: Kind) -> None:
    session.flush()
    phase = submission.phase
    containers = container_queue(phase.challenge)
    queue = {Kind.RUN: containers, Kind.SCORE: Queue.SCORING, Kind.ANALYSE: Queue.MODELS}[kind]
    job = Job(kind=kind, queue=queue, challenge_id=phase.challenge_id, phase_id=phase.id)
    job.submission_id, job.team_id = submission.id, submission.team_id
    _add(session, job)


def queue_training(session: Session, baseline: Baseline) -> None:
    on_gpu = baseline.spec.is_network and Queue.GPU in served(session)
    job = Job(kind=Kind.TRAIN, queue=Queue.GPU if on_gpu else Queue.MODELS, baseline_id=baseline.id)
    job.challenge_id = baseline.challenge_id
    _add(session, job)


def queue_job(
    session: Session, challenge_id: int, kind: Kind, queue: Queue, **detail: object
) -> Job:
    _add(session, job := Job(kind=kind, queue=queue, challenge_id=challenge_id, detail=detail))
    return job


def queue_preparation(session: Session, challenge: Challenge, studies: int) -> None:
    """Baselines that read images wait for `TABULATE`, so that no study is measured twice."""
    for baseline in challenge.baselines:
        if not baseline.spec.from_images:
            queue_training(session, baseline)
    for start in range(0, studies, STUDIES_IN_A_JOB):
        share = {"start": start, "stop": min(start + STUDIES_IN_A_JOB, studies), "of": studies}
        queue_job(session, challenge.id, Kind.EXTRACT, Queue.MODELS, **share)


def queue_ranking(session: Session, phase: Phase) -> None:
    """Outdate the phase's leaderboard. One waiting job serves any number of changes."""
    phase.revision += 1
    waiting = select(Job.id).filter_by(state=State.QUEUED, kind=Kind.RANK, phase_id=phase.id)
    if session.scalar(waiting) is None:
        job = Job(kind=Kind.RANK, queue=Queue.SCORING, challenge_id=phase.challenge_id)
        job.phase_id = phase.id
        _add(session, job)


def cancel_jobs(session: Session, submission: Submission) -> None:
    """A worker on one of them finds its lease gone, stops, and writes nothing."""
    own = update(Job).where(Job.submission_id == submission.id, Job.state != State.DONE)
    session.execute(own.values(state=State.CANCELLED, lease=None))


def put_first(session: Session, submission: Submission) -> None:
    """Somebody is waiting for its analyses."""
    waiting = update(Job).filter_by(submission_id=submission.id, kind=Kind.ANALYSE)
    session.execute(waiting.where(Job.state == State.QUEUED, Job.turn >= 0).values(turn=-1))
