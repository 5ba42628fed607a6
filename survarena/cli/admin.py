"""`admin`: commands that work on the installation directly, with no token."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from survarena.cli.output import AsJson, Home, show

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from survarena_server.installation import Installation

app = typer.Typer(help="Users and backups, on the server's own machine.")


@contextmanager
def _opened(home: Path | None, must_exist: bool = False) -> Iterator["Installation"]:
    from survarena_server.errors import NotFound
    from survarena_server.installation import Installation
    from survarena_server.settings import DATABASE_FILE, Settings

    settings = Settings.at(home)
    if must_exist and not (settings.database_url or (settings.home / DATABASE_FILE).exists()):
        raise NotFound(f"there is no installation in {settings.home}; name it with --home")
    with closing(Installation(settings)) as installation:
        installation.database.migrate()
        yield installation


@app.command()
def add_user(
    email: str,
    organizer: Annotated[bool, typer.Option("--organizer", help="May create challenges.")] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Add a user, and print their API token on the last line."""
    from survarena_server.accounts import service

    with _opened(home) as installation, installation.write() as session:
        user = service.add_user(session, email, organizer)
        token, link = service.new_token(session, user), _password_link(installation, session, email)
    text = f"Added {user.email}. To set a password, open {link}\nAPI token, shown once:\n{token}"
    show(as_json, {"email": user.email, "organizer": organizer, "token": token, "link": link}, text)


def _password_link(installation: "Installation", session: "Session", email: str) -> str:
    from survarena_server.accounts import tickets

    path = tickets.issue(session, email, tickets.BY_HAND, proves_address=True)
    return (installation.settings.public_url or "http://127.0.0.1:8000").rstrip("/") + path


@app.command()
def reset_link(email: str, home: Home = None, as_json: AsJson = False) -> None:
    """Print a link with which a user sets a new password. It also confirms their address."""
    from survarena_server.accounts import service

    with _opened(home, must_exist=True) as installation, installation.write() as session:
        link = _password_link(installation, session, service.find_user(session, email).email)
    show(as_json, {"link": link}, link)


@app.command()
def set_organizer(
    email: str,
    undo: Annotated[bool, typer.Option("--undo", help="Take the right away.")] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Let a user create challenges."""
    from survarena_server.teams.service import known_user

    with _opened(home, must_exist=True) as installation, installation.write() as session:
        known_user(session, email).may_organize = not undo
    text = f"{email} may {'no longer' if undo else 'now'} create challenges."
    show(as_json, {"email": email, "organizer": not undo}, text)


@app.command()
def audit(slug: str, home: Home = None, as_json: AsJson = False) -> None:
    """The audit log of every challenge that has had this slug, deleted ones too."""
    from sqlalchemy import select

    from survarena.printing import audit_text
    from survarena_server.audit.models import AuditEvent

    with _opened(home, must_exist=True) as installation, installation.read() as session:
        found = session.scalars(select(AuditEvent).filter_by(slug=slug).order_by(AuditEvent.id))
        events = [event.shown() for event in found]
    show(as_json, {"events": events}, audit_text(events))


@app.command()
def new_token(email: str, home: Home = None, as_json: AsJson = False) -> None:
    """Revoke a user's tokens and sign-ins, and print a new token on the last line."""
    from survarena_server.accounts import service

    with _opened(home, must_exist=True) as installation, installation.write() as session:
        service.revoke_all(session, user := service.find_user(session, email))
        token = service.new_token(session, user)
    show(as_json, {"email": email, "token": token}, f"The old token no longer works.\n{token}")


@app.command()
def backup(folder: Path, home: Home = None, as_json: AsJson = False) -> None:
    """Copy the database and every file into a new folder. The server may keep running."""
    from survarena_server.operations.backup import back_up

    with _opened(home, must_exist=True) as installation:
        counts = back_up(installation, folder)
    text = "Copied {rows:,} rows and {files:,} files. They hold patient data: guard the folder."
    show(as_json, counts, text.format(**counts))


@app.command()
def restore(folder: Path, home: Home = None, as_json: AsJson = False) -> None:
    """Fill an empty installation, embedded or cluster, from a backup."""
    from survarena_server.operations import backup

    with _opened(home) as installation:
        counts = backup.restore(folder, installation)
    show(as_json, counts, "Restored {rows:,} rows and {files:,} files.".format(**counts))
