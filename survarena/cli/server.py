"""`serve`, `worker` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer

from survarena.cli.output import Home

app = typer.Typer()
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]


@app.command()
def demo(
    home: Annotated[Path, typer.Option(help="The demo's folder.")] = Path("survarena-demo"),
    port: Port = 8000,
) -> None:
    """Start a server with example challenges, one of them open to you."""
    from survarena.demo import run_demo

    run_demo(home, port)


@app.command()
def serve(
    home: Home = None,
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to bind.")] = "127.0.0.1",
    workers: Annotated[bool, typer.Option(help="Start workers too.")] = True,
) -> None:
    """Migrate the database, then run the server and its workers."""
    from survarena import hosting
    from survarena_server.settings import Settings

    settings = Settings.at(home)
    hosting.serve(settings, host, port, workers, lambda _, url: print(f"survarena is at {url}"))


@app.command()
def worker(
    queues: Annotated[
        list[str] | None,
        typer.Option(help="Of scoring, models and gpu; by default scoring,models."),
    ] = None,
    home: Home = None,
) -> None:
    """Run workers for a server that runs elsewhere."""
    from survarena import hosting
    from survarena_server.settings import Settings

    names = ",".join(queues or ["scoring,models"]).replace(",", " ").split()
    hosting.work(Settings.at(home), names or ["scoring", "models"])
