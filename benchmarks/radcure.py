"""The tabular entries on the public RADCURE table: `python -m benchmarks.radcure FILE.yaml`.

They are compared by cross-validation on the training split. The test split is read only after.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.targets import finish, report
from survarena.checking import read_local
from survarena_baselines.comparison.corrected import standings
from survarena_baselines.fitting import fit_baseline
from survarena_baselines.interface import HeldOut
from survarena_baselines.tabular.tuning import held_out
from survarena_cohort.baselines import built_in
from survarena_cohort.cohort import Cohort

NAMES = ("baseline-clinical", "baseline-emr", "mtlr-emr", "selu-emr", "xgboost", "stack")
REPEATS, FOLDS, HORIZON = 3, 5, 24


def auroc(name: str, train: Cohort, test: Cohort, seed: int) -> float:
    baseline = built_in(name, list(train.features)).model_copy(update={"seed": seed})
    binary = fit_baseline(baseline, train, HORIZON).predict(name, test).binary
    return HeldOut.of(binary, test, HORIZON).auroc or np.nan


def main(path: Path) -> None:
    cohort = read_local(path)[1].cohort
    train = cohort.part("train")
    folds = list(enumerate(held_out(train.event, REPEATS, FOLDS, np.random.default_rng(0))))
    scores = {
        name: np.array([auroc(name, train.take(~h), train.take(h), seed) for seed, h in folds])
        for name in NAMES
    }
    for row in standings(scores, FOLDS):
        report("{name}: cross-validated AUROC {value:.4f} ({low:.3f} to {high:.3f})".format(**row))
    gap = (scores["mtlr-emr"] - scores["baseline-emr"]).mean()
    report(f"mtlr-emr less baseline-emr: {gap:+.4f}", bool(gap >= -0.02))
    best = max(NAMES[:-1], key=lambda name: scores[name].mean())
    gain = scores["stack"] - scores[best]
    error = gain.std(ddof=1) * np.sqrt(1 / len(folds) + 1 / (FOLDS - 1))  # Nadeau and Bengio's
    report(f"stack less {best}: {gain.mean():+.4f}, SE {error:.4f}", bool(gain.mean() >= -error))
    if "--no-test" not in sys.argv:
        for name in NAMES:
            found = [auroc(name, train, cohort.part("test"), seed) for seed in range(5)]
            report(
                f"{name}: test AUROC {np.mean(found):.3f} ({min(found):.3f} to {max(found):.3f})"
            )
    finish()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
