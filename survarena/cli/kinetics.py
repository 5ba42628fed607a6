"""`kinetics`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from survarena.cli.output import AsJson, Report, show, tell

app = typer.Typer(help="Models of tumour growth and shrinkage.")


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(help="A table of id, time and sld, a row for each scan.")],
    model: Annotated[
        Literal["stein", "fraction", "claret", "all"], typer.Option(help="all chooses by BICc.")
    ] = "stein",
    covariate: Annotated[str | None, typer.Option(help="A column such as the arm.")] = None,
    time_unit: Literal["days", "weeks", "months", "years"] = "months",
    size_unit: Literal["mm", "cm"] = "mm",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Fit a nonlinear mixed-effects model by SAEM. --report draws the diagnostic plots."""
    from survarena.kinetics import fit_kinetics

    found = fit_kinetics(
        file, model, covariate=covariate, time_unit=time_unit, size_unit=size_unit, seed=seed
    )
    if report is not None:
        tell(f"Wrote {found.write_report(report)}")
    show(as_json, found.to_dict(), lambda: repr(found))
    if problem := found.summary["problem"]:
        tell(f"Error: the fit did not converge, and must not be used: {problem}")
        raise typer.Exit(1)
