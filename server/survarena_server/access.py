"""From a request to a `Viewer` inside a transaction, with the audit written before any answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_server import blinding
from survarena_server.accounts.models import User
from survarena_server.accounts.service import hash_of, user_with
from survarena_server.audit.models import AuditEvent
from survarena_server.blinding import Viewer
from survarena_server.challenges.models import Challenge
from survarena_server.errors import Forbidden, NotSignedIn
from survarena_server.installation import Installation
from survarena_server.rates import Rates
from survarena_server.sites.models import TOKEN_PREFIX, Site

API = "/api/v1"
COOKIE = "survarena_token"

# A challenge's slug, or a way to find the challenge.
Where = str | Callable[[Session], Challenge]


@dataclass(frozen=True)
class Access:
    """Transactions open inside a route's own thread, never across a wait for the network."""

    installation: Installation
    rates: Rates
    # The address that the request came from.
    network: str
    user: User | None = None
    site: Site | None = None

    def with_token(self, token: str) -> "Access":
        with self.installation.read() as session:
            if not token.startswith(TOKEN_PREFIX):
                return replace(self, user=user_with(session, token))
            if site := session.scalar(select(Site).filter_by(token_digest=hash_of(token))):
                return replace(self, site=site)
        raise NotSignedIn("the site's token is not valid, or has been revoked")

    @property
    def signed_in(self) -> User:
        if self.site:
            raise Forbidden("a site's token serves only `survarena site` commands")
        if self.user is None:
            raise NotSignedIn("sign in: send `Authorization: Bearer TOKEN`, or set SURVARENA_TOKEN")
        return self.user

    @property
    def who(self) -> str:
        if self.site:
            return f"site {self.site.name}"
        return self.user.email if self.user else self.network

    @contextmanager
    def read(self, where: Where) -> Iterator[Viewer]:
        with self.installation.read() as session:
            viewer = self._viewer(session, where)
            yield viewer
        if viewer.audited:
            with self.installation.write() as session:
                self._record(session, viewer)

    @contextmanager
    def write(self, where: Where) -> Iterator[Viewer]:
        with self.installation.write() as session:
            viewer = self._viewer(session, where)
            yield viewer
            self._record(session, viewer)

    def _viewer(self, session: Session, where: Where) -> Viewer:
        if callable(where):
            return blinding.viewer_of(session, where(session), self.user, self.site)
        found = select(Challenge).filter_by(slug=where if where.isprintable() else "")
        if (challenge := session.scalar(found)) is None:
            raise blinding.no_such_challenge(self.user)
        return blinding.viewer_of(session, challenge, self.user, self.site)

    def _record(self, session: Session, viewer: Viewer) -> None:
        for action in dict.fromkeys(viewer.audited):
            session.add(AuditEvent.of(viewer.challenge, self.who, action))


def _caller(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Access:
    """Only pages honour the cookie, and they refuse a form that another site sent."""
    state = request.app.state
    access = Access(state.installation, state.rates, request.client.host if request.client else "")
    try:
        if bearer:
            access = access.with_token(bearer.credentials)
        elif COOKIE in request.cookies and not request.url.path.startswith(API):
            with suppress(NotSignedIn):  # it has expired
                access = access.with_token(request.cookies[COOKIE])
    finally:
        access.rates.count("requests", access.who)
    request.state.user = access.user
    return access


Caller = Annotated[Access, Depends(_caller)]
