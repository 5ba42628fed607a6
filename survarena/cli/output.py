"""What every command shares: its options, and how it reports."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from survarena.client import Client

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Slug = Annotated[str, typer.Argument(help="The challenge's short name.")]
Reason = Annotated[str, typer.Option(help="The leaderboard will show it.")]
Undo = Annotated[bool, typer.Option("--undo", help="Reinstate it.")]
Home = Annotated[
    Path | None,
    typer.Option(help="The installation's folder; by default SURVARENA_HOME, or ./survarena-home."),
]
Report = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write report.html and CSV tables there.")
]


def client() -> "Client":
    from survarena.client import Client

    return Client()


def show(as_json: bool, data: Any, text: str | Callable[[], str]) -> None:
    if as_json:
        print(json.dumps(data, allow_nan=False, indent=2 if sys.stdout.isatty() else None))
    else:
        from survarena.printing import plain

        print(plain(text if isinstance(text, str) else text()))


def tell(message: str) -> None:
    """Progress and warnings go to standard error, so that `--json` output stays clean."""
    from survarena.printing import plain

    print(plain(message), file=sys.stderr, flush=True)


@contextmanager
def progress_bars(in_bytes: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function of the stage, the amount done and the total."""
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    errors, stages = console.Console(stderr=True), {}
    bar = progress.Progress(*columns, console=errors, speed_estimate_period=3600)

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            bar.start()
            stages[stage] = bar.add_task(stage, total=total, completed=done)
        bar.update(stages[stage], completed=done)

    try:
        yield advance
    finally:
        if stages:
            bar.stop()


def confirm(yes: bool, question: str) -> None:
    if not yes:
        typer.confirm(f"{question} (--yes skips this question)", abort=True, err=True)


def explain(error: Exception) -> str | None:
    """The message for a failure that the user can mend; None for a bug, which keeps its trace."""
    from pydantic import ValidationError
    from sqlalchemy.exc import ArgumentError, DatabaseError

    from survarena.connection import ServerError
    from survarena.printing import plain
    from survarena_cohort.extras import MissingExtra
    from survarena_cohort.faults import InputError
    from survarena_sandbox.archives import BadImage
    from survarena_sandbox.engine import EngineError
    from survarena_server.errors import Refusal

    if isinstance(error, ValidationError) and error.title == "Settings":
        lines = [
            "".join(f"SURVARENA_{str(name).upper()}: " for name in found["loc"])
            + found["msg"].removeprefix("Value error, ")
            for found in error.errors()
        ]
    elif isinstance(error, DatabaseError | ArgumentError):
        lines = [f"the database cannot be used: {getattr(error, 'orig', error)}"]
    elif isinstance(
        error, InputError | ServerError | Refusal | MissingExtra | EngineError | BadImage | OSError
    ):
        lines = str(error).splitlines()
    else:
        return None
    return plain("\n".join(f"Error: {line}" for line in lines))
