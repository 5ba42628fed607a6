from typing import Self

from sqlalchemy.orm import Mapped, mapped_column

from survarena_server.challenges.models import Challenge
from survarena_server.columns import Base, Created


class AuditEvent(Base):
    """The database refuses to change or delete one. It outlives its challenge."""

    __tablename__ = "audit_events"

    # A slug can be used again after a deletion, and a folder never.
    folder: Mapped[str] = mapped_column(index=True)
    slug: Mapped[str]
    who: Mapped[str]
    action: Mapped[str]
    at: Mapped[Created]

    @classmethod
    def of(cls, challenge: Challenge, who: str, action: str) -> Self:
        return cls(folder=challenge.folder, slug=challenge.slug, who=who, action=action)

    def shown(self) -> dict[str, str]:
        return {"at": self.at.isoformat(), "user": self.who, "action": self.action}
