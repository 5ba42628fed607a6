"""What can happen to a submission after it was accepted."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from survarena_server import blinding
from survarena_server.blinding import Viewer
from survarena_server.challenges.models import Phase
from survarena_server.columns import Json, now
from survarena_server.errors import Conflict, NotFound
from survarena_server.jobs import workers
from survarena_server.jobs.models import Job, Kind, State
from survarena_server.jobs.queue import cancel_jobs, queue_for, queue_ranking
from survarena_server.submissions import quota
from survarena_server.submissions.intake import attach_predictions
from survarena_server.submissions.models import Status, Submission
from survarena_server.teams.service import tell_of_ruling


def find(session: Session, public_id: str) -> Submission:
    found = select(Submission).filter_by(public_id=public_id if public_id.isalnum() else "")
    if (submission := session.scalar(found)) is None:
        raise NotFound("there is no such submission")
    return submission


def views(viewer: Viewer, submissions: list[Submission], logs: bool = False) -> list[Json]:
    """With `waiting`, which says so when no running worker can take the submission's job."""
    queued = [submission.id for submission in submissions if submission.status == Status.QUEUED]
    waiting = {}
    if queued:
        served = workers.served(viewer.session)
        jobs = select(Job).where(Job.state == State.QUEUED, Job.submission_id.in_(queued))
        waiting = {
            j.submission_id: workers.unserved(j, served) for j in viewer.session.scalars(jobs)
        }
    return [
        blinding.submission_view(viewer, submission, logs) | {"waiting": waiting.get(submission.id)}
        for submission in submissions
    ]


def visible(viewer: Viewer, last: int | None = None, skip: int = 0) -> list[Submission]:
    """Oldest first. `last` and `skip` count from the newest."""
    found = select(Submission).join(Phase).where(Phase.challenge_id == viewer.challenge.id)
    if not viewer.organizes:
        found = found.where(Submission.team_id == blinding.require_team(viewer).id)
    newest = viewer.session.scalars(found.order_by(-Submission.id).offset(skip).limit(last))
    return list(newest)[::-1]


def _require_unpublished(viewer: Viewer) -> None:
    if viewer.challenge.published_at is not None:
        raise Conflict("the results are published, and can no longer change")


def _give_up_baseline(session: Session, baseline_id: int) -> None:
    """One that cannot be trained leaves every phase, so that it need not block publication."""
    entered = update(Submission).filter_by(baseline_id=baseline_id)
    session.execute(entered.values(status=Status.CANCELLED))
    training = update(Job).filter_by(baseline_id=baseline_id)
    session.execute(training.values(state=State.CANCELLED, lease=None))


def cancel(viewer: Viewer, submission: Submission, withdraw: bool) -> None:
    """Stop a submission that is not scored yet; or, with `withdraw`, take back a test entry."""
    blinding.require_own(viewer, submission)
    if submission.status == Status.CANCELLED:
        return
    _require_unpublished(viewer)
    session, phase, scored = viewer.session, submission.phase, submission.status == Status.SCORED
    if viewer.organizes:
        # Organizers see test scores, so they must not be able to pick among scored entries.
        if scored:
            raise Conflict("only its team can withdraw a scored entry")
        viewer.audited.append(f"cancelled submission {submission.public_id}")
    elif phase.closed_at or (phase.closes_at and now() > phase.closes_at):
        raise Conflict(f"phase {phase.name} has closed, and its entries stand")
    if submission.disqualified:
        raise Conflict("a disqualified entry stays on the record")
    if scored and phase.split == "validation":
        raise Conflict("a validation submission has had its feedback, and cannot be taken back")
    if scored and not withdraw:
        raise Conflict("it is scored already; withdraw it instead")
    if phase.split == "validation" and submission.rung is not None:
        # A later submission may already have been measured against this one.
        rungs = (row.rung or 0 for row in quota.of_team(session, phase, submission.team_id))
        submission.charged |= submission.status != Status.FAILED and max(rungs) > submission.rung
    submission.status = Status.CANCELLED
    cancel_jobs(session, submission)
    if submission.baseline_id and submission.predictions_digest is None:
        _give_up_baseline(session, submission.baseline_id)
    if scored:
        queue_ranking(session, phase)


def rerun(viewer: Viewer, submission: Submission) -> None:
    """Start a failed submission again, or a scored test container, from its trial on."""
    blinding.require_own(viewer, submission)
    blinding.require_organizer(viewer, f"ran submission {submission.public_id} again")
    _require_unpublished(viewer)
    session, phase, container = viewer.session, submission.phase, submission.kind == "container"
    again = container and phase.split == "test" and submission.status == Status.SCORED
    if not (again or submission.status == Status.FAILED):
        raise Conflict("only a failed submission, or a scored test container, can be run again")
    if submission.upload is None if container else submission.predictions_digest is None:
        mend = "its team must send it again" if container else "use `survarena challenge retry`"
        raise Conflict(f"there is no stored image or prediction to start from; {mend}")
    if submission.team_id is not None:
        others = [
            s for s in quota.of_team(session, phase, submission.team_id) if s is not submission
        ]
        quota.require_place(phase, others)
        quota.require_free_name(phase, others, submission.name)
    cancel_jobs(session, submission)
    submission.status, submission.cause = Status.QUEUED, None
    submission.metrics = submission.analyses_digest = None
    if container:
        submission.rung = submission.predictions_digest = submission.hidden_run = None
        queue_for(session, submission, Kind.RUN)
    else:
        attach_predictions(session, submission, submission.predictions_digest or "")
    if again:
        queue_ranking(session, phase)


def describe(viewer: Viewer, submission: Submission, about: Json) -> None:
    blinding.require_own(viewer, submission)
    if submission.team_id is None:
        raise Conflict("a baseline is described by the challenge file")
    if viewer.organizes:
        viewer.audited.append(f"described submission {submission.public_id}")
    submission.about = about | {"inputs": list(dict.fromkeys(about["inputs"]))}
    queue_ranking(viewer.session, submission.phase)


def rule(viewer: Viewer, submission: Submission, reason: str, out: bool) -> None:
    blinding.require_own(viewer, submission)
    ruling = f"{'disqualified' if out else 'reinstated'} entry {submission.name}: {reason}"
    blinding.require_organizer(viewer, ruling)
    if submission.team is None or submission.phase.split != "test":
        raise Conflict("only a team's test entry can be disqualified by itself")
    submission.disqualified = reason if out else None
    tell_of_ruling(viewer.session, viewer.challenge, submission.team, f"The organizers {ruling}")
    queue_ranking(viewer.session, submission.phase)
