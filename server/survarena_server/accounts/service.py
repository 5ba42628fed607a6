"""Users and their tokens."""

import re
import secrets
from datetime import timedelta

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from survarena_server.accounts.models import Token, User
from survarena_server.columns import now
from survarena_server.errors import Conflict, NotFound, NotSignedIn, Refusal
from survarena_server.storage import digest_of

SIGN_IN_LASTS = timedelta(days=14)
MOST_TOKENS = 100


def address_of(email: str) -> str:
    address, word = email.strip().lower(), r"[^\s@<>(),;:\\\"\[\]]"
    if not (re.fullmatch(rf"{word}{{1,64}}@{word}{{1,255}}", address) and address.isprintable()):
        raise Refusal(f"{email[:80]!r} is not an e-mail address")
    return address


def user_at(session: Session, email: str) -> User | None:
    return session.scalar(select(User).filter_by(email=address_of(email)))


def find_user(session: Session, email: str) -> User:
    if (user := user_at(session, email)) is None:
        raise NotFound(f"there is no user {email}")
    return user


def add_user(
    session: Session, email: str, may_organize: bool = False, verified: bool = True
) -> User:
    if user_at(session, email):
        raise Conflict(f"{email} has an account already")
    user = User(email=address_of(email), may_organize=may_organize, verified=verified)
    session.add(user)
    session.flush()
    return user


def new_secret(prefix: str) -> tuple[str, str]:
    """A secret and its hash. It is random enough for a fast hash to be safe."""
    secret = f"{prefix}_{secrets.token_hex(24)}"
    return secret, hash_of(secret)


def hash_of(secret: str) -> str:
    return digest_of(secret.strip().encode(errors="replace"))


def api_tokens(session: Session, user: User) -> list[Token]:
    own = select(Token).filter_by(user_id=user.id, expires_at=None)
    return list(session.scalars(own.order_by(Token.id)))


def new_token(session: Session, user: User, name: str = "first token") -> str:
    if len(api_tokens(session, user)) >= MOST_TOKENS:
        raise Conflict(f"you have {MOST_TOKENS} tokens, the limit; revoke one")
    token, digest = new_secret("sa")
    session.add(Token(user_id=user.id, digest=digest, name=name))
    return token


def new_sign_in(session: Session, user: User) -> str:
    session.execute(delete(Token).where(Token.expires_at < now()))
    token, digest = new_secret("sb")
    session.add(Token(user_id=user.id, digest=digest, expires_at=now() + SIGN_IN_LASTS))
    return token


def revoke_all(session: Session, user: User) -> None:
    session.execute(delete(Token).filter_by(user_id=user.id))


def confirm_owner(session: Session, user: User) -> None:
    """Whoever signed up with the address, and never confirmed it, loses every way in."""
    if not user.verified:
        revoke_all(session, user)
        user.verified, user.password_hash, user.identity = True, None, None


def user_with(session: Session, token: str) -> User:
    live = or_(Token.expires_at.is_(None), Token.expires_at > now())
    user = session.scalar(select(User).join(Token).where(Token.digest == hash_of(token), live))
    if user is None:
        raise NotSignedIn("the token is not valid")
    return user
