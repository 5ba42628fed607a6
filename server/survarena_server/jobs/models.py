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
    VALIDATE = "validate"  # on an external cohort that the organizers hold
    # These are made when somebody asks for them; see `products`.
    SUMMARIZE = "summarize"  # the sites' reports
    COARSEN = "coarsen"  # a team's curves
    COMPARE = "compare"  # two entries
    TYPESET = "typeset"  # the paper's tables and figures
    EXPORT = "export"


# The kinds that can still change a leaderboard.
DECISIVE = (Kind.EXTRACT, Kind.TABULATE, Kind.TRAIN, Kind.RUN, Kind.SCORE, Kind.RANK)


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
    __table_args__ = (Index(None, "state", "queue", "turn"), Index(None, "kind", "ready_at"))

    kind: Mapped[str]
    queue: Mapped[str]
    challenge_id: Mapped[ChallengeId]
    phase_id: Mapped[int | None] = mapped_column(ForeignKey("phases.id"))
    submission_id: Mapped[int | None] = mapped_column(ForeignKey("submissions.id"), index=True)
    baseline_id: Mapped[int | None] = mapped_column(ForeignKey("baselines.id"))
    team_id: Mapped[int | None] = mapped_column(ForeignKey("teams.id"))
    # Whatever else its kind needs to know.
    detail: Mapped[Json | None]
    # What it makes, so that the same is not queued twice.
    product: Mapped[str | None] = mapped_column(index=True)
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
