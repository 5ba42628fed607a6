"""The outer loop: each learner and feature set on each fold, in parallel, kept as it finishes."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

from survarena_baselines.inputs import InputSet
from survarena_baselines.interface import CannotFit
from survarena_baselines.tabular.tuning import Search, TunedModel, c_indices, held_out
from survarena_cohort.baselines import Baseline, Inputs, KineticsName
from survarena_cohort.cohort import Cohort
from survarena_cohort.imaging.workbench import Workbench
from survarena_scoring.entry import Flags
from survarena_scoring.intervals import figure

SHUFFLES = 3
# Shuffling each of a thousand radiomic features would take longer than all the fitting.
MOST_SHUFFLED = 100


class Budget(NamedTuple):
    repeats: int
    folds: int
    search: Search


BUDGETS = {
    "quick": Budget(2, 5, Search(candidates=4, repeats=1, folds=2)),
    "paper": Budget(10, 5, Search(candidates=20, repeats=30, folds=2)),
}


class Experiment(NamedTuple):
    train: Cohort
    horizon: float
    budget: Budget
    kinetics: KineticsName
    seed: int

    @property
    def key(self) -> str:
        """Results are reused only for the very same patients, settings and version."""
        settings = json.dumps([version("survarena"), *self[1:]]).encode()
        return hashlib.sha256(settings + self.train.to_bytes()).hexdigest()[:16]

    def outer_folds(self) -> list[Flags]:
        rng = np.random.default_rng(self.seed)
        return list(held_out(self.train.event, self.budget.repeats, self.budget.folds, rng))

    def with_inputs(self, inputs: Inputs, learnt_from: Flags) -> Cohort:
        """Every patient's features, with the kinetic population fitted on `learnt_from` alone."""
        wanted = Baseline(name="any", model="linear", inputs=inputs, kinetics=self.kinetics)
        table = InputSet.fit(wanted, self.train.take(learnt_from)).table(self.train, Workbench())
        return replace(self.train, features=table, scans=None, studies=None)


def _importance(
    model: TunedModel, test: Cohort, intact: float, seed: int
) -> dict[str, float | None]:
    """How far the held-out C-index falls when one feature is shuffled."""
    rng, size, falls = np.random.default_rng(seed), len(test.time), {}
    copies = test.features.iloc[np.tile(np.arange(size), SHUFFLES)]
    for name in test.features.columns if test.features.shape[1] <= MOST_SHUFFLED else []:
        values = test.features[name].to_numpy()
        shuffled = copies.assign(
            **{name: np.concatenate([rng.permutation(values) for _ in range(SHUFFLES)])}
        )
        risks = np.split(model.predict("", shuffled).risk, SHUFFLES)
        falls[name] = figure(intact - c_indices(test.time, test.event, risks).mean())
    return falls


def _one_fit(
    path: Path, learner: str, cohort: Cohort, held: Flags, horizon: float, search: Search, seed: int
) -> None:
    test, result = cohort.take(held), dict[str, Any]()
    try:
        model = TunedModel.fit(learner, cohort.take(~held), horizon, search, seed)
        [c_index] = c_indices(test.time, test.event, [model.predict("", test.features).risk])
        result = {"c_index": figure(c_index), "settings": model.settings}
        result["importance"] = _importance(model, test, c_index, seed)
    except CannotFit as error:
        result = {"c_index": None, "problem": str(error)}
    (draft := path.with_suffix(".draft")).write_text(json.dumps(result))
    draft.replace(path)


def cross_validate(
    experiment: Experiment,
    contenders: Sequence[tuple[str, Inputs]],
    folder: Path,
    jobs: int,
    progress: Callable[[int, int], None],
) -> dict[tuple[str, Inputs], list[dict[str, Any]]]:
    """For each (learner, inputs), its result in each outer fold. All share the same folds."""
    (folder := folder / experiment.key).mkdir(parents=True, exist_ok=True)
    folds = experiment.outer_folds()
    paths = {
        pair: [folder / f"{pair[0]} {pair[1]} {n}.json" for n in range(len(folds))]
        for pair in contenders
    }
    total = len(contenders) * len(folds)
    done = sum(path.exists() for found in paths.values() for path in found)

    def remaining() -> Iterator[Any]:
        for number, held in enumerate(folds):
            owed = [pair for pair in contenders if not paths[pair][number].exists()]
            for inputs in dict.fromkeys(inputs for _, inputs in owed):
                cohort = experiment.with_inputs(inputs, ~held)
                settings = experiment.horizon, experiment.budget.search, experiment.seed + number
                for pair in (pair for pair in owed if pair[1] == inputs):
                    yield joblib.delayed(_one_fit)(
                        paths[pair][number], pair[0], cohort, held, *settings
                    )

    progress(done, total)
    tasks = list(remaining())
    with warnings.catch_warnings():
        # joblib takes the import of torch for a memory leak, and harmlessly replaces that process.
        warnings.filterwarnings("ignore", "A worker stopped")
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        for count, _ in enumerate(parallel(tasks), done + 1):
            progress(count, total)
    return {pair: [json.loads(path.read_text()) for path in found] for pair, found in paths.items()}
