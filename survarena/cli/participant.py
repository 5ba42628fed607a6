"""`login`, `agreement`, `download`, `submit` and `leaderboard`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from survarena.cli.output import (
    AsJson,
    Report,
    Slug,
    Yes,
    client,
    confirm,
    progress_bars,
    show,
    tell,
)
from survarena.cli.submission import submission_text

if TYPE_CHECKING:
    from survarena.client import Client

app = typer.Typer()


@app.command()
def login(
    url: str,
    email: Annotated[str | None, typer.Option(help="Sign in with its password.")] = None,
    as_json: AsJson = False,
) -> None:
    """Store a server's address and a token: one that you paste, or a new one for --email."""
    import socket

    from survarena import credentials
    from survarena.client import Client

    if email:
        password = typer.prompt("Password", hide_input=True, err=True)
        body = {"email": email, "password": password, "name": socket.gethostname()[:80]}
        token = Client(url, "").ask("POST", "login", json=body)["token"]
    else:
        token = os.environ.get("SURVARENA_TOKEN") or typer.prompt(
            "Token", hide_input=True, err=True
        )
    server = Client(url, token)
    user = server.whoami()
    path = credentials.store(server.url, token.strip())
    show(as_json, user, f"Signed in as {user['email']}. The token is kept in {path}.")


@app.command()
def agreement(slug: Slug, yes: Yes = False, as_json: AsJson = False) -> None:
    """Read a challenge's data-use agreement, and accept it."""
    server = client()
    found = server.challenge(slug)["agreement"]
    if found and not found["accepted"]:
        tell(found["text"])
        confirm(yes, f"Do you accept version {found['version']} of this agreement?")
        found = server.accept_agreement(slug, found["version"])["agreement"]
    text = f"You have accepted version {found['version']}." if found else "There is no agreement."
    show(as_json, {"agreement": found}, text)


@app.command()
def download(
    slug: Slug,
    to: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    hidden: Annotated[
        bool, typer.Option("--hidden", help="For organizers: hidden outcomes and source ids too.")
    ] = False,
    images: Annotated[bool, typer.Option(help="CTs and masks too, where there are any.")] = True,
    as_json: AsJson = False,
) -> None:
    """Fetch the data to train on and to predict from. Run it again to resume or to update."""
    with progress_bars() as progress:
        paths = [str(path) for path in client().download(slug, to, hidden, images, progress)]
    show(as_json, {"files": paths}, "\n".join(paths))


@app.command()
def submit(
    slug: Slug,
    file: Annotated[Path, typer.Argument(help="A prediction file or an image archive.")],
    name: Annotated[str | None, typer.Option(help="The entry's name; else the file's.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Until it is scored or has failed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check it, for free.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send predictions or a container. Run it again to resume an upload that was cut."""
    server, told = client(), set[str]()
    name = name or file.name.removesuffix(".gz").rsplit(".", 1)[0]
    with progress_bars(in_bytes=True) as progress:
        receipt = server.submit(slug, file, name, dry_run=dry_run, progress=progress)
    if dry_run:
        lines = [f"{file} is a valid file. Submissions left: {receipt['places_left']}."]
        return show(
            as_json, receipt, "\n".join(lines + [f"Notice: {n}" for n in receipt["notices"]])
        )

    def report(found: dict[str, Any]) -> None:
        if found["waiting"] and found["waiting"] not in told:
            told.add(found["waiting"])
            tell(f"Waiting: {found['waiting']}.")

    if wait:
        receipt |= server.wait(receipt["id"], tell=report)
    show(as_json, receipt, submission_text(receipt))
    if receipt["status"] in ("failed", "cancelled"):
        raise typer.Exit(1)
    return None


def _await_analyses(server: "Client", slug: str) -> None:
    """As long as a worker is there to compute them."""
    from survarena.connection import pauses

    pause, most = pauses(None, ""), 0
    with progress_bars() as progress:
        while left := sum(
            job["kind"] == "analyse" and job["state"] != "failed" and not job["waiting"]
            for job in server.jobs(slug)["jobs"]
        ):
            most = max(most, left)
            progress("Analyses", most - left, most)
            pause()


@app.command()
def leaderboard(
    slug: Slug,
    phase: Annotated[
        str | None, typer.Option(help="By default the latest that you may see.")
    ] = None,
    analyses: Annotated[
        bool, typer.Option("--analyses", help="For organizers: calibration and the rest.")
    ] = False,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """A challenge's results, as far as you may see them."""
    from survarena.printing import board_text

    server = client()
    analyses |= report is not None and server.challenge(slug)["role"] == "organizer"
    if analyses:
        _await_analyses(server, slug)
    board = server.leaderboard(slug, phase, analyses)
    result = board.to_dict()
    if result["updating"]:
        tell("The leaderboard is still being brought up to date.")
    if report is not None:
        tell(f"Wrote {board.write_report(report)}")
    show(
        as_json,
        result,
        lambda: f"{result['title']}, phase {result['phase']}\n\n{board_text(result)}",
    )
