"""Taking a job, keeping it, and losing it."""

import secrets
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session, aliased

from survarena_server.columns import now
from survarena_server.jobs.models import Job, Kind, State
from survarena_server.jobs.queue import queues_to_wake
from survarena_server.submissions.models import PENDING, PLATFORM, Status, Submission

MOST_ATTEMPTS = 5
# This many teams' submissions within this time make a rush.
RUSH, RUSH_WITHIN = 12, timedelta(seconds=8)


class LeaseLost(Exception):
    """The job was cancelled or given to another worker, so this one must write nothing."""


def _waiting_on(session: Session, job: Job) -> list[Submission]:
    """The submissions whose status follows this job."""
    if job.kind == Kind.TRAIN:
        found = list(session.scalars(select(Submission).filter_by(baseline_id=job.baseline_id)))
    else:
        found = [job.submission] if job.submission and job.kind != Kind.ANALYSE else []
    return [submission for submission in found if submission.status in PENDING]


def ready(queues: Collection[str]) -> Select[Job]:
    """In the order of service. Leaderboards go last and one at a time, leaving room to score.

    In a rush they wait, and so do analyses: each would be outdated at once or read by nobody, and
    would take the processor from uploads and pages.
    """
    other = aliased(Job)
    ranking = select(other.id).filter_by(state=State.RUNNING, kind=Kind.RANK).exists()
    lately = select(func.count(other.team_id)).filter_by(kind=Kind.SCORE)
    calm = lately.where(other.ready_at > now() - RUSH_WITHIN).scalar_subquery() < RUSH
    can_wait = Job.kind.in_([Kind.RANK, Kind.ANALYSE])
    return (
        select(Job)
        .where(Job.state == State.QUEUED, Job.queue.in_(queues), Job.ready_at <= now())
        .where(or_(Job.kind != Kind.RANK, ~ranking), or_(~can_wait, calm))
        .order_by(can_wait, Job.turn, Job.id)
    )


def claim(session: Session, queues: Collection[str], worker: str, seconds: float) -> Job | None:
    job = session.scalar(ready(queues).limit(1))
    if job is not None:
        job.state, job.worker, job.lease = State.RUNNING, worker, secrets.token_hex(16)
        job.attempts += 1
        job.leased_until = now() + timedelta(seconds=seconds)
        for submission in _waiting_on(session, job):
            submission.status = Status.RUNNING
    return job


def held(session: Session, claimed: Job) -> Job:
    """The job's row, as long as the lease that came with `claimed` still stands."""
    mine = select(Job).filter_by(id=claimed.id, lease=claimed.lease, state=State.RUNNING)
    job = session.scalar(mine.where(Job.leased_until > now()))
    if job is None:
        raise LeaseLost
    return job


def renew(session: Session, claimed: Job, seconds: float, progress: str | None = None) -> None:
    job = held(session, claimed)
    job.leased_until, job.progress = now() + timedelta(seconds=seconds), progress


def release(session: Session, job: Job, error: str, delay: float = 0) -> None:
    """Queue the job again after a fault of the platform, or give up after `MOST_ATTEMPTS`."""
    again = job.attempts < MOST_ATTEMPTS
    job.state, job.lease, job.error = State.QUEUED if again else State.FAILED, None, error
    job.ready_at = now() + timedelta(seconds=delay)
    queues_to_wake(session).add(job.queue)
    for submission in _waiting_on(session, job):
        submission.status = Status.QUEUED if again else Status.FAILED
        if not again:
            submission.cause, submission.charged = PLATFORM, False


def release_expired(session: Session) -> None:
    expired = select(Job).where(Job.state == State.RUNNING, Job.leased_until <= now())
    for job in session.scalars(expired).all():
        release(session, job, "its worker stopped answering")


def release_from(session: Session, prefix: str, blameless: bool) -> None:
    """Free the jobs of workers known to be gone, without waiting for their leases to run out."""
    theirs = select(Job).where(
        Job.state == State.RUNNING, Job.worker.startswith(prefix, autoescape=True)
    )
    for job in session.scalars(theirs).all():
        job.attempts -= blameless
        release(session, job, "its worker was stopped")
