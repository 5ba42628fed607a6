"""A backup is an embedded installation's folder, so one copy serves both directions."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from survarena_server.challenges.models import Challenge, Draft
from survarena_server.errors import Conflict, NotFound
from survarena_server.installation import Installation
from survarena_server.jobs import leases
from survarena_server.jobs.models import Heartbeat
from survarena_server.models import Base
from survarena_server.settings import DATABASE_FILE, Settings
from survarena_server.storage import Storage, key_of
from survarena_server.submissions.models import Submission

_PASSING = Heartbeat.__tablename__, Draft.__tablename__
_TABLES = [table for table in Base.metadata.sorted_tables if table.name not in _PASSING]


def _refuse_occupied(session: Session) -> None:
    if any(session.scalar(select(table.c.id).limit(1)) for table in _TABLES):
        raise Conflict("the installation to restore into is not empty")


def _copy_rows(source: Session, target: Session) -> int:
    _refuse_occupied(target)
    total = 0
    for table in _TABLES:
        rows = source.execute(select(table).order_by(table.c.id)).mappings()
        for batch in rows.partitions(500):
            target.execute(table.insert(), [dict(row) for row in batch])
            total += len(batch)
        if target.get_bind().dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, "id")
            target.execute(select(func.setval(sequence, func.max(table.c.id))))
    leases.release_from(target, "", blameless=True)
    return total


def _needed_files(session: Session) -> dict[str, set[str]]:
    """For each challenge's folder, the files without which its results could not be rebuilt."""
    needed = {c.folder: set(c.files.values()) for c in session.scalars(select(Challenge))}
    made = select(Challenge.folder, Submission.predictions_digest).join(Submission.phase)
    for folder, digest in session.execute(made.join(Challenge)):
        needed[folder] |= {digest} - {None}
    return {folder: set(map(key_of, digests)) for folder, digests in needed.items()}


def _copy_files(needed: dict[str, set[str]], source: Storage, target: Storage) -> int:
    """A file that is named after its checksum is checked. The others are caches."""
    count = 0
    for folder, keys in needed.items():
        old, new = source.within(folder), target.within(folder)
        for key in keys | set(old.keys()):
            cache = key.startswith(("derived/", "checkpoints/"))
            content = old.find(key) if cache else old.read(key, key[-64:])
            new.write(key, content or b"")
            count += 1
    return count


def _scratch(folder: str) -> Installation:
    installation = Installation(Settings.embedded(Path(folder)))
    installation.database.migrate()
    return installation


def back_up(source: Installation, folder: Path) -> dict[str, int]:
    """Safe while the server runs. The database comes last, so a backup that has one is whole."""
    if folder.exists() and any(folder.iterdir()):
        raise Conflict(f"{folder} is not empty; give a new folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as draft, closing(_scratch(draft)) as copy:
        with source.read() as snapshot, copy.database.write() as session:
            rows, needed = _copy_rows(snapshot, session), _needed_files(session)
        files = _copy_files(needed, source.storage, Storage(str(folder.resolve() / "files")))
        copy.close()  # which folds the write-ahead log into the file
        Path(draft, DATABASE_FILE).rename(folder / DATABASE_FILE)
    return {"rows": rows, "files": files}


def restore(folder: Path, target: Installation) -> dict[str, int]:
    """From a backup, or from a stopped embedded installation. Neither is changed."""
    if not (folder / DATABASE_FILE).is_file():
        raise NotFound(f"{folder} has no {DATABASE_FILE}: it is no backup, or an unfinished one")
    target.database.migrate()
    with target.read() as session:
        _refuse_occupied(session)
    with tempfile.TemporaryDirectory() as draft:
        address = f"{(folder / DATABASE_FILE).resolve().as_uri()}?mode=ro"
        with (
            closing(sqlite3.connect(address, uri=True)) as original,
            closing(sqlite3.connect(Path(draft, DATABASE_FILE))) as duplicate,
        ):
            original.backup(duplicate)
        with closing(_scratch(draft)) as copy, copy.read() as snapshot:
            source = Storage(str(folder.resolve() / "files"))
            files = _copy_files(_needed_files(snapshot), source, target.storage)
            with target.database.write() as session:
                return {"rows": _copy_rows(snapshot, session), "files": files}
