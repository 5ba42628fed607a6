from fastapi import APIRouter

from survarena_server.access import Caller
from survarena_server.columns import Json

router = APIRouter(tags=["accounts"])


@router.get("/me")
def whoami(access: Caller) -> Json:
    return {"email": access.signed_in.email, "organizer": access.signed_in.may_organize}
