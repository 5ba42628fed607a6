"""A team's places in a phase."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_cohort.challenge_file import ENSEMBLE
from survarena_server.challenges.models import Phase
from survarena_server.errors import Conflict
from survarena_server.names import key_of
from survarena_server.submissions.models import Status, Submission


def of_team(session: Session, phase: Phase, team_id: int | None) -> list[Submission]:
    own = select(Submission).filter_by(phase_id=phase.id, team_id=team_id)
    return list(session.scalars(own.order_by(Submission.id)))


def places_left(phase: Phase, own: list[Submission]) -> int:
    return max(0, phase.max_submissions - sum(submission.holds_a_place for submission in own))


def same_bytes(own: list[Submission], digest: str) -> Submission | None:
    """Sending a file again changes nothing, so a team may always retry an unanswered upload."""
    standing = (row for row in own if row.holds_a_place and row.status != Status.CANCELLED)
    return next((row for row in standing if row.digest == digest), None)


def require_place(phase: Phase, own: list[Submission]) -> None:
    if not places_left(phase, own):
        mend = "; withdraw a prediction file to reuse its place" if phase.split == "test" else ""
        raise Conflict(f"your team has used its quota of {phase.max_submissions} submissions{mend}")


def require_free_name(phase: Phase, own: list[Submission], name: str) -> None:
    """Only the test leaderboard shows entries by name, so only there must names differ."""
    reserved = [ENSEMBLE, *(baseline.name for baseline in phase.challenge.baselines)]
    if key_of(name) in reserved:
        raise Conflict(f"the name {name} is kept for a built-in entry; choose another")
    standing = (row for row in own if row.status not in (Status.CANCELLED, Status.FAILED))
    if phase.split == "test" and key_of(name) in {key_of(row.name) for row in standing}:
        raise Conflict(f"your team already has an entry {name}; withdraw it or choose another name")
