"""`score` and `verify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from survarena.cli.output import AsJson, Report, client, show, tell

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


@app.command()
def verify(
    export: Annotated[Path, typer.Argument(help="From `survarena challenge export`.")],
    online: Annotated[
        bool, typer.Option("--online", help="Compare its hashes with those on the server too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Compute an exported leaderboard again, and check the protocol's and the outcomes' hashes."""
    from survarena import verifying
    from survarena_cohort.faults import InputError

    found = verifying.verify(export)
    labels = {"protocol_hash": "Protocol", "outcomes_hash": "Outcomes", "inputs": "Entries"}
    if online:
        server, slug = client(), found["challenge"]
        challenge = server.challenge(slug)
        board = server.leaderboard(slug, challenge["phases"][-1]["name"]).to_dict()
        published = challenge["versions"][-1] | {"inputs": board.get("inputs")}
        wrong = (label.lower() for key, label in labels.items() if published[key] != found[key])
        found["problems"] += [f"the server publishes another hash of the {what}" for what in wrong]
    lines = [f"{label:9}{found[key]}" for key, label in labels.items()]
    if not found["problems"]:
        lines.append(
            "Verified {entries} entries of {challenge}, version {version}.".format(**found)
        )
        lines += [] if online else ["These hashes must be the ones on the challenge's page."]
    found["problems"] = found["problems"][:20]
    show(as_json, found, "\n".join(lines))
    if found["problems"]:
        raise InputError(*found["problems"])
