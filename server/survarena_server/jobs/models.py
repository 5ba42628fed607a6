from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from survarena_server.columns import Base, ChallengeId, Created, Json
from survarena_server.submissions.models import Submission


class Kind(StrEnum):
    EXTRACT = "extract"  # the radiomics of some patients
    TABULATE = "tabulate"  # and then of all
    TRAIN = "train"  # a baseline
    RUN = "run"  # a container
    SCORE = "score"
    ANALYSE = "analyse"
    RANK = "rank"  # a phase's leaderboard


class Queue(StrEnum):
    """Container jobs wait apart, for the workers of `models` or `gpu` that proved their limits."""

    SCORING = "scoring"
    MODELS = "models"
    GPU = "gpu"
    CONTAINERS = "models.containers"
    GPU_CONTAINERS = "gpu.containers"


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (State.QUEUED, State.RUNNING)


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "state", "queue", "turn"),)

    kind: Mapped[str]
    queue: Mapped[str]
    challenge_id: Mapped[ChallengeId]
    phase_id: Mapped[int | None] = mapped_column(ForeignKey("phases.id"))
    submission_id: Mapped[int | None] = mapped_column(ForeignKey("submissions.id"), index=True)
    baseline_id: Mapped[int | None] = mapped_column(ForeignKey("baselines.id"))
    team_id: Mapped[int | None] = mapped_column(ForeignKey("teams.id"))
    # Whatever else its kind needs to know.
    detail: Mapped[Json | None]
    turn: Mapped[int]
    state: Mapped[str] = mapped_column(default=State.QUEUED)
    attempts: Mapped[int] = mapped_column(default=0)
    ready_at: Mapped[Created]
    lease: Mapped[str | None]
    leased_until: Mapped[datetime | None]
    worker: Mapped[str | None]
    progress: Mapped[str | None]
    error: Mapped[str | None]

    submission: Mapped[Submission | None] = relationship()


class Heartbeat(Base):
    __tablename__ = "heartbeats"

    worker: Mapped[str] = mapped_column(unique=True)
    queues: Mapped[list[str]]
    # Why it serves fewer queues than it was asked to.
    problem: Mapped[str | None]
    alive_until: Mapped[datetime]
