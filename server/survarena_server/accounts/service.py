import re
import secrets

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from survarena_server.accounts.models import Token, User
from survarena_server.errors import Conflict, NotFound, NotSignedIn, Refusal
from survarena_server.storage import digest_of


def _address(email: str) -> str:
    address = email.strip().lower()
    if not (re.fullmatch(r"[^\s@]{1,64}@[^\s@]{1,255}", address) and address.isprintable()):
        raise Refusal(f"{email[:80]!r} is not an e-mail address")
    return address


def find_user(session: Session, email: str) -> User:
    user = session.scalar(select(User).filter_by(email=_address(email)))
    if user is None:
        raise NotFound(f"there is no user {email}")
    return user


def add_user(session: Session, email: str, may_organize: bool = False) -> User:
    if session.scalar(select(User).filter_by(email=_address(email))):
        raise Conflict(f"{email} exists already; `survarena admin new-token` replaces a token")
    user = User(email=_address(email), may_organize=may_organize)
    session.add(user)
    session.flush()
    return user


def new_token(session: Session, user: User) -> str:
    """Revoke the user's tokens and issue one. It is random enough for a fast hash to be safe."""
    token = f"sa_{secrets.token_hex(24)}"
    session.execute(delete(Token).filter_by(user_id=user.id))
    session.add(Token(user_id=user.id, digest=digest_of(token.encode())))
    return token


def user_with(session: Session, token: str) -> User:
    digest = digest_of(token.strip().encode())
    user = session.scalar(select(User).join(Token).where(Token.digest == digest))
    if user is None:
        raise NotSignedIn("the token is not valid")
    return user
