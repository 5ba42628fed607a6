"""A container's run on some patients, and the reading of its output.

The worker and `survarena model test` both call this, so a local test is the real thing.
"""

from dataclasses import dataclass, replace
from typing import Any

from survarena_cohort.faults import InputError
from survarena_cohort.predictions import limits_for, read_predictions
from survarena_cohort.tables import Upload
from survarena_cohort.tables.column import Texts
from survarena_cohort.tables.reading import PARQUET, WORKBOOK
from survarena_sandbox.confinement import Limits
from survarena_sandbox.runner import OUTPUT, Run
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
