"""The thirteen learners of the kinetics paper, each tuned by random search."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
import pandas as pd
from pydantic import BaseModel

from survarena_baselines.interface import CannotFit, HeldOut
from survarena_baselines.tabular import learners
from survarena_baselines.tabular.encoding import Encoding
from survarena_baselines.tabular.learners import Problem
from survarena_baselines.tabular.predictors import Predictor
from survarena_cohort.baselines import Network
from survarena_cohort.cohort import Cohort
from survarena_cohort.extras import require
from survarena_scoring.bootstrap import bootstrap
from survarena_scoring.entry import Entry, Flags, Floats
from survarena_scoring.protocol import Metric, curve_months, direction
from survarena_scoring.timeline import Timeline

# Settings are drawn on a log scale between two bounds; whole bounds give whole numbers.
Space = dict[str, tuple[float, float]]
_NETWORK: Space = {
    "width": (8, 64),
    "dropout": (0.05, 0.5),
    "decay": (2e-3, 5e-2),
    "epochs": (20, 80),
}


def _network(kind: str, problem: Problem, **settings: Any) -> Predictor:
    require("deep", "a network")
    from survarena_baselines.tabular import networks

    return networks.train(kind, problem, **settings)


LEARNERS: dict[str, tuple[Callable[..., Predictor], Space]] = {
    "cox": (learners.cox, {"penalty": (0.1, 100.0)}),
    "aft": (learners.aft, {"penalty": (1e-3, 0.3)}),
    "cox-lasso": (learners.cox_lasso, {"penalty": (2e-3, 0.1)}),
    "coxboost": (learners.coxboost, {"steps": (20, 400)}),
    "glmboost": (learners.glmboost, {"steps": (20, 200)}),
    "forest": (learners.forest, {"leaf": (5, 40), "share": (0.15, 0.6)}),
    "svm": (learners.svm, {"weight": (1e-5, 1e-1)}),
    "xgboost": (
        learners.boosted_trees,
        {"rounds": (30, 300), "depth": (1, 4), "rate": (0.01, 0.1)},
    ),
    **{kind: (partial(_network, kind), _NETWORK) for kind in get_args(Network)},
}


class Search(NamedTuple):
    candidates: int
    repeats: int
    folds: int
    metric: Metric = "c_index"


# A baseline is judged on its probabilities too, to which the C-index is blind.
FOR_A_BASELINE = Search(candidates=12, repeats=1, folds=5, metric="ibs")


def held_out(event: Flags, repeats: int, folds: int, rng: np.random.Generator) -> Iterator[Flags]:
    """Each fold of each repeat, stratified by event."""
    for _ in range(repeats):
        fold = np.argsort(np.lexsort((rng.random(len(event)), event))) % folds
        yield from (fold == number for number in range(folds))


def c_indices(time: Floats, event: Flags, risks: list[Floats]) -> Floats:
    """Harrell's, over the whole follow-up."""
    entries = [Entry("", risk, risk) for risk in risks]
    return bootstrap(Timeline(time, event, 1), entries, ["c_index"])[:, 0, 0]


def _candidates(space: Space, count: int, rng: np.random.Generator) -> list[dict[str, float]]:
    """A Latin hypercube, so that even a few cover each range."""
    found: list[dict[str, float]] = [{} for _ in range(count)]
    for name, (low, high) in space.items():
        for settings, place in zip(
            found, (rng.permutation(count) + rng.random(count)) / count, strict=True
        ):
            value = math.exp(math.log(low) + place * math.log(high / low))
            settings[name] = round(value) if isinstance(low, int) else value
    return found


def _entry(name: str, predictor: Predictor, matrix: Floats, months: Sequence[float]) -> Entry:
    """Equal patients are predicted once, so that no rounding can break their tie."""
    distinct, rows = np.unique(matrix, axis=0, return_inverse=True)
    risk, curves = predictor.predict(distinct, months)
    return Entry(name, 1 - curves[rows, -1], risk[rows], curves[rows], baseline=True)


def _try(name: str, problem: Problem, settings: dict[str, float], new: Floats) -> Entry | None:
    """Held-out predictions, or None where these settings break down on these patients."""
    try:
        with np.errstate(all="ignore"):
            entry = _entry("", LEARNERS[name][0](problem, **settings), new, problem.months)
    except (ValueError, ArithmeticError):  # which the libraries' convergence errors are too
        return None
    return entry if np.isfinite(entry.risk + entry.binary).all() else None


class TunedModel(BaseModel):
    kind: Literal["tuned"] = "tuned"
    model: str
    settings: dict[str, int | float]
    encoding: Encoding
    predictor: Predictor
    months: list[float]
    cross_validated: HeldOut

    @classmethod
    def fit(
        cls,
        name: str,
        train: Cohort,
        horizon: float,
        search: Search = FOR_A_BASELINE,
        seed: int = 0,
    ) -> Self:
        """The encoding, like the settings, is learnt without the patients that it is judged on."""
        rng, months = np.random.default_rng(seed), curve_months(horizon)
        candidates = _candidates(LEARNERS[name][1], search.candidates, rng)
        merits = np.zeros(len(candidates))
        percentiles = np.zeros((len(candidates), len(train.time)))
        for held in held_out(train.event, search.repeats, search.folds, rng):
            matrix = Encoding.fit(train.features[~held]).matrix(train.features)
            problem = Problem(matrix[~held], train.time[~held], train.event[~held], months, seed)
            timeline = Timeline(train.time[held], train.event[held], horizon)
            for number, settings in enumerate(candidates):
                if entry := _try(name, problem, settings, matrix[held]):
                    # A fold in which the metric is undefined is so for every candidate alike.
                    value = np.nan_to_num(bootstrap(timeline, [entry], [search.metric])[0, 0, 0])
                    merits[number] += direction(search.metric) * value
                    percentiles[number, held] += pd.Series(entry.risk).rank(pct=True).to_numpy()
                else:
                    merits[number] = -np.inf
        if not np.isfinite(merits).any():
            raise CannotFit(f"{name} broke down under every setting tried")
        settings, encoding = candidates[int(merits.argmax())], Encoding.fit(train.features)
        problem = Problem(encoding.matrix(train.features), train.time, train.event, months, seed)
        return cls(
            model=name,
            settings=settings,
            encoding=encoding,
            predictor=LEARNERS[name][0](problem, **settings),
            months=months,
            cross_validated=HeldOut.of(percentiles[merits.argmax()], train, horizon),
        )

    def predict(self, name: str, features: pd.DataFrame) -> Entry:
        return _entry(name, self.predictor, self.encoding.matrix(features), self.months)
