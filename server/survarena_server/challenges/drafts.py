"""Folders for the files that arrive before their challenge exists."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_server.accounts.models import User
from survarena_server.challenges.models import Draft, new_folder
from survarena_server.columns import now
from survarena_server.installation import Installation

KEPT = timedelta(days=7)


def touch(session: Session, user: User, slug: str) -> Draft:
    """The user's draft of that name, begun now if there is none, and kept a while longer."""
    own = select(Draft).filter_by(user_id=user.id, slug=slug).where(Draft.expires_at > now())
    draft = session.scalar(own) or Draft(user_id=user.id, slug=slug, folder=new_folder())
    draft.expires_at = now() + KEPT
    session.add(draft)
    return draft


def remove_expired(installation: Installation) -> None:
    with installation.read() as session:
        expired = session.scalars(select(Draft).where(Draft.expires_at <= now())).all()
    for draft in expired:
        installation.files(draft).remove()
        with installation.write() as session:
            if found := session.get(Draft, draft.id):
                session.delete(found)
