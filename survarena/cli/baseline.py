"""`baseline`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from survarena.cli.output import AsJson, progress_bars, show

app = typer.Typer(help="List the built-in entries, and train one on your own machine.")


@app.command("list")
def list_baselines(as_json: AsJson = False) -> None:
    """The names that a challenge file's `baselines` and `survarena baseline run` take."""
    from survarena.printing import table_text
    from survarena_cohort.baselines import BUILT_IN, Convnet, LearnerName

    found = [
        {"name": name, "uses": entry.uses, "method": entry.method, "radcure_rank": entry.rank}
        | {"default": name not in get_args(Convnet)}
        for name, entry in BUILT_IN.items()
    ]
    rows = [
        (
            e["name"],
            ", ".join(entry.uses),
            entry.method,
            entry.rank,
            "yes" if e["default"] else "no",
        )
        for e, entry in zip(found, BUILT_IN.values(), strict=True)
    ]
    learners = ["linear", *get_args(LearnerName)]
    text = table_text(["Name", "Uses", "Method", "RADCURE rank", "By default"], rows)
    text += f"\n\nOn request, on any features: {', '.join(learners)}."
    show(as_json, {"baselines": found, "learners": learners}, text)


@app.command()
def run(
    name: Annotated[str, typer.Argument(help="A baseline's name, or a MODEL.json that was saved.")],
    data: Annotated[Path, typer.Option(metavar="DIR", help="The downloaded challenge.")] = Path(
        "data"
    ),
    to: Annotated[Path, typer.Option(metavar="FILE.csv")] = Path("predictions.csv"),
    split: Annotated[
        Literal["train", "trial", "validation", "test"] | None,
        typer.Option(help="Whom to predict; by default the open phase's patients."),
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="MODEL.json", help="Keep the model.")] = None,
    seed: int | None = None,
    epochs: int | None = None,
    width: Annotated[float | None, typer.Option(help="A convnet's share of the channels.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train a baseline on a downloaded challenge, and write predictions that you can submit."""
    from survarena.baselines import run_baseline
    from survarena_cohort.tables import csv_bytes

    given = {"seed": seed, "epochs": epochs, "width": width}
    settings = {key: value for key, value in given.items() if value is not None}
    for path in filter(None, (to, save)):
        path.parent.mkdir(parents=True, exist_ok=True)
    with progress_bars() as progress:
        table = run_baseline(name, data, split=split, save=save, progress=progress, **settings)
    to.write_bytes(csv_bytes(table))
    show(
        as_json, {"file": str(to), "patients": len(table)}, f"Wrote {to}: {len(table):,} patients."
    )
