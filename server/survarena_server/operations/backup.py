"""A backup is an embedded installation's folder, so one copy serves both directions."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from survarena_server.challenges.models import Baseline, Challenge
from survarena_server.errors import Conflict, NotFound
from survarena_server.installation import Installation
from survarena_server.jobs import leases
from survarena_server.jobs.models import Heartbeat
from survarena_server.models import Base
from survarena_server.settings import DATABASE_FILE, Settings
from survarena_server.storage import Storage, key_of
from survarena_server.submissions.models import Submission
from survarena_server.uploads.models import ImageUpload

_TABLES = [table for table in Base.metadata.sorted_tables if table.name != Heartbeat.__tablename__]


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


def _stored_files(session: Session) -> dict[str, str]:
    """From key to checksum, for every file that a row refers to."""
    digests = [d for files in session.scalars(select(Challenge.files)) for d in files.values()]
    sent = select(Submission.digest).filter_by(kind="predictions")
    made = Submission.predictions_digest, Submission.analyses_digest, Baseline.model_digest
    for query in (sent, *map(select, made)):
        digests += filter(None, session.scalars(query))
    files = {key_of(digest): digest for digest in digests}
    for upload in session.scalars(select(ImageUpload)):
        files |= {upload.key_of(part): part.digest for part in upload.parts}
    return files


def _copy_files(files: dict[str, str], source: Storage, target: Storage) -> None:
    for key, digest in files.items():
        target.write(key, source.read(key, digest))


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
            rows, files = _copy_rows(snapshot, session), _stored_files(session)
        _copy_files(files, source.storage, Storage(Settings.embedded(folder)))
        copy.close()  # which folds the write-ahead log into the file
        Path(draft, DATABASE_FILE).rename(folder / DATABASE_FILE)
    return {"rows": rows, "files": len(files)}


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
            files = _stored_files(snapshot)
            _copy_files(files, Storage(Settings.embedded(folder)), target.storage)
            with target.database.write() as session:
                return {"rows": _copy_rows(snapshot, session), "files": len(files)}
