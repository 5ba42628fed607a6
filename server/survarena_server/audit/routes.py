from fastapi import APIRouter
from sqlalchemy import select

from survarena_server import blinding
from survarena_server.access import Caller
from survarena_server.audit.models import AuditEvent
from survarena_server.columns import Json

router = APIRouter(tags=["challenges"])


@router.get("/challenges/{slug}/audit")
def audit(access: Caller, slug: str) -> Json:
    """What organizers have changed, and each time that they saw something hidden from teams."""
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        events = select(AuditEvent).filter_by(challenge_id=viewer.challenge.id)
        return {
            "events": [
                {"at": event.at.isoformat(), "user": event.user.email, "action": event.action}
                for event in viewer.session.scalars(events.order_by(AuditEvent.id))
            ]
        }
