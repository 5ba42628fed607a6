from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from survarena_server.columns import Base, Json


class StoredBoard(Base):
    """A phase's exact leaderboard, as a worker last computed it."""

    __tablename__ = "boards"

    phase_id: Mapped[int] = mapped_column(ForeignKey("phases.id"), unique=True)
    revision: Mapped[int]
    # The hash of the protocol, the cohort and every entry's predictions.
    inputs: Mapped[str]
    result: Mapped[Json] = mapped_column(deferred=True)
