"""`model`: making and trying a container."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from survarena.cli.output import AsJson, show, tell
from survarena.cli.submission import run_text

app = typer.Typer(help="Start a containerized model, and try it as the worker will.")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("model"),
    language: Annotated[Literal["python", "r"], typer.Option(case_sensitive=False)] = "python",
    as_json: AsJson = False,
) -> None:
    """Write a working starter model with its Dockerfile."""
    from survarena.containers import write_starter

    files = [str(path) for path in write_starter(folder, language)]
    steps = (
        f"\nNext:\n  survarena download SLUG --to {folder / 'data'}\n"
        f"  survarena model test {folder} --save model.tar.gz\n"
        "  survarena submit SLUG model.tar.gz --name NAME --wait"
    )
    show(as_json, {"files": files}, "\n".join([*files, steps]))


@app.command("test")
def try_out(
    model: Annotated[
        str, typer.Argument(help="A folder with a Dockerfile, an image archive or an image's name.")
    ] = "model",
    data: Annotated[
        Path | None, typer.Option(help="The downloaded challenge; by default MODEL/data or ./data.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Write the archive to submit here.")] = None,
    build_arg: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, for the build.")] = None,
    engine: Annotated[
        Literal["auto", "docker", "podman"], typer.Option(envvar="SURVARENA_ENGINE")
    ] = "auto",
    as_json: AsJson = False,
) -> None:
    """Run a model on the trial patients, under the challenge's limits, as the worker will."""
    from survarena.containers import try_model

    report = try_model(model, data, save, build_arg or [], engine, tell)
    verdict = f"Failed ({report['cause']})" if report["cause"] else "Passed"
    notices = [f"Notice: {notice}" for notice in report["notices"]]
    show(as_json, report, "\n".join([run_text(verdict, report), *notices]))
    if report["cause"]:
        raise typer.Exit(1)
