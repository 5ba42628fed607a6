from sqlalchemy.orm import Mapped, mapped_column

from survarena_server.columns import Base, Created, UserId


class User(Base):
    __tablename__ = "users"

    email: Mapped[str] = mapped_column(unique=True)
    may_organize: Mapped[bool]
    created_at: Mapped[Created]


class Token(Base):
    __tablename__ = "tokens"

    user_id: Mapped[UserId]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[Created]
