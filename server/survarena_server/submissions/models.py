import secrets
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from survarena_server.challenges.models import Phase
from survarena_server.columns import Base, Created, Json, PhaseId
from survarena_server.teams.models import Team
from survarena_server.uploads.models import ImageUpload


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SCORED = "scored"
    FAILED = "failed"
    CANCELLED = "cancelled"


PENDING = (Status.QUEUED, Status.RUNNING)
# The `cause` of a failure that is not the team's doing.
PLATFORM = "platform"
# The `cause` of a baseline for which the worker lacks a library.
NO_EXTRA = "missing extra"


class Submission(Base):
    """A team's prediction file or container, or a baseline's predictions, in one phase."""

    __tablename__ = "submissions"

    public_id: Mapped[str] = mapped_column(unique=True, default=lambda: secrets.token_hex(8))
    phase_id: Mapped[PhaseId]
    team_id: Mapped[int | None] = mapped_column(ForeignKey("teams.id"), index=True)
    baseline_id: Mapped[int | None] = mapped_column(ForeignKey("baselines.id"))
    name: Mapped[str]
    kind: Mapped[str] = mapped_column(default="predictions")
    status: Mapped[str] = mapped_column(default=Status.QUEUED)
    received_at: Mapped[Created]
    # Of the bytes that the team sent.
    digest: Mapped[str | None]
    upload_id: Mapped[int | None] = mapped_column(ForeignKey("image_uploads.id"))
    # Drawn from the file, or from a container's trial: never from outcomes or a hidden run.
    notices: Mapped[list[str]] = mapped_column(default=list)

    # Set as a container is handed hidden patients. From then on it keeps its place in the quota.
    charged: Mapped[bool] = mapped_column(default=False)
    cause: Mapped[str | None]
    trial: Mapped[Json | None] = mapped_column(deferred=True)
    hidden_run: Mapped[Json | None] = mapped_column(deferred=True)

    predictions_digest: Mapped[str | None]
    # The challenge's version when the predictions came, which says whom they are for.
    version: Mapped[int] = mapped_column(default=1)
    # The team's own account of it: `inputs`, `method` and `code`.
    about: Mapped[Json | None]
    disqualified: Mapped[str | None]
    metrics: Mapped[Json | None]
    analyses_digest: Mapped[str | None]
    finished_at: Mapped[datetime | None]

    # The Ladder: the order in which a team's predictions came, and who held its score after this.
    rung: Mapped[int | None]
    leader_rung: Mapped[int | None]
    leader_value: Mapped[float | None]

    phase: Mapped[Phase] = relationship()
    team: Mapped[Team | None] = relationship(lazy="joined")
    upload: Mapped[ImageUpload | None] = relationship()

    @property
    def holds_a_place(self) -> bool:
        return self.charged or self.status in (*PENDING, Status.SCORED)
