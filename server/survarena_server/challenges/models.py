import secrets
from datetime import datetime, timedelta
from typing import Annotated

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from survarena_cohort import baselines
from survarena_scoring.protocol import Protocol
from survarena_server.columns import Base, ChallengeId, Created, Json, UserId, now

Folder = Annotated[str, mapped_column(unique=True)]


def new_folder() -> str:
    return f"challenges/{secrets.token_hex(12)}"


class Draft(Base):
    """Files that no challenge has taken over. The sweeper removes them at `expires_at`."""

    __tablename__ = "drafts"

    folder: Mapped[Folder]
    user_id: Mapped[UserId]
    slug: Mapped[str]
    expires_at: Mapped[datetime]
    # What was entered so far, for a challenge that is being made in the browser.
    answers: Mapped[Json | None]


class Challenge(Base):
    __tablename__ = "challenges"

    slug: Mapped[str] = mapped_column(unique=True)
    folder: Mapped[Folder]
    title: Mapped[str]
    description: Mapped[str]
    endpoint: Mapped[str]
    origin: Mapped[str]
    public: Mapped[bool]
    scoring: Mapped[Json]
    containers: Mapped[Json]
    subgroups: Mapped[list[str]]
    dependence: Mapped[list[str]]
    # From a file's name to its content hash; see `release`.
    files: Mapped[Json]
    table_digests: Mapped[list[str]]
    # The key of the pseudonyms, and the seed of a random split that names none.
    secret: Mapped[str]
    # For organizers: what went wrong in preparing the data.
    warnings: Mapped[list[str]] = mapped_column(default=list)
    # The number of its latest `Version`.
    version: Mapped[int] = mapped_column(default=1)
    created_at: Mapped[Created]
    published_at: Mapped[datetime | None]

    phases: Mapped[list["Phase"]] = relationship(back_populates="challenge", order_by="Phase.id")
    baselines: Mapped[list["Baseline"]] = relationship(
        order_by="Baseline.id",
        primaryjoin="and_(Challenge.id == Baseline.challenge_id, ~Baseline.retired)",
    )
    versions: Mapped[list["Version"]] = relationship(order_by="Version.number")
    agreements: Mapped[list["Agreement"]] = relationship(order_by="Agreement.number")
    announcements: Mapped[list["Announcement"]] = relationship(order_by="Announcement.id")

    @property
    def protocol(self) -> Protocol:
        fields: Json = self.scoring | {"metrics": tuple(self.scoring["metrics"])}
        return Protocol(**fields)

    @property
    def current_phase(self) -> "Phase | None":
        """The one that is open, or is next to open."""
        return next((phase for phase in self.phases if phase.closed_at is None), None)

    @property
    def open_phase(self) -> "Phase | None":
        phase = self.current_phase
        return None if phase and phase.opens_at and phase.opens_at > now() else phase

    @property
    def agreement(self) -> "Agreement | None":
        return self.agreements[-1] if self.agreements else None

    @property
    def test_phase(self) -> "Phase":
        return self.phases[-1]


class Phase(Base):
    __tablename__ = "phases"
    __table_args__ = (UniqueConstraint("challenge_id", "name"),)

    challenge_id: Mapped[ChallengeId]
    name: Mapped[str]
    split: Mapped[str]
    accepts: Mapped[list[str]]
    max_submissions: Mapped[int]
    opens_at: Mapped[datetime | None]
    closes_at: Mapped[datetime | None]
    grace_minutes: Mapped[float]
    closed_at: Mapped[datetime | None]
    # Rises whenever the set of scored entries changes, which outdates the leaderboard.
    revision: Mapped[int] = mapped_column(default=0)

    challenge: Mapped[Challenge] = relationship(back_populates="phases")

    @property
    def grace_ends(self) -> datetime | None:
        return self.closes_at and self.closes_at + timedelta(minutes=self.grace_minutes)


class Organizer(Base):
    __tablename__ = "organizers"
    __table_args__ = (UniqueConstraint("challenge_id", "user_id"),)

    challenge_id: Mapped[ChallengeId]
    user_id: Mapped[UserId]


class Baseline(Base):
    __tablename__ = "baselines"

    challenge_id: Mapped[ChallengeId]
    name: Mapped[str]
    settings: Mapped[Json]
    uses: Mapped[list[str]]
    model_digest: Mapped[str | None]
    # Once a correction has left it out.
    retired: Mapped[bool] = mapped_column(default=False)
    warnings: Mapped[list[str]] = mapped_column(default=list)

    @property
    def spec(self) -> baselines.Baseline:
        return baselines.Baseline(**self.settings)


class Version(Base):
    """The protocol and the data as they were at the opening, or after a correction."""

    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("challenge_id", "number"),)

    challenge_id: Mapped[ChallengeId]
    number: Mapped[int]
    reason: Mapped[str]
    protocol: Mapped[Json]
    # Secret, or a team could test guesses of the outcomes against their hash.
    salt: Mapped[str]
    outcomes_hash: Mapped[str]
    files: Mapped[Json]
    created_at: Mapped[Created]


class Agreement(Base):
    """One version of the data-use agreement."""

    __tablename__ = "agreements"
    __table_args__ = (UniqueConstraint("challenge_id", "number"),)

    challenge_id: Mapped[ChallengeId]
    number: Mapped[int]
    text: Mapped[str]


class Acceptance(Base):
    __tablename__ = "acceptances"
    __table_args__ = (UniqueConstraint("challenge_id", "user_id", "number"),)

    challenge_id: Mapped[ChallengeId]
    user_id: Mapped[UserId]
    number: Mapped[int]
    at: Mapped[Created]


class Announcement(Base):
    __tablename__ = "announcements"

    challenge_id: Mapped[ChallengeId]
    text: Mapped[str]
    at: Mapped[Created]
