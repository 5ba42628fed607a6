"""What organizers are told of a challenge's jobs."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session, joinedload

from survarena_server.challenges.models import Challenge
from survarena_server.columns import Json, now
from survarena_server.jobs import workers
from survarena_server.jobs.models import DECISIVE, UNFINISHED, Job, Kind, State
from survarena_server.jobs.queue import queues_to_wake
from survarena_server.submissions.models import NO_EXTRA, PLATFORM, Status, Submission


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
    elif job.kind == Kind.EXTRACT and (share := job.detail):
        subject = f"patients {share['start'] + 1:,} to {share['stop']:,} of {share['of']:,}"
    elif job.kind == Kind.RANK:
        subject = next(phase.name for phase in challenge.phases if phase.id == job.phase_id)
    else:
        subject = (job.detail or {}).get("subject", challenge.slug)
    return {
        "kind": job.kind,
        "subject": subject,
        "decisive": job.kind in DECISIVE,
        "phase": next((p.name for p in challenge.phases if p.id == job.phase_id), None),
        "state": job.state,
        "queue": job.queue,
        "attempts": job.attempts,
        "progress": job.progress if job.state == State.RUNNING else None,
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
    lacking = select(Submission.baseline_id).filter_by(cause=NO_EXTRA)
    if challenge.published_at is None:  # the extra may have been installed since
        trainings = select(Job).filter_by(challenge_id=challenge.id, state=State.DONE)
        again = session.scalars(trainings.where(Job.baseline_id.in_(lacking)).order_by(Job.id))
        failed += {job.baseline_id: job for job in again}.values()
    for job in failed:
        job.state, job.attempts, job.ready_at = State.QUEUED, 0, now()
        queues_to_wake(session).add(job.queue)
        if job.kind == Kind.TRAIN:
            entered = update(Submission).filter_by(baseline_id=job.baseline_id)
            entered = entered.where(Submission.cause.in_([PLATFORM, NO_EXTRA]))
            session.execute(entered.values(status=Status.QUEUED, cause=None, notices=[]))
    return len(failed)
