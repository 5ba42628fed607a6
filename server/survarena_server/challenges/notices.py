"""What organizers tell participants: announcements, and the data-use agreement."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_server import blinding
from survarena_server.blinding import Viewer
from survarena_server.challenges.models import Acceptance, Agreement, Announcement, Challenge
from survarena_server.errors import Conflict
from survarena_server.mail import notify
from survarena_server.teams.service import participants


def announce(session: Session, challenge: Challenge, text: str) -> None:
    challenge.announcements.append(Announcement(text=text))
    readers, page = participants(session, challenge), f"/challenges/{challenge.slug}"
    notify(session, readers, f"News: {challenge.title}", text, page)
    session.flush()


def revise_agreement(challenge: Challenge, text: str) -> None:
    """Everyone must accept the new text before their next download or submission."""
    if challenge.agreement is None or challenge.agreement.text != text:
        challenge.agreements.append(Agreement(number=len(challenge.agreements) + 1, text=text))


def accept(viewer: Viewer, number: int) -> None:
    """`number` is the version that the person read, which need not be the latest any more."""
    blinding.require_team(viewer)
    challenge, user = viewer.challenge, viewer.user
    if user is None or challenge.agreement is None or challenge.agreement.number != number:
        raise Conflict("that is not the present version of the agreement; read it again")
    where = {"challenge_id": challenge.id, "user_id": user.id, "number": number}
    if viewer.session.scalar(select(Acceptance.id).filter_by(**where)) is None:
        viewer.session.add(Acceptance(**where))
        viewer.audited.append(f"accepted version {number} of the data-use agreement")
