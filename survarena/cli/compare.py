"""`compare-models`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from survarena.cli.challenge import File
from survarena.cli.output import AsJson, progress_bars, show, tell

app = typer.Typer()


@app.command()
def compare_models(
    file: File,
    learner: Annotated[
        list[str] | None, typer.Option(help="By default all 13. May be repeated.")
    ] = None,
    budget: Annotated[
        Literal["quick", "paper"], typer.Option(help="paper is 10x5 outer and 30x2 inner folds.")
    ] = "quick",
    reference: Annotated[
        str, typer.Option(help="Is tested against, and compares the inputs.")
    ] = "cox",
    kinetics: Literal["stein", "fraction", "claret"] = "stein",
    out: Annotated[Path, typer.Option(help="For the report, and for resuming.")] = Path(
        "model-comparison"
    ),
    jobs: Annotated[int | None, typer.Option(min=1, help="By default one for each core.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Compare learners and feature sets by nested cross-validation on the training split."""
    from survarena import comparing

    with progress_bars(in_bytes=False) as advance:
        found = comparing.compare_models(
            file,
            ",".join(learner).split(",") if learner else None,
            budget=budget,
            reference=reference,
            kinetics=kinetics,
            seed=seed,
            jobs=jobs or -1,
            out=out,
            progress=lambda done, total: advance("Fits", done, total),
        )
    tell(f"Wrote {out / 'report.html'}")
    show(as_json, found, lambda: comparing.comparison_text(found))
