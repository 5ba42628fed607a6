"""`radiomics`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from survarena.cli.output import AsJson, progress_bars, show, tell

app = typer.Typer()


@app.command()
def radiomics(
    image: Annotated[
        Path, typer.Argument(help="NRRD, NIfTI or a DICOM folder; or a folder of them.")
    ],
    mask: Annotated[Path, typer.Argument(help="A mask or an RTSTRUCT; or a folder of them.")],
    to: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the table there.")
    ] = None,
    params: Annotated[Path | None, typer.Option(help="A PyRadiomics parameter file.")] = None,
    label: Annotated[list[int] | None, typer.Option(help="The tumour's value in the mask.")] = None,
    structure: Annotated[list[str] | None, typer.Option(help="Its name in the RTSTRUCT.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes; one for each core.")] = None,
    as_json: AsJson = False,
) -> None:
    """PyRadiomics features, by default the 1,316 of the RADCURE challenge. Results are cached."""
    from survarena.radiomics import extract_radiomics
    from survarena_cohort.extras import require
    from survarena_cohort.tables import csv_bytes

    require("imaging", "radiomics")
    import survarena_baselines.imaging.extractor  # noqa: F401 - start-up is not the computation

    start = time.perf_counter()
    with progress_bars() as progress:
        table = extract_radiomics(
            image,
            mask,
            parameters=params,
            label=label or (),
            structure=structure or (),
            processes=jobs or -1,
            progress=lambda *state: progress(*state) if state[2] > 1 else None,
        )
    seconds, faults = time.perf_counter() - start, table.pop("fault").dropna().to_dict()
    rows = table.drop(index=list(faults)).astype(object)
    patients = rows.where(rows.notna(), None).to_dict("index")
    single = {"features": next(iter(patients.values()))} if len(table) == len(patients) == 1 else {}
    if to is not None:
        to.write_bytes(csv_bytes(table.reset_index()))

    def text() -> str:
        if to is not None:
            return f"Wrote {table.shape[1]:,} features of {len(patients):,} patients to {to}."
        if single:
            return "\n".join(f"{name},{value}" for name, value in single["features"].items())
        return csv_bytes(table.reset_index()).decode().strip()

    if patients or as_json:
        show(
            as_json,
            (single or {"patients": patients}) | {"faults": faults, "seconds": seconds},
            text,
        )
    for id, fault in faults.items():
        tell(f"Error: patient {id}: {fault}")
    if faults:
        raise typer.Exit(1)
