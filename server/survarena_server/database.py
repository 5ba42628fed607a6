"""Transactions and migrations, alike on SQLite and PostgreSQL.

Write transactions run one at a time on both. They last milliseconds, and in return a check such
as "is there room in the quota?" still holds at the commit, with no row locks to get wrong.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, make_url, text
from sqlalchemy.orm import Session

from survarena_cohort.extras import MissingExtra
from survarena_server.errors import Conflict
from survarena_server.settings import DATABASE_FILE, Settings

# The key is any number that every process agrees on. A writer on a machine that vanished must not
# keep the lock; the limits are set here, as a pooler refuses them at connection.
_WRITER_LOCK = """SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
    set_config('lock_timeout', '90s', true), pg_advisory_xact_lock(1937076854)"""
# Without the last two, a connection to a machine that vanished hangs for up to two hours.
_LIBPQ = {"connect_timeout": "5", "keepalives_idle": "30", "tcp_user_timeout": "60000"}


def _prepare_sqlite(connection: Any, record: Any) -> None:
    connection.isolation_level = None  # `Database` issues BEGIN itself
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


class Database:
    def __init__(self, settings: Settings) -> None:
        default = URL.create("sqlite", database=str(settings.home / DATABASE_FILE))
        url = make_url(settings.database_url or default)
        self.sqlite = url.get_backend_name() == "sqlite"
        options: dict[str, Any] = {"connect_args": {"timeout": 30}}
        if not self.sqlite:
            url = url.set(drivername="postgresql+psycopg", query=_LIBPQ | dict(url.query))
            # Under a stricter default, a writer would read a snapshot from before it got the lock.
            options = {"isolation_level": "READ COMMITTED", "pool_pre_ping": True}
        try:
            self.engine = create_engine(url, hide_parameters=True, **options)
        except ImportError:
            raise MissingExtra("cluster", "PostgreSQL") from None
        if self.sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)
        # SQLite's own waiting is by sleeping, so threads of one process queue here instead.
        self._writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent snapshot."""
        with Session(self.engine) as session:
            if self.sqlite:
                session.execute(text("BEGIN"))
            else:
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self._writer, Session(self.engine, expire_on_commit=False) as session:
            session.execute(text("BEGIN IMMEDIATE" if self.sqlite else _WRITER_LOCK))
            yield session
            session.commit()

    def migrate(self) -> None:
        from alembic import command, util

        with self.write() as session:
            try:
                command.upgrade(alembic_config(session.connection()), "head")
            except util.CommandError as error:
                raise Conflict(f"the database is from a newer survarena: {error}") from None


def alembic_config(connection: Connection) -> Any:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "survarena_migrations:")
    return config
