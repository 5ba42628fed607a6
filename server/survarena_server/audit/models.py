from sqlalchemy.orm import Mapped, relationship

from survarena_server.accounts.models import User
from survarena_server.columns import Base, ChallengeId, Created, UserId


class AuditEvent(Base):
    __tablename__ = "audit_events"

    challenge_id: Mapped[ChallengeId]
    user_id: Mapped[UserId]
    action: Mapped[str]
    at: Mapped[Created]

    user: Mapped[User] = relationship(lazy="joined")
