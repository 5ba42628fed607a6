from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import select

from survarena_server import blinding
from survarena_server.access import Caller
from survarena_server.audit.models import AuditEvent
from survarena_server.columns import Json

router = APIRouter(tags=["challenges"])


@router.get("/challenges/{slug}/audit")
def audit(
    access: Caller,
    slug: str,
    last: Annotated[int | None, Query(ge=1, le=10**6)] = None,
    skip: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Json:
    """What was changed, and each look at something hidden. `last` and `skip` count from the end."""
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        events = select(AuditEvent).filter_by(folder=viewer.challenge.folder)
        newest = viewer.session.scalars(events.order_by(-AuditEvent.id).offset(skip).limit(last))
        return {"events": [event.shown() for event in newest][::-1]}
