"""The `linear` baseline: ridge logistic regression for `binary`, ridge Cox for risk and curves."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from survarena_baselines.interface import HeldOut
from survarena_baselines.tabular.encoding import Encoding
from survarena_baselines.tabular.likelihoods import (
    Cox,
    Loss,
    logistic_loss,
    one_blas_thread,
    ridge_path,
    score_of,
)
from survarena_baselines.tabular.predictors import LinearScore, proportional_curves
from survarena_cohort.cohort import Cohort
from survarena_scoring.entry import Entry, Flags, Floats
from survarena_scoring.protocol import curve_months
from survarena_scoring.threads import in_threads

FOLDS = 5
PENALTIES = tuple(np.logspace(5, -1, 13))
# The search stops once this many penalties in a row did worse; weaker ones are the slow ones.
PATIENCE = 3


def held_out_folds(train: Cohort, horizon: float) -> list[Flags]:
    """Patients dealt out in order of outcome: stratified, and the same whatever their ids."""
    content = pd.util.hash_pandas_object(train.features, index=False).to_numpy()
    order = np.lexsort((content, train.time, train.event, train.time <= horizon))
    folds = np.argsort(order) % FOLDS
    return [folds == fold for fold in np.unique(folds)]


class Trial(NamedTuple):
    """A penalty, with the held-out loss and scores under it."""

    loss: float
    penalty: float
    scores: Floats


def best_penalty(
    train: Cohort, folds: list[tuple[Floats, Flags]], loss_of: Callable[[Floats, Flags], Loss]
) -> Trial:
    """Each fold is everyone's matrix as learnt without some patients, and those patients."""
    time, event = train.time, train.event
    paths = [ridge_path(x[~h], loss_of(time[~h], event[~h]), PENALTIES) for x, h in folds]
    judges = [(loss_of(time[held], event[held]), held) for _, held in folds]
    tried: list[Trial] = []
    for penalty in PENALTIES:
        with one_blas_thread():  # here too, or the threads would each restore another's limit
            fits = in_threads(next, paths, folds[0][0].size)
        scores = np.empty(len(time))
        for (matrix, held), fit in zip(folds, fits, strict=True):
            scores[held] = score_of(matrix, fit)[held]
        tried.append(Trial(sum(judge(scores[held])[0] for judge, held in judges), penalty, scores))
        best = int(np.argmin([trial.loss for trial in tried]))
        if len(tried) - best > PATIENCE and tried[-1].loss > tried[best].loss + 2:
            break
    return tried[best]


class LinearModel(BaseModel):
    kind: Literal["linear"] = "linear"
    encoding: Encoding
    logistic: list[float]
    logistic_penalty: float
    cox: list[float]
    cox_penalty: float
    baseline_hazard: list[float]
    cross_validated: HeldOut

    @classmethod
    def fit(cls, train: Cohort, horizon: float) -> Self:
        features, encoding = train.features, Encoding.fit(train.features)
        matrix, binary_loss = encoding.matrix(features), partial(logistic_loss, horizon=horizon)
        folds = in_threads(
            lambda held: (Encoding.fit(features[~held]).matrix(features), held),
            held_out_folds(train, horizon),
            features.size,
        )
        _, logistic_penalty, held_out = best_penalty(train, folds, binary_loss)
        [logistic] = ridge_path(matrix, binary_loss(train.time, train.event), [logistic_penalty])
        cox_penalty = best_penalty(train, folds, Cox).penalty
        likelihood = Cox(train.time, train.event)
        [cox] = ridge_path(matrix, likelihood, [cox_penalty])
        hazard = likelihood.baseline_hazard(score_of(matrix, cox), curve_months(horizon))
        return cls(
            encoding=encoding,
            logistic=logistic.tolist(),
            logistic_penalty=logistic_penalty,
            cox=cox.tolist(),
            cox_penalty=cox_penalty,
            baseline_hazard=hazard.tolist(),
            cross_validated=HeldOut.of(held_out, train, horizon),
        )

    def predict(self, name: str, features: pd.DataFrame) -> Entry:
        matrix = self.encoding.matrix(features)
        logit, risk = (LinearScore(weights=c).score(matrix) for c in (self.logistic, self.cox))
        curves = proportional_curves(risk, self.baseline_hazard)
        return Entry(name, special.expit(logit), risk, curves, baseline=True)
