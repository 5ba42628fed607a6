"""`admin`: commands that work on the installation directly, with no token."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from survarena.cli.output import AsJson, Home, show

if TYPE_CHECKING:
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
        token = service.new_token(session, user)
    text = f"Added {user.email}. This token is shown only now:\n{token}"
    show(as_json, {"email": user.email, "organizer": organizer, "token": token}, text)


@app.command()
def new_token(email: str, home: Home = None, as_json: AsJson = False) -> None:
    """Revoke a user's token, and print a new one on the last line."""
    from survarena_server.accounts import service

    with _opened(home, must_exist=True) as installation, installation.write() as session:
        token = service.new_token(session, service.find_user(session, email))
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
