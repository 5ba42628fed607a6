from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from survarena_server.accounts.models import User
from survarena_server.columns import Base, ChallengeId, Created, UserId


class Team(Base):
    __tablename__ = "teams"
    __table_args__ = (UniqueConstraint("challenge_id", "key"),)

    challenge_id: Mapped[ChallengeId]
    name: Mapped[str]
    # The name without its letter case.
    key: Mapped[str]
    approved: Mapped[bool] = mapped_column(default=False)
    # The reason, which everyone who sees the results sees too.
    disqualified: Mapped[str | None]
    created_at: Mapped[Created]

    members: Mapped[list["Member"]] = relationship(back_populates="team", order_by="Member.id")


class Member(Base):
    __tablename__ = "members"
    __table_args__ = (UniqueConstraint("challenge_id", "user_id"),)

    challenge_id: Mapped[ChallengeId]
    user_id: Mapped[UserId]
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), index=True)
    # By the team, and by an organizer, since membership opens patient data.
    accepted: Mapped[bool]
    approved: Mapped[bool]

    team: Mapped[Team] = relationship(back_populates="members")
    user: Mapped[User] = relationship(lazy="joined")
