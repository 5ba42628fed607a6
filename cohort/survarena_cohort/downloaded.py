"""The folder that `survarena download` writes, read back as a cohort."""

from pathlib import Path

import numpy as np
import pandas as pd

from survarena_cohort.cohort import Cohort
from survarena_cohort.faults import Fault, InputError, refuse_any
from survarena_cohort.imaging.study import SourceStudy
from survarena_cohort.outcomes import CENSORED, OCCURRED, id_faults, read_event
from survarena_cohort.scans import Scans, assemble
from survarena_cohort.tables import read_table
from survarena_cohort.tables.column import Texts


def features_file(split: str) -> str:
    """`split` may also be "trial", the training patients on whom a container is tried."""
    return "trial_features.csv" if split == "trial" else f"{split}.csv"


def scans_file(split: str) -> str:
    return f"{split}_longitudinal.csv"


def imaging_file(split: str) -> str:
    return f"{split}_imaging.csv"


def study_files(id: str) -> tuple[str, str]:
    return f"images/{id}.nrrd", f"masks/{id}.nrrd"


def _scans(path: Path, ids: Texts) -> Scans:
    table, faults = read_table(path, ["id", "time", "sld"]), list[Fault]()
    table.decimal = "."
    patient = pd.Index(ids).get_indexer(pd.Index(table.column("id").text))
    times, lesions = table.column("time"), table.find("new_lesion")
    new = None if lesions is None else lesions.numbers(faults) == 1
    time = times.numbers(faults)
    refuse_any(faults)
    return assemble(len(ids), patient, times, time, table.column("sld"), "mm", new)


def read_downloaded(folder: Path, split: str) -> Cohort:
    """Outside the training split, every outcome is a censoring at time 0."""
    for name in (features_file(split), "dictionary.csv"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} lacks {name}; run `survarena download SLUG --to {folder}`")
    dictionary = read_table(folder / "dictionary.csv", ["column", "type"])
    kinds = dict(
        zip(*(dictionary.column(name).text[3:] for name in ("column", "type")), strict=True)
    )
    table = read_table(folder / features_file(split), ["id", *kinds])
    table.decimal = table.decimal or "."
    ids, faults = table.column("id").text, id_faults(table.column("id"))
    features = {
        name: table.column(name).numbers(faults)
        if kind == "number"
        else np.array([text or None for text in table.column(name).text], dtype=object)
        for name, kind in kinds.items()
    }
    time = event = np.zeros(len(ids))
    if split == "train":
        time = table.column("time").numbers(faults)
        event = read_event(table.column("event"), OCCURRED, CENSORED, faults)
    refuse_any(faults)
    scans = _scans(path, ids) if (path := folder / scans_file(split)).exists() else None
    studies = None
    if (folder / imaging_file(split)).exists():
        pairs = map(study_files, ids)
        studies = np.array([SourceStudy(folder / image, folder / mask) for image, mask in pairs])
    names = np.full(len(ids), split, dtype=object)
    return Cohort(ids, time, event == 1, names, pd.DataFrame(features), scans, studies)
