import secrets

from sqlalchemy import BigInteger, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from survarena_server.columns import Base, Created, PhaseId

PART_BYTES = 8 * 2**20
MAX_IMAGE_BYTES = 20 * 2**30


class ImageUpload(Base):
    """An image archive, kept as the parts in which it came."""

    __tablename__ = "image_uploads"

    public_id: Mapped[str] = mapped_column(unique=True, default=lambda: secrets.token_hex(12))
    phase_id: Mapped[PhaseId]
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), index=True)
    size: Mapped[int] = mapped_column(BigInteger)
    digest: Mapped[str]
    started_at: Mapped[Created]

    parts: Mapped[list["ImagePart"]] = relationship(
        order_by="ImagePart.number", cascade="all, delete-orphan"
    )

    @property
    def part_count(self) -> int:
        return -(-self.size // PART_BYTES)

    @property
    def folder(self) -> str:
        return f"containers/{self.public_id}"

    def key_of(self, part: "ImagePart") -> str:
        return f"{self.folder}/{part.number}-{part.digest}"


class ImagePart(Base):
    __tablename__ = "image_parts"
    __table_args__ = (UniqueConstraint("upload_id", "number"),)

    upload_id: Mapped[int] = mapped_column(ForeignKey("image_uploads.id"))
    number: Mapped[int]
    digest: Mapped[str]
