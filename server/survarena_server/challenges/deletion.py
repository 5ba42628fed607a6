"""Deleting a challenge with all its rows and files. Only its audit log remains."""

from datetime import timedelta

from sqlalchemy import ColumnElement, Table, delete, select

from survarena_server import blinding
from survarena_server.access import Access
from survarena_server.challenges.models import Draft
from survarena_server.columns import Base, now
from survarena_server.errors import Refusal

# A worker or an upload may write a last file before it learns of the deletion.
SWEPT_AGAIN_AFTER = timedelta(minutes=10)


def _belonging(table: Table, challenge_id: int) -> ColumnElement[bool] | None:
    """The rows that lead to the challenge by foreign keys, so that no table can be forgotten."""
    if table.name == "challenges":
        return table.c.id == challenge_id
    keys = sorted(table.foreign_keys, key=lambda key: (key.parent.nullable, key.parent.name))
    for key in keys:
        if (rows := _belonging(parent := key.column.table, challenge_id)) is not None:
            return key.parent.in_(select(parent.c.id).where(rows))
    return None


def delete_challenge(access: Access, slug: str, confirmation: str) -> None:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, "deleted the challenge")
        if confirmation != slug:
            raise Refusal(f"to delete the challenge, confirm with its slug, {slug}")
        session, challenge = viewer.session, viewer.challenge
        for table in reversed(Base.metadata.sorted_tables):
            if (rows := _belonging(table, challenge.id)) is not None:
                session.execute(delete(table).where(rows))
        draft = Draft(folder=challenge.folder, user_id=access.signed_in.id, slug="")
        draft.expires_at = now() + SWEPT_AGAIN_AFTER
        session.add(draft)
    access.installation.files(draft).remove()
