"""The radiomics baseline: a few features chosen by mRMR, in a linear model."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from survarena_baselines.interface import CannotFit, HeldOut
from survarena_baselines.tabular.encoding import Encoding
from survarena_baselines.tabular.likelihoods import horizon_weights, logistic_loss
from survarena_baselines.tabular.linear import LinearModel, best_penalty, held_out_folds
from survarena_cohort.cohort import Cohort
from survarena_scoring.entry import Floats

FEWEST, MOST = 2, 10


def _standardized(values: Floats) -> Floats:
    centred = values - values.mean(axis=0)
    return np.asarray(centred / np.maximum(np.sqrt((centred**2).sum(axis=0)), 1e-12))


def select(features: pd.DataFrame, case: Floats, count: int) -> list[str]:
    """Minimum redundancy, maximum relevance, as Ding and Peng's (2005) quotient FCQ.

    It works on ranks, since radiomic features have tails that span many powers of ten.
    """
    ranks = _standardized(features.rank(pct=True).fillna(0.5).to_numpy())
    explained = (_standardized(case) @ ranks) ** 2
    relevance = np.where(ranks.any(axis=0), explained / np.maximum(1 - explained, 1e-12), -np.inf)
    chosen, redundancy = list[int](), np.zeros(ranks.shape[1])
    while len(chosen) < count and np.isfinite(relevance).any():
        chosen.append(int(np.argmax(relevance / np.maximum(redundancy, 1e-3))))
        overlap = np.abs(ranks[:, chosen[-1]] @ ranks)
        relevance[overlap > 1 - 1e-9] = -np.inf  # itself, and any that orders patients as it does
        redundancy += overlap
    return [str(name) for name in features.columns[chosen]]


def _choose(train: Cohort, horizon: float) -> list[str]:
    weights, case = horizon_weights(train.time, train.event, horizon)
    if not (chosen := select(train.features[weights > 0], case[weights > 0].astype(float), MOST)):
        raise CannotFit("no radiomic feature differs between patients")
    return chosen


def fit_selected(train: Cohort, horizon: float) -> LinearModel:
    """The features are chosen again in each fold, so the held-out AUROC owes nothing to them."""
    choices = [(_choose(train.take(~h), horizon), h) for h in held_out_folds(train, horizon)]
    trials = {}
    for count in range(FEWEST, MOST + 1):
        folds = [
            (Encoding.fit(train.features.loc[~held, names[:count]]).matrix(train.features), held)
            for names, held in choices
        ]
        trials[count] = best_penalty(train, folds, partial(logistic_loss, horizon=horizon))
    best = min(trials, key=lambda count: trials[count].loss)
    kept = replace(train, features=train.features[_choose(train, horizon)[:best]])
    held_out = HeldOut.of(trials[best].scores, train, horizon)
    return LinearModel.fit(kept, horizon).model_copy(update={"cross_validated": held_out})
