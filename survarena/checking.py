"""`challenge check`: the server's own checks, plus a trial of the baselines."""

from pathlib import Path
from typing import Any

import numpy as np

from survarena_baselines.fitting import fit_baseline
from survarena_baselines.interface import CannotFit, at_chance
from survarena_cohort.baselines import Baseline
from survarena_cohort.challenge_file import ChallengeFile, read_challenge_files
from survarena_cohort.checks import check
from survarena_cohort.imaging.finding import LocalImages
from survarena_cohort.imaging.workbench import Progress, Workbench
from survarena_cohort.reading import Reading, read_cohort

# A signal shows in a sample, so a very large table is thinned for the trial.
CELLS_TRIED, FEWEST_TRIED = 4_000_000, 3000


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
                most = max(FEWEST_TRIED, CELLS_TRIED // max(len(baseline.features or []), 1))
                tried = train.take(np.arange(0, len(train.ids), -(-len(train.ids) // most)))
                model = fit_baseline(baseline, tried, challenge.horizon_months).learner
            except CannotFit as error:
                findings["warnings"].append(f"{baseline.name} will not be entered: {error}")
                continue
            baselines.append({"name": baseline.name, "auroc": model.cross_validated.auroc})
            findings["warnings"] += at_chance(baseline.name, model)
    return {**findings, "cross_validated_baselines": baselines}
