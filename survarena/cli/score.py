"""`score`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from survarena.cli.output import AsJson, Report, show, tell

app = typer.Typer()


def _many(help: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, metavar="NAME", help=f"{help} May be repeated.")  # type: ignore[no-any-return]


@app.command()
def score(
    outcomes: Annotated[Path, typer.Argument(help="A table of id, time (months) and event.")],
    predictions: Annotated[list[Path], typer.Argument(help="Each is named after its file.")],
    horizon: Annotated[float, typer.Option(help="In months.")] = 24,
    baseline: Annotated[list[str] | None, _many("An entry to compare the others with.")] = None,
    metric: Annotated[
        list[str] | None, _many("By default all seven.", "--metric", "--metrics")
    ] = None,
    primary_metric: Annotated[str | None, typer.Option(help="Ranks by it; else by auroc.")] = None,
    replicates: Annotated[int, typer.Option(help="Of the bootstrap.")] = 10_000,
    permutations: Annotated[int, typer.Option(help="For the test against chance.")] = 10_000,
    seed: int = 0,
    method: Annotated[
        Literal["standard", "radcure"], typer.Option(help="radcure is that paper's procedure.")
    ] = "standard",
    analyses: Annotated[
        bool, typer.Option("--analyses", help="Add calibration and the rest; --report does too.")
    ] = False,
    threshold: Annotated[float, typer.Option(help="High risk starts here.")] = 0.5,
    subgroup: Annotated[list[str] | None, _many("A column to give results by.")] = None,
    dependence: Annotated[list[str] | None, _many("A column to correlate with.")] = None,
    features: Annotated[
        Path | None, typer.Option(help="The table with those columns; else OUTCOMES.")
    ] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Score prediction files against outcomes, with no server."""
    from survarena import offline
    from survarena.printing import board_text
    from survarena_cohort.faults import InputError

    named: dict[str, Path] = {}
    for path in predictions:
        if named.setdefault(path.stem, path) != path:
            raise InputError(f"{named[path.stem]} and {path} would share a name; rename one")
    board = offline.score(
        outcomes,
        named,
        horizon,
        metrics=",".join(metric).split(",") if metric else None,
        baselines=[name if name in named else Path(name).stem for name in baseline or ()],
        replicates=replicates,
        permutations=permutations,
        seed=seed,
        method=method,
        primary_metric=primary_metric,
        threshold=threshold,
        analyses=analyses or report is not None,
        subgroups=subgroup or (),
        dependence=dependence or (),
        features=features,
        device=device,
    )
    if report is not None:
        tell(f"Wrote {board.write_report(report)}")
    result = board.to_dict()
    show(as_json, result, lambda: board_text(result))
