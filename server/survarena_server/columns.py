"""The base class and column types of every table."""

from datetime import UTC, datetime
from typing import Annotated, Any

from sqlalchemy import JSON, DateTime, Dialect, ForeignKey, MetaData, Text, TypeDecorator, event
from sqlalchemy.orm import DeclarativeBase, Mapped, Mapper, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """Stored as plain UTC, which SQLite and PostgreSQL compare alike."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


Json = dict[str, Any]
Created = Annotated[datetime, mapped_column(default=now)]
ChallengeId = Annotated[int, mapped_column(ForeignKey("challenges.id"), index=True)]
PhaseId = Annotated[int, mapped_column(ForeignKey("phases.id"), index=True)]
UserId = Annotated[int, mapped_column(ForeignKey("users.id"), index=True)]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {
        str: Text,
        datetime: Moment,
        Json: JSON(none_as_null=True),
        list[str]: JSON,
    }

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


@event.listens_for(Base, "after_mapper_constructed", propagate=True)
def _never_reuse_ids(mapper: Mapper[Base], model: type[Base]) -> None:
    """SQLite would give a deleted row's id to the next, and so to whoever still held the old."""
    Base.metadata.tables[model.__tablename__].dialect_kwargs["sqlite_autoincrement"] = True
