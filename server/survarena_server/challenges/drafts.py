"""Folders for the files that arrive before their challenge exists."""

import logging
from datetime import timedelta

from sqlalchemy import Delete, Update, delete, select, update
from sqlalchemy.orm import Session

from survarena_server.accounts.models import User
from survarena_server.challenges.models import Draft, new_folder
from survarena_server.columns import now
from survarena_server.installation import Installation

KEPT, TRIED_AGAIN_AFTER = timedelta(days=7), timedelta(minutes=10)

log = logging.getLogger(__name__)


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
        try:
            installation.files(draft).remove()
        except OSError as error:
            log.error("could not remove %s, and will try again: %s", draft.folder, error)
            change: Update | Delete = update(Draft).values(
                slug="", expires_at=now() + TRIED_AGAIN_AFTER
            )
        else:
            change = delete(Draft)
        with installation.write() as session:
            session.execute(change.filter_by(id=draft.id))
