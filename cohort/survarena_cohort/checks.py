"""What `challenge check` reports, and what `challenge create` refuses."""

import math
from collections.abc import Iterator
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.faults import listed
from survarena_cohort.leaks import Witness, identifying, level_means
from survarena_cohort.reading import Reading
from survarena_cohort.scans import Scans
from survarena_cohort.tables import name_key
from survarena_scoring.bootstrap import bootstrap
from survarena_scoring.entry import Entry
from survarena_scoring.intervals import figure
from survarena_scoring.kaplan_meier import kaplan_meier
from survarena_scoring.machine import batches
from survarena_scoring.ordering import median
from survarena_scoring.protocol import FEW, MAX_LEVELS, Z
from survarena_scoring.threads import in_threads
from survarena_scoring.timeline import Timeline

VALIDATION_EVENTS = 40
TYPICAL_AUROC = 0.75
A_LIFETIME = 1200  # months


class Findings(TypedDict):
    slug: str
    horizon_months: float
    rows_read: int
    left_out: list[dict[str, Any]]
    splits: dict[str, dict[str, Any]]
    features: list[dict[str, Any]]
    warnings: list[str]
    refusals: list[str]


def _interval_width(cases: int, controls: int) -> float | None:
    """Of a 95% interval around `TYPICAL_AUROC`, by Hanley and McNeil's formula."""
    if not cases or not controls:
        return None
    a = TYPICAL_AUROC
    terms = a * (1 - a) + (cases - 1) * (a / (2 - a) - a * a)
    terms += (controls - 1) * (2 * a * a / (1 + a) - a * a)
    return 2 * Z * math.sqrt(terms / (cases * controls))


def describe_split(part: Cohort, horizon: float) -> dict[str, Any]:
    counts = Timeline(part.time, part.event, horizon).counts()
    months = np.unique(part.time)
    still_followed = kaplan_meier(part.time, ~part.event, months)[0]
    halved = months[still_followed <= 0.5]
    survival = kaplan_meier(part.time, part.event, np.array([horizon]))[0][0]
    return counts | {
        "median_follow_up": float(halved[0]) if len(halved) else None,
        "survival_at_horizon": float(survival) if counts["controls"] or not survival else None,
        "auroc_interval_width": _interval_width(counts["cases"], counts["controls"]),
    }


def _describe_features(cohort: Cohort, train: Cohort, horizon: float) -> list[dict[str, Any]]:
    case = train.event & (train.time <= horizon)
    entries = []
    for name, values in train.features.items():
        if is_number(values):
            score, known = values.to_numpy(), values.dropna().to_numpy()
            if len(known) < len(score):
                score = np.nan_to_num(score, nan=median(known) if len(known) else 0)
        else:
            score = level_means(pd.factorize(values, use_na_sentinel=False)[0], case)
        entries.append(Entry(str(name), score, score))
    timeline = Timeline(train.time, train.event, horizon)
    shares = [entries[batch] for batch in batches(len(entries), 0, most=32)]
    found = in_threads(lambda share: bootstrap(timeline, share, ["auroc"])[:, 0, 0], shares)
    aurocs = [auroc for share in found for auroc in share]
    return [
        {
            "name": name,
            "type": "number" if is_number(values) else "category",
            "missing": int(values.isna().sum()),
            "training_auroc": figure(auroc),
        }
        for (name, values), auroc in zip(cohort.features.items(), aurocs, strict=True)
    ]


def _leaks(
    challenge: ChallengeFile, cohort: Cohort, splits: dict[str, Cohort]
) -> Iterator[tuple[str, str]]:
    # A column may be innocent in training and filled in later, from follow-up, in a hidden split.
    parts = {"": cohort} | {f"in the {name} split, ": part for name, part in splits.items()}
    witnesses = {w: Witness(p.time, p.event, challenge.horizon_months) for w, p in parts.items()}
    outcome_columns = {name_key(column) for column in challenge.data.outcome.columns}

    def leak(name: str) -> str | None:
        if name_key(challenge.data.features[name].column) in outcome_columns:
            return "the outcome is read from this very column"
        found = (
            where + how
            for where, part in parts.items()
            if (how := witnesses[where].betrayal(part.features[name]))
        )
        return next(found, None) or identifying(cohort.features[name])

    names = list(challenge.data.features)
    return ((name, how) for name, how in zip(names, in_threads(leak, names), strict=True) if how)


