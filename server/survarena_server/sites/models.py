from typing import Annotated

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from survarena_server.columns import Base, ChallengeId, Created, Json
from survarena_server.submissions.models import Submission

TOKEN_PREFIX = "ss_"

SiteId = Annotated[int, mapped_column(ForeignKey("sites.id"), index=True)]


class Site(Base):
    __tablename__ = "sites"
    __table_args__ = (UniqueConstraint("challenge_id", "key"),)

    challenge_id: Mapped[ChallengeId]
    name: Mapped[str]
    key: Mapped[str]
    # None once revoked. It is also the key that signs what travels as files.
    token_digest: Mapped[str | None] = mapped_column(unique=True)
    # For a cohort that the organizers hold: its `cohort` and `imaging` files, and `about`.
    hosted: Mapped[Json | None]
    created_at: Mapped[Created]

    requests: Mapped[list["SiteRequest"]] = relationship(order_by="SiteRequest.id")
    reports: Mapped[list["SiteReport"]] = relationship(order_by="SiteReport.id")


class SiteRequest(Base):
    __tablename__ = "site_requests"
    __table_args__ = (UniqueConstraint("site_id", "submission_id"),)

    site_id: Mapped[SiteId]
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"))
    name: Mapped[str]

    submission: Mapped[Submission] = relationship(lazy="joined")


class SiteReport(Base):
    """A site's latest one stands, and the earlier ones remain as the record."""

    __tablename__ = "site_reports"
    __table_args__ = (UniqueConstraint("site_id", "digest"),)

    site_id: Mapped[SiteId]
    digest: Mapped[str]
    content: Mapped[Json]
    released: Mapped[bool] = mapped_column(default=False)
    received_at: Mapped[Created]
