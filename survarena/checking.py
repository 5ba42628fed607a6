"""`challenge check`: the server's own checks, plus a trial of the baselines, in plain words."""

from pathlib import Path
from typing import Any

from survarena.printing import table_text
from survarena_baselines.fitting import fit_baseline
from survarena_baselines.interface import CannotFit, at_chance
from survarena_cohort.baselines import Baseline
from survarena_cohort.challenge_file import ChallengeFile, read_challenge_files
from survarena_cohort.checks import TYPICAL_AUROC, check
from survarena_cohort.imaging.finding import LocalImages
from survarena_cohort.imaging.workbench import Progress, Workbench
from survarena_cohort.reading import Reading, read_cohort


def read_local(path: Path, progress: Progress = lambda *_: None) -> tuple[ChallengeFile, Reading]:
    _, challenge, tables = read_challenge_files(path)
    imager = LocalImages(path.parent, Workbench(progress=progress))
    return challenge, read_cohort(challenge, tables, "", imager)


def _tabular_inputs(challenge: ChallengeFile) -> list[Baseline]:
    """A linear model for each set of inputs, which tells whether they carry a signal."""
    distinct: dict[tuple[object, ...], Baseline] = {}
    for baseline in (base for base in challenge.baselines if not base.from_images):
        columns = baseline.columns(challenge.data.described)
        quick = baseline.model_copy(update={"model": "linear", "features": columns})
        distinct.setdefault((baseline.inputs, baseline.kinetics, *columns), quick)
    return list(distinct.values())


def check_file(path: Path, progress: Progress = lambda *_: None) -> dict[str, Any]:
    challenge, reading = read_local(path, progress)
    findings = check(challenge, reading)
    if challenge.split.random and challenge.split.seed is None:
        findings["warnings"].append(
            "the server will draw its own split, so counts may differ a little"
        )
    baselines = []
    if not findings["refusals"]:
        train = reading.cohort.part("train")
        for baseline in _tabular_inputs(challenge):
            try:
                model = fit_baseline(baseline, train, challenge.horizon_months).learner
            except CannotFit as error:
                findings["warnings"].append(f"{baseline.name} will not be entered: {error}")
                continue
            baselines.append({"name": baseline.name, "auroc": model.cross_validated.auroc})
            findings["warnings"] += at_chance(baseline.name, model)
    return {**findings, "cross_validated_baselines": baselines}


def _split_text(name: str, split: dict[str, Any], horizon: float) -> str:
    follow_up, survival = split["median_follow_up"], split["survival_at_horizon"]
    width = split["auroc_interval_width"]
    return (
        f"{name}: {split['patients']:,} patients, {split['events']:,} events; median follow-up "
        + ("not reached" if follow_up is None else f"{follow_up:.1f} months")
        + f".\n  At {horizon:g} months, "
        + ("survival is unknown" if survival is None else f"{survival:.0%} are event-free")
        + f": {split['cases']:,} cases, {split['controls']:,} controls, "
        f"{split['censored_early']:,} censored earlier."
        + (
            f"\n  An AUROC of {TYPICAL_AUROC} would have an interval about {width:.2f} wide."
            if width
            else ""
        )
    )


def findings_text(findings: dict[str, Any]) -> str:
    read = [f"Read {findings['rows_read']:,} rows."]
    read += [f"Left out {step['rows']:,}: {step['reason']}." for step in findings["left_out"]]
    horizon = findings["horizon_months"]
    features = [
        (f["name"], f["type"], f["missing"], f["training_auroc"] and f"{f['training_auroc']:.2f}")
        for f in findings["features"]
    ]
    blocks = [
        "\n".join(read),
        "\n".join(_split_text(name, split, horizon) for name, split in findings["splits"].items()),
        table_text(["Feature", "Type", "Missing", "Training AUROC"], features),
        "Each feature must be known at the time origin. One recorded during follow-up can look\n"
        "just like a good predictor, and no check can tell them apart.",
        "\n".join(
            f"{baseline['name']}: a linear model cross-validates at AUROC {baseline['auroc']:.2f}."
            for baseline in findings["cross_validated_baselines"]
        ),
        "\n".join(f"WARNING: {warning}" for warning in findings["warnings"]),
    ]
    return "\n\n".join(filter(None, blocks))
