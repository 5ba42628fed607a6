"""What organizers are told of a challenge's jobs."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session, joinedload

from survarena_server.challenges.models import Challenge
from survarena_server.columns import Json, now
from survarena_server.jobs import workers
from survarena_server.jobs.models import UNFINISHED, Job, Kind, State
from survarena_server.jobs.queue import queues_to_wake
from survarena_server.submissions.models import PLATFORM, Status, Submission


def outstanding(session: Session, challenge: Challenge) -> list[Job]:
    """Jobs that are yet to finish, or that the platform gave up on."""
    found = select(Job).where(Job.state.in_([*UNFINISHED, State.FAILED]))
    found = found.filter_by(challenge_id=challenge.id).options(joinedload(Job.submission))
    return list(session.scalars(found.order_by(Job.id)))


def describe(job: Job, challenge: Challenge, served: set[str]) -> Json:
    if job.submission:
        subject = f"{job.submission.name} ({job.submission.public_id})"
    elif job.kind == Kind.TRAIN:
        subject = next(base.name for base in challenge.baselines if base.id == job.baseline_id)
    else:
        subject = next(phase.name for phase in challenge.phases if phase.id == job.phase_id)
    return {
        "kind": job.kind,
        "subject": subject,
        "phase": next((p.name for p in challenge.phases if p.id == job.phase_id), None),
        "state": job.state,
        "queue": job.queue,
        "attempts": job.attempts,
        "error": job.error,
        "waiting": workers.unserved(job, served),
    }


def retry_failed(session: Session, challenge: Challenge) -> int:
    """A submission's own run or scoring is left to `submissions.rerun`, which minds the quota."""
    failed = [
        job
        for job in outstanding(session, challenge)
        if job.state == State.FAILED and job.kind not in (Kind.RUN, Kind.SCORE)
    ]
    for job in failed:
        job.state, job.attempts, job.ready_at = State.QUEUED, 0, now()
        queues_to_wake(session).add(job.queue)
        if job.kind == Kind.TRAIN:
            entered = update(Submission).filter_by(baseline_id=job.baseline_id, cause=PLATFORM)
            session.execute(entered.values(status=Status.QUEUED, cause=None))
    return len(failed)
