"""From a `data` block and its tables to a cohort, alike for a challenge and for a site."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survarena_cohort import splits
from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.cohort import Cohort
from survarena_cohort.data_block import VOLUME
from survarena_cohort.endpoints import Moment, read_endpoint, read_listed_scans
from survarena_cohort.faults import Fault, InputError, listed, quoted, refuse_any
from survarena_cohort.features import read_feature
from survarena_cohort.imaging.released import BadStudy
from survarena_cohort.imaging.study import Study
from survarena_cohort.outcomes import id_faults
from survarena_cohort.selection import Selection
from survarena_cohort.tables import Upload
from survarena_scoring.entry import Floats
from survarena_scoring.threads import in_threads

# For each selected row, its study with the tumour's volume, or why there is none.
Imager = Callable[[Selection], list[tuple[Study, float] | BadStudy]]
NAMED_FAULTS = 200


@dataclass(frozen=True)
class Reading:
    """A cohort, and how the tables came down to it."""

    cohort: Cohort
    rows_read: int
    left_out: list[tuple[str, int]]
    warnings: list[str]
    # Each patient's moment of prediction, in months from the tables' time origin.
    moment: Floats

    def sorted(self) -> "Reading":
        order = np.argsort(self.cohort.ids)
        return replace(self, cohort=self.cohort.take(order), moment=self.moment[order])


def _outcomes(rows: Selection, moment: Moment) -> tuple[Floats, Floats, Floats]:
    """Time from the moment of prediction, event and that moment, for the rows that have all."""
    outcome, faults = rows.data.outcome, id_faults(rows.ids)
    time, event = read_endpoint(rows, outcome, faults, outcome.blank == "refuse")
    start = np.full(len(time), moment.landmark or 0.0)
    reasons = {"blank outcome": ~np.isnan(time + event)} if outcome.blank == "drop" else {}
    if moment.progression:
        start, progressed = read_endpoint(rows, moment.progression, faults, False)
        reasons["no documented progression"] = (progressed == 1) & ~np.isnan(start)
    if moment.progression or moment.landmark:
        reasons[f"not followed beyond {moment}"] = time > start
    refuse_any(faults)
    kept = np.ones(len(time), dtype=bool)
    for reason, passes in reasons.items():
        rows.keep(passes[kept], reason)
        kept &= passes
    return (time - start)[kept], event[kept], start[kept]


def _features(rows: Selection) -> pd.DataFrame:
    data, patients = rows.data, len(rows.ids)
    faults: dict[str, list[Fault]] = {name: [] for name in data.features}

    def read(name: str) -> NDArray[Any]:
        feature = data.features[name]
        return read_feature(rows.column(feature.column), feature, data.missing, faults[name])

    columns = in_threads(read, list(faults), patients * len(faults))
    refuse_any([fault for found in faults.values() for fault in found])
    return pd.DataFrame(dict(zip(faults, columns, strict=True)), index=pd.RangeIndex(patients))


def _with_images(rows: Selection, reading: Reading, imager: Imager, drop: bool) -> Reading:
    found, cohort = imager(rows), reading.cohort
    usable = np.array([not isinstance(study, BadStudy) for study in found])
    faults = [f"patient {quoted(cohort.ids[row])}: {found[row]}" for row in np.flatnonzero(~usable)]
    if len(faults) > NAMED_FAULTS:
        faults[NAMED_FAULTS:] = [f"and {len(faults) - NAMED_FAULTS:,} more patients"]
    if faults and not (drop and usable.any()):
        raise InputError(*faults, "mend these, or set `unusable: drop` under `images`")
    if drop:
        rows.keep(usable, "no usable image and mask")
    studies, volumes = zip(*(pair for pair in found if isinstance(pair, tuple)), strict=True)
    cohort = cohort.take(usable)
    features = cohort.features.assign(**{VOLUME: np.array(volumes, dtype=float)})
    return replace(
        reading,
        cohort=replace(cohort, features=features, studies=np.array(studies, dtype=object)),
        warnings=[*reading.warnings, *(f"left out {fault}" for fault in faults)],
        moment=reading.moment[usable],
    )


def read_patients(rows: Selection, moment: Moment, imager: Imager | None) -> Reading:
    """In the order of `rows`, and in no split. Without `imager`, images are passed over."""
    data = rows.data
    time, event, start = _outcomes(rows, moment)
    ids, warnings, scans = rows.ids.text, rows.unjoined(), None
    table = _features(rows)
    if data.tumour_sizes:
        scans = read_listed_scans(rows, data.tumour_sizes).until(start)
        if len(unscanned := ids[scans.counts == 0]):
            warnings.append(
                f"{len(unscanned):,} patients have no scan up to {moment}: {listed(unscanned)}"
            )
    cohort = Cohort(ids, time, event == 1, np.full(len(ids), "", dtype=object), table, scans)
    reading = Reading(cohort, rows.rows_read, rows.left_out, warnings, start)
    if data.images and imager:
        return _with_images(rows, reading, imager, data.images.unusable == "drop")
    return reading


def read_cohort(
    challenge: ChallengeFile,
    uploads: Mapping[str, Upload],
    seed: str,
    imager: Imager | None = None,
    frozen: Mapping[str, str] | None = None,
) -> Reading:
    """`seed` makes a random split where the file gives none. Ids in `frozen` keep their split."""
    data, plan = challenge.data, challenge.split
    rows = Selection(data, uploads, list(filter(None, [plan.column, plan.date_column, data.group])))
    if plan.column:
        rows.keep(splits.by_column(rows, plan) != "", f"in no split by {plan.column}")
    reading = read_patients(rows, challenge.moment, imager)
    split, warnings = splits.assign(rows, plan, reading.cohort.event, seed, frozen or {})
    cohort = replace(reading.cohort, split=split)
    return replace(reading, cohort=cohort, warnings=reading.warnings + warnings).sorted()
