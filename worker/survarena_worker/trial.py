"""A container's run on some patients, and the reading of its output.

The worker, sites and `survarena model test` all call this, so a local test is the real thing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from survarena_cohort.cohort import Cohort
from survarena_cohort.downloaded import study_files
from survarena_cohort.faults import InputError
from survarena_cohort.predictions import limits_for, read_predictions
from survarena_cohort.tables import Upload, csv_bytes
from survarena_cohort.tables.column import Texts
from survarena_cohort.tables.reading import PARQUET, WORKBOOK
from survarena_sandbox.confinement import Limits
from survarena_sandbox.runner import OUTPUT, Run, Sandbox
from survarena_scoring.entry import Entry


@dataclass(frozen=True)
class Attempt:
    run: Run
    entry: Entry | None = None

    def report(self) -> dict[str, Any]:
        """All of it but `cause` may hold what the container read."""
        return {
            "cause": self.run.cause,
            "message": self.run.message,
            "log": self.run.log,
            "seconds": round(self.run.seconds, 1),
            "notices": list(self.entry.notices) if self.entry else [],
        }


def limits_of(containers: dict[str, Any]) -> Limits:
    return Limits(**{key: value for key, value in containers.items() if key != "gpu"})


def read_output(run: Run, ids: Texts, horizon: float) -> Attempt:
    if run.cause:
        return Attempt(run)
    # A crafted workbook or Parquet file might exhaust the worker, which would cost no quota.
    if run.output.startswith((WORKBOOK, PARQUET)):
        return Attempt(replace(run, cause="invalid output", message=f"{OUTPUT} must be text"))
    try:
        output, limits = Upload(f"/output/{OUTPUT}", run.output), limits_for(len(ids), horizon)
        return Attempt(run, read_predictions(output, "", ids, horizon, limits=limits))
    except Exception as error:  # were any output a fault of the platform, it would cost no quota
        message = str(error) if isinstance(error, InputError) else "the output cannot be read"
        return Attempt(replace(run, cause="invalid output", message=message))


def _inputs(patients: Cohort, check: Callable[[], None]) -> Iterator[tuple[str, bytes]]:
    """Never an outcome. Images come one at a time."""
    ids = pd.Series(patients.ids, name="id")
    yield "features.csv", csv_bytes(pd.concat([ids, patients.features], axis=1))
    if patients.scans is not None:
        yield "longitudinal.csv", csv_bytes(patients.scans.to_frame(patients.ids))
    for id, study in zip(
        patients.ids, [] if patients.studies is None else patients.studies, strict=False
    ):
        check()
        yield from zip(study_files(id), study.released(), strict=True)


def run_on(
    patients: Cohort,
    sandbox: Sandbox,
    image: str,
    horizon: float,
    check: Callable[[], None] = lambda: None,
) -> Attempt:
    return read_output(sandbox.run(image, _inputs(patients, check), check), patients.ids, horizon)
