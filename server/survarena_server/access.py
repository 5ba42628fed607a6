"""From a request to a `Viewer` inside a transaction, with the audit written before any answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_server import blinding
from survarena_server.accounts.models import User
from survarena_server.accounts.service import user_with
from survarena_server.audit.models import AuditEvent
from survarena_server.blinding import Viewer
from survarena_server.challenges.models import Challenge
from survarena_server.errors import NotSignedIn
from survarena_server.installation import Installation

# A challenge's slug, or a way to find the challenge.
Where = str | Callable[[Session], Challenge]


@dataclass(frozen=True)
class Access:
    """Transactions open inside a route's own thread, never across a wait for the network."""

    installation: Installation
    user: User | None

    @classmethod
    def by_token(cls, installation: Installation, token: str | None) -> "Access":
        if token is None:
            return cls(installation, None)
        with installation.read() as session:
            return cls(installation, user_with(session, token))

    @property
    def signed_in(self) -> User:
        if self.user is None:
            raise NotSignedIn("sign in: send `Authorization: Bearer TOKEN`, or set SURVARENA_TOKEN")
        return self.user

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
            return blinding.viewer_of(session, where(session), self.user)
        found = select(Challenge).filter_by(slug=where if where.isprintable() else "")
        if (challenge := session.scalar(found)) is None:
            raise blinding.no_such_challenge(self.user)
        return blinding.viewer_of(session, challenge, self.user)

    def _record(self, session: Session, viewer: Viewer) -> None:
        for action in dict.fromkeys(viewer.audited):
            event = AuditEvent(user_id=self.signed_in.id, action=action)
            event.challenge_id = viewer.challenge.id
            session.add(event)


def _by_header(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Access:
    return Access.by_token(request.app.state.installation, bearer.credentials if bearer else None)


Caller = Annotated[Access, Depends(_by_header)]
