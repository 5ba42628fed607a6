from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel

from survarena_server.access import Caller
from survarena_server.accounts import passwords, service
from survarena_server.columns import Json
from survarena_server.errors import NotFound
from survarena_server.fields import Password, Short
from survarena_server.names import checked_name

router = APIRouter(tags=["accounts"])


class NewToken(BaseModel):
    name: Short = "command line"


class Login(NewToken):
    email: Short
    password: Password


@router.get("/me")
def whoami(access: Caller) -> Json:
    return {"email": access.signed_in.email, "organizer": access.signed_in.may_organize}


@router.post("/login", status_code=201)
def login(access: Caller, login: Login) -> Json:
    """Exchange an e-mail address and a password for an API token."""
    user = passwords.checked(access, login.email, login.password)
    with access.installation.write() as session:
        return {"token": service.new_token(session, user, checked_name(login.name, "a token's"))}


@router.get("/me/tokens")
def list_tokens(access: Caller) -> Json:
    with access.installation.read() as session:
        return {
            "tokens": [
                {"id": token.id, "name": token.name, "created_at": token.created_at.isoformat()}
                for token in service.api_tokens(session, access.signed_in)
            ]
        }


@router.post("/me/tokens", status_code=201)
def create_token(access: Caller, token: NewToken) -> Json:
    """The token is shown only in this answer."""
    user, name = access.signed_in, checked_name(token.name, "a token's")
    with access.installation.write() as session:
        return {"token": service.new_token(session, user, name)}


@router.post("/me/tokens/{number}/revoke")
def revoke_token(access: Caller, number: Annotated[int, Path(ge=0)]) -> Json:
    with access.installation.write() as session:
        own = {token.id: token for token in service.api_tokens(session, access.signed_in)}
        if number not in own:
            raise NotFound("you have no such token")
        session.delete(own[number])
        return {"name": own[number].name}
