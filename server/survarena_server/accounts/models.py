from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from survarena_server.columns import Base, Created, UserId


class User(Base):
    __tablename__ = "users"

    email: Mapped[str] = mapped_column(unique=True)
    # Whether the address is known to be theirs: by mail, a provider or the administrator.
    verified: Mapped[bool]
    password_hash: Mapped[str | None]
    # The OIDC issuer and subject.
    identity: Mapped[str | None] = mapped_column(unique=True)
    may_organize: Mapped[bool]
    created_at: Mapped[Created]


class Token(Base):
    """An API token, which has a name; or a browser's sign-in, which expires."""

    __tablename__ = "tokens"

    user_id: Mapped[UserId]
    digest: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str | None]
    expires_at: Mapped[datetime | None]
    created_at: Mapped[Created]


class Ticket(Base):
    """A link that works once: an invitation to a team or to organize, or else to set a password."""

    __tablename__ = "tickets"

    digest: Mapped[str] = mapped_column(unique=True)
    email: Mapped[str]
    # False for a link that was shown to whoever asked for it.
    proves_address: Mapped[bool]
    challenge_id: Mapped[int | None] = mapped_column(ForeignKey("challenges.id"))
    team_id: Mapped[int | None] = mapped_column(ForeignKey("teams.id"))
    by_organizer: Mapped[bool] = mapped_column(default=False)
    expires_at: Mapped[datetime]
