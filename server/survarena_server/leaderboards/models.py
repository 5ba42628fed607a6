from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from survarena_server.columns import Base


class StoredBoard(Base):
    """A phase's leaderboard, as a worker last computed it."""

    __tablename__ = "boards"

    phase_id: Mapped[int] = mapped_column(ForeignKey("phases.id"), unique=True)
    revision: Mapped[int]
    # The hash of the protocol, the cohort and every entry's predictions.
    inputs: Mapped[str]
    # As JSON that is ready to send: 1,000 entries make megabytes of it.
    exact: Mapped[bytes] = mapped_column(deferred=True)
    coarse: Mapped[bytes] = mapped_column(deferred=True)
