"""A site's cohort file, and its patients in the challenge's own terms."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from survarena_cohort.cohort import Cohort
from survarena_cohort.data_block import DataBlock, Endpoint, Feature
from survarena_cohort.endpoints import Moment
from survarena_cohort.external.brief import Brief, Expected
from survarena_cohort.faults import InputError, listed, quoted, suggestion
from survarena_cohort.reading import Imager, Reading, read_patients
from survarena_cohort.selection import Selection
from survarena_cohort.tables import Upload, level_key, load_file
from survarena_cohort.yaml_file import MAX_BYTES, Block, Line, Slug, read_yaml

_UNITS: list[dict[str, float]] = [
    {"mm3": 0.001, "cm3": 1, "cc": 1, "ml": 1, "l": 1000},
    {"mm": 1, "cm": 10, "m": 1000},
    {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25},
    {"cgy": 0.01, "gy": 1},
    {"g": 1, "kg": 1000},
]


class SiteFile(Block):
    """A site's patients, mapped onto a challenge's features."""

    challenge: Slug
    endpoint: Line
    origin: Line
    """With `endpoint`, in words. Where they differ from the challenge's, the results say so."""
    post_progression: Endpoint | None = None
    data: DataBlock
    absent: list[str] = []
    """The challenge's features that this site does not have."""


def read_site_files(path: Path) -> tuple[Upload, SiteFile, dict[str, Upload]]:
    site = read_yaml(upload := load_file(path, MAX_BYTES), SiteFile)
    return upload, site, {name: load_file(path.parent / name) for name in site.data.files}


def _scale(name: str, given: Feature, expected: Expected) -> float | None:
    ours, theirs = (level_key(unit or "").replace("^", "") for unit in (given.unit, expected.unit))
    if given.scale or not (ours and theirs) or ours == theirs:
        return given.scale
    for family in _UNITS:
        if ours in family and theirs in family:
            return family[ours] / family[theirs]
    raise InputError(
        f"feature {name} is in {quoted(given.unit)} here and {quoted(expected.unit)} in the "
        "challenge; give the `scale` to multiply it by"
    )


def _conformed(name: str, given: Feature, expected: Expected) -> Feature:
    """With every level listed, so that a value in none of them is refused."""
    if expected.levels is None:
        if given.levels is not None or given.bands or given.type == "category":
            raise InputError(f"feature {name} is a number; map words to numbers with `replace`")
        return given.model_copy(update={"type": "number", "scale": _scale(name, given, expected)})
    spelt = {level_key(level): level for level in expected.levels}
    levels = given.levels or {level: [level] for level in expected.levels}
    if unknown := [level for level in given.bands or levels if level_key(level) not in spelt]:
        known = listed(sorted(expected.levels), 30)
        raise InputError(f"feature {name} has no level {listed(unknown)}; its levels are {known}")
    if given.bands:
        bands = {spelt[level_key(level)]: top for level, top in given.bands.items()}
        return given.model_copy(update={"bands": bands})
    merged: dict[str, list[str]] = {}
    for level, values in levels.items():
        merged.setdefault(spelt[level_key(level)], []).extend(values)
    return given.model_copy(update={"type": "category", "levels": merged})


def _misfits(site: SiteFile, brief: Brief) -> list[str]:
    data, named = site.data, [*site.data.described, *site.absent]
    problems = [
        f"the challenge has no feature {quoted(name)}{suggestion(name, brief.features)}"
        for name in named
        if name not in brief.features
    ]
    if lacking := [name for name in brief.features if name not in named]:
        problems.append(f"map {listed(lacking, 20)} under `features`, or list them under `absent`")
    if both := set(site.absent) & set(data.described):
        problems.append(f"{listed(sorted(both))} cannot be both mapped and absent")
    for key, given in {
        "tumour_sizes": data.tumour_sizes,
        "images": data.images,
        "post_progression": site.post_progression,
    }.items():
        if bool(given) != getattr(brief, key) and (key != "images" or given):
            problems.append(f"the challenge {'has no' if given else 'needs'} `{key}`")
    if site.challenge != brief.challenge:
        return [f"the file is for {site.challenge}, and the token for {brief.challenge}"]
    return problems


def read_site(
    site: SiteFile, brief: Brief, tables: Mapping[str, Upload], imager: Imager | None
) -> Reading:
    """Sorted by the site's own ids, with the challenge's features in the challenge's order."""
    if problems := _misfits(site, brief):
        raise InputError(*problems)
    mapped = {n: _conformed(n, given, brief.features[n]) for n, given in site.data.features.items()}
    rows = Selection(site.data.model_copy(update={"features": mapped}), tables)
    moment = Moment(site.origin, brief.landmark_months, site.post_progression)
    reading = read_patients(rows, moment, imager).sorted()
    found, patients = reading.cohort.features, len(reading.cohort.ids)
    columns = {
        name: found[name]
        if name in site.data.described
        else np.full(patients, known.fill, dtype=float if known.levels is None else object)
        for name, known in brief.features.items()
    }
    return replace(reading, cohort=replace(reading.cohort, features=pd.DataFrame(columns)))


def patient_digests(cohort: Cohort) -> list[str]:
    """For each patient, a hash of all that a model or a metric reads. Ids do not count."""
    numbers = np.column_stack([cohort.time, cohort.event, cohort.features.select_dtypes(float)])
    numbers = np.nan_to_num(numbers + 0.0, nan=np.inf).astype("<f8")
    levels = cohort.features.select_dtypes(exclude=float).fillna("").to_numpy().tolist()
    texts = list(map(repr, levels))
    if (scans := cohort.scans) is not None:
        for row, *scan in scans.to_frame(np.arange(len(texts), dtype=object)).to_numpy().tolist():
            texts[row] += repr(scan)
    for row, study in enumerate([] if cohort.studies is None else cohort.studies):
        texts[row] += study.identity()
    return [
        hashlib.sha256(row.tobytes() + text.encode()).hexdigest()
        for row, text in zip(numbers, texts, strict=True)
    ]
