"""The eight learners that are not networks. Each takes a `Problem` and its settings."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survarena_baselines.tabular.likelihoods import Cox, ridge_path
from survarena_baselines.tabular.predictors import (
    BoostedTrees,
    Forest,
    LinearScore,
    Perceptron,
    Proportional,
)
from survarena_scoring.entry import Flags, Floats

FOREST_TIMES = 64


class Problem(NamedTuple):
    """`months` is the grid of the curves."""

    matrix: Floats
    time: Floats
    event: Flags
    months: Sequence[float]
    seed: int = 0

    @property
    def outcomes(self) -> Any:
        """As scikit-survival takes them. Its SVM, like a Weibull model, needs times above 0."""
        return pd.DataFrame({"event": self.event, "time": self.time.clip(1e-6)}).to_records(
            index=False
        )

    def proportional(self, scorer: LinearScore | BoostedTrees | Perceptron) -> Proportional:
        """With Breslow's baseline hazard."""
        hazard = Cox(self.time, self.event).baseline_hazard(scorer.score(self.matrix), self.months)
        return Proportional(scorer=scorer, hazard=hazard.tolist())

    def linear(self, slopes: Floats) -> Proportional:
        return self.proportional(LinearScore(weights=[0, *np.ravel(slopes)]))


def cox(problem: Problem, penalty: float) -> Proportional:
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return problem.linear(
        CoxPHSurvivalAnalysis(penalty).fit(problem.matrix, problem.outcomes).coef_
    )


def aft(problem: Problem, penalty: float) -> Proportional:
    """Weibull, the one accelerated-failure-time model whose hazards are proportional too."""
    from lifelines import WeibullAFTFitter

    varying = np.flatnonzero(problem.matrix.std(axis=0) > 0)
    frame = pd.DataFrame(problem.matrix[:, varying], columns=[f"x{k}" for k in varying])
    fitter = WeibullAFTFitter(penalizer=penalty)
    with warnings.catch_warnings(action="ignore"):  # about the standard errors, which go unused
        fit = fitter.fit(frame.assign(t=problem.outcomes.time, e=problem.event), "t", "e").params_
    shape, slopes = np.exp(fit["rho_"]["Intercept"]), np.zeros(problem.matrix.shape[1])
    slopes[varying] = fit["lambda_"][frame.columns]
    hazard = (np.array(problem.months) / np.exp(fit["lambda_"]["Intercept"])) ** shape
    return Proportional(scorer=LinearScore(weights=[0, *(-shape * slopes)]), hazard=hazard.tolist())


def cox_lasso(problem: Problem, penalty: float) -> Proportional:
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # "all coefficients are zero"
        lasso = CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=[penalty])
        return problem.linear(lasso.fit(problem.matrix, problem.outcomes).coef_)


def coxboost(problem: Problem, steps: int) -> Proportional:
    """Likelihood-based boosting (Binder and Schumacher 2008), for which Python has no library.

    Each step is a penalized Newton step in the one coefficient with the largest score statistic.
    """
    order = np.argsort(-problem.time, kind="stable")
    x, falling, event = problem.matrix[order], -problem.time[order], problem.event[order]
    at_risk = np.searchsorted(falling, falling[event], "right") - 1
    slopes, penalty = np.zeros(x.shape[1]), 9 * event.sum()
    for _ in range(steps):
        weights = np.exp(x @ slopes)[:, None]
        total, first, second = ((weights * x**power).cumsum(axis=0)[at_risk] for power in range(3))
        score = (x[event] - first / total).sum(axis=0)
        information = (second / total - (first / total) ** 2).sum(axis=0) + penalty
        best = np.argmax(score**2 / information)
        slopes[best] += score[best] / information[best]
    return problem.linear(slopes)


def glmboost(problem: Problem, steps: int) -> Proportional:
    from sksurv.ensemble import ComponentwiseGradientBoostingSurvivalAnalysis as Boosting

    boosting = Boosting(n_estimators=steps, learning_rate=0.3, random_state=problem.seed)
    return problem.linear(boosting.fit(problem.matrix, problem.outcomes).coef_[1:])


def forest(problem: Problem, leaf: int, share: float) -> Forest:
    """Times are rounded up to a grid, since every node holds a curve over all of them."""
    from sksurv.ensemble import RandomSurvivalForest

    spread = np.quantile(problem.time, np.linspace(0, 1, FOREST_TIMES), method="higher")
    grid = np.union1d(spread, problem.months)
    rounded = problem._replace(time=grid[np.searchsorted(grid, problem.time)])
    # Leaves grow with the cohort, which bounds the memory.
    leaf = max(leaf, len(problem.time) // 200)
    trees = RandomSurvivalForest(
        100, min_samples_leaf=leaf, max_features=share, random_state=problem.seed
    )
    return Forest(forest=trees.fit(problem.matrix, rounded.outcomes))


def svm(problem: Problem, weight: float) -> Proportional:
    """It only ranks, so a Cox model of its score supplies the scale and the curves."""
    from sksurv.svm import FastSurvivalSVM

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # its iteration limit
        machine = FastSurvivalSVM(weight, max_iter=100, tol=1e-5, random_state=problem.seed)
        slopes = machine.fit(problem.matrix, problem.outcomes).coef_
    slopes = slopes / ((problem.matrix @ slopes).std() or 1)
    [(_, scale)] = ridge_path(
        (problem.matrix @ slopes)[:, None], Cox(problem.time, problem.event), [0.1]
    )
    return problem.linear(scale * slopes)


def boosted_trees(problem: Problem, rounds: int, depth: int, rate: float) -> Proportional:
    import xgboost

    data = xgboost.DMatrix(problem.matrix, np.where(problem.event, 1, -1) * problem.outcomes.time)
    settings = {"objective": "survival:cox", "max_depth": depth, "eta": rate, "seed": problem.seed}
    booster = xgboost.train(
        settings | {"subsample": 0.7, "min_child_weight": 5, "nthread": 1}, data, rounds
    )
    return problem.proportional(BoostedTrees(booster=booster.save_raw("json").decode()))
