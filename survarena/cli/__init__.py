"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from survarena.cli import (
    admin,
    baseline,
    challenge,
    compare,
    imaging,
    kinetics,
    model,
    participant,
    score,
    server,
    site,
    submission,
    team,
)
from survarena_worker.garbage import collect_seldom

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (server, score, participant, compare, imaging):
    app.add_typer(commands.app)
for name, group in {
    "challenge": challenge,
    "team": team,
    "submission": submission,
    "model": model,
    "site": site,
    "baseline": baseline,
    "kinetics": kinetics,
    "admin": admin,
}.items():
    app.add_typer(group.app, name=name, no_args_is_help=True)


def _show_version(asked: bool) -> None:
    if asked:
        import survarena

        print(survarena.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print it.")
    ] = False,
) -> None:
    """Prognostic-modelling challenges, scored with intervals and corrected comparisons.

    Remote commands read SURVARENA_URL and SURVARENA_TOKEN, or what `survarena login` stored.
    """


def main() -> None:
    collect_seldom()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except Exception as error:
        from survarena.cli.output import explain

        message = explain(error)
        if message is None:
            raise
        print(message, file=sys.stderr)
        sys.exit(1)
