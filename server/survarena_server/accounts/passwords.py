"""Passwords. Hashing is slow on purpose, so it happens outside any transaction."""

import threading
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from survarena_server.access import Access
from survarena_server.accounts import service
from survarena_server.accounts.models import User
from survarena_server.errors import NotSignedIn, Refusal

SHORTEST = 12
_HASHER = PasswordHasher()
_AT_ONCE = threading.Semaphore(2)  # each hash takes 64 MiB


def hashed(password: str) -> str:
    if len(password) < SHORTEST or len(set(password)) < 5:
        raise Refusal(
            f"a password needs {SHORTEST} characters or more, at least 5 of them different"
        )
    with _AT_ONCE:
        return _HASHER.hash(password)


@cache
def _decoy() -> str:
    return _HASHER.hash(service.new_secret("")[0])


def checked(access: Access, email: str, password: str) -> User:
    """An unknown address takes as long as a wrong password, and gets the same answer."""
    email, rates = service.address_of(email), access.rates
    limits = [
        ("sign-ins to this account from your network", email, access.network),
        ("sign-ins to this account", email),
    ]
    for limit in (("attempts from your network", access.network), *limits):
        rates.count(*limit)
    with access.installation.read() as session:
        user = service.user_at(session, email)
    try:
        with _AT_ONCE:
            _HASHER.verify((user and user.password_hash) or _decoy(), password)
    except VerificationError:
        user = None
    if user is None:
        raise NotSignedIn("the e-mail address or the password is wrong")
    for limit in limits:
        rates.forget(*limit)
    return user