def _too_small(splits: dict[str, dict[str, Any]], horizon: float) -> Iterator[str]:
    for name, split in splits.items():
        if name != "train" and min(split["cases"], split["controls"]) < FEW:
            yield (
                f"the {name} split has {split['cases']} cases and {split['controls']} controls at "
                f"{horizon:g} months, and needs {FEW} of each; check the time `unit` and horizon"
            )
        elif name == "validation" and split["events"] < VALIDATION_EVENTS:
            yield (
                f"the validation split has {split['events']} events; with under "
                f"{VALIDATION_EVENTS}, its feedback is noise and gives outcomes away"
            )


def _oddities(cohort: Cohort) -> Iterator[str]:
    train = cohort.split == "train"
    first = np.flatnonzero(train)[:100]
    for name, values in cohort.features.items():
        if values.iloc[first].nunique(dropna=False) == 1 == values[train].nunique(dropna=False):
            yield f"feature {name} is the same for every training patient"
        elif not is_number(values):
            unseen = set(values[~train].dropna()) - set(values[train])
            if unseen:
                yield f"feature {name} has levels absent from training: {listed(sorted(unseen))}"
    rows = pd.util.hash_pandas_object(
        cohort.features.assign(time=cohort.time, event=cohort.event), index=False
    )
    twins = pd.Series(cohort.split).groupby(rows.to_numpy()).transform("nunique").to_numpy() > 1
    if twins.any():
        yield (
            f"{twins.sum()} patients have the same features and outcome as one in another split, "
            f"and may be the same people: {listed(cohort.ids[twins])}"
        )


def _twin_studies(cohort: Cohort) -> Iterator[str]:
    """A path without the patient in it gives everyone the same scan."""
    if (twins := pd.Index(np.asarray(cohort.studies)).duplicated(keep=False)).any():
        yield f"{twins.sum():,} patients share an image and a mask: {listed(cohort.ids[twins])}"


def _scan_oddities(scans: Scans) -> Iterator[str]:
    if len(scans.size) and (typical := np.nanmedian(scans.size)) < 10:
        yield f"the median tumour size is only {typical:.1f} mm; is its `unit` cm?"
    if (scans.since_baseline().counts > 1).mean() < 0.5:
        yield "most patients have no scan after their baseline; check the landmark and time `unit`"


def _misfits(challenge: ChallengeFile, features: pd.DataFrame) -> Iterator[str]:
    for name in challenge.subgroups or []:
        if is_number(features[name]) or features[name].nunique() >= MAX_LEVELS:
            yield f"subgroups: {name} must be a category with under {MAX_LEVELS} levels"
    for name in challenge.dependence or []:
        if not is_number(features[name]):
            yield f"dependence: {name} must be a number"


def check(challenge: ChallengeFile, reading: Reading) -> Findings:
    cohort, horizon = reading.cohort, challenge.horizon_months
    parts = {str(name): cohort.part(name) for name in challenge.split.names}
    splits = {name: describe_split(part, horizon) for name, part in parts.items()}
    warnings, refusals = [*reading.warnings, *_oddities(cohort)], []
    warnings += [] if cohort.scans is None else _scan_oddities(cohort.scans)
    warnings += [] if cohort.studies is None else _twin_studies(cohort)
    for name, how in _leaks(challenge, cohort, parts):
        feature = challenge.data.features[name]
        leak = f"feature {name} (column {feature.column}) looks like a leak: {how}"
        if feature.intended:
            warnings.append(f"{leak}; the file marks it as intended")
        else:
            refusals.append(f"{leak}. Remove it, or if known at the origin add `intended: true`")
    for problem in _too_small(splits, horizon):
        if challenge.split.allow_small:
            warnings.append(f"{problem}; the file allows it")
        else:
            refusals.append(f"{problem}. To go ahead anyway, add `allow_small: true` under `split`")
    if (longest := cohort.time.max()) > A_LIFETIME:
        refusals.append(f"follow-up reaches {longest / 12:,.0f} years; check the time `unit`")
    if challenge.baselines and min(splits["train"]["cases"], splits["train"]["controls"]) < 2:
        refusals.append(
            "baselines cannot be trained without two cases and two controls in training"
        )
    return Findings(
        slug=challenge.slug,
        horizon_months=horizon,
        rows_read=reading.rows_read,
        left_out=[{"reason": reason, "rows": rows} for reason, rows in reading.left_out],
        splits=splits,
        features=_describe_features(cohort, parts["train"], horizon),
        warnings=warnings,
        refusals=[*refusals, *_misfits(challenge, cohort.features)],
    )
