from fastapi import APIRouter

from survarena_server.access import Caller
from survarena_server.columns import Json
from survarena_server.leaderboards import service

router = APIRouter(tags=["leaderboards"])


@router.get("/challenges/{slug}/leaderboard")
def leaderboard(
    access: Caller, slug: str, phase: str | None = None, analyses: bool = False
) -> Json:
    """Exact for organizers, who may add `analyses`.

    Others get the Ladder of a validation phase, and three decimals of a published test phase.
    """
    with access.read(slug) as viewer:
        storage = access.installation.files(viewer.challenge)
        return service.leaderboard(viewer, phase, storage if analyses else None)
