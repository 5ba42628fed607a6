"""The `linear` baseline: ridge logistic regression for `binary`, ridge Cox for risk and curves."""

from collections.abc import Callable
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from survarena_baselines.interface import HeldOut
from survarena_baselines.tabular.encoding import Encoding
from survarena_baselines.tabular.likelihoods import Cox, Loss, logistic_loss, ridge_path, score_of
from survarena_baselines.tabular.predictors import LinearScore, proportional_curves
from survarena_cohort.cohort import Cohort
from survarena_scoring.entry import Entry, Flags, Floats, Indices
from survarena_scoring.protocol import curve_months

FOLDS = 5
PENALTIES = tuple(np.logspace(5, -1, 13))
# The search stops once this many penalties in a row did worse; weaker ones are the slow ones.
PATIENCE = 3


def folds_of(train: Cohort, horizon: float) -> Indices:
    """Patients dealt out in order of outcome: stratified, and the same whatever their ids."""
    content = pd.util.hash_pandas_object(train.features, index=False).to_numpy()
    order = np.lexsort((content, train.time, train.event, train.time <= horizon))
    return np.argsort(order) % FOLDS


class _Search:
    """Cross-validation of the penalty, with the encoding learnt again in each fold."""

    def __init__(self, train: Cohort, features: pd.DataFrame, horizon: float) -> None:
        folds = folds_of(train, horizon)
        self.train = train
        self.held = [folds == fold for fold in np.unique(folds)]
        self.matrices = [Encoding.fit(features[~held]).matrix(features) for held in self.held]

    def best(self, loss_of: Callable[[Floats, Flags], Loss]) -> tuple[float, Floats]:
        """The penalty with the best held-out likelihood, and the held-out scores under it."""
        time, event = self.train.time, self.train.event
        folds = list(zip(self.matrices, self.held, strict=True))
        paths = [ridge_path(x[~h], loss_of(time[~h], event[~h]), PENALTIES) for x, h in folds]
        judges = [loss_of(time[held], event[held]) for held in self.held]
        tried: list[tuple[float, float, Floats]] = []
        for penalty, *fits in zip(PENALTIES, *paths, strict=True):
            scores = np.empty(len(time))
            for (matrix, held), fit in zip(folds, fits, strict=True):
                scores[held] = score_of(matrix[held], fit)
            total = sum(judge(scores[h])[0] for judge, h in zip(judges, self.held, strict=True))
            tried.append((total, penalty, scores))
            best = int(np.argmin([trial[0] for trial in tried]))
            if len(tried) - best > PATIENCE and total > tried[best][0] + 2:
                break
        return tried[best][1:]


class LinearModel(BaseModel):
    model: Literal["linear"] = "linear"
    encoding: Encoding
    logistic: list[float]
    logistic_penalty: float
    cox: list[float]
    cox_penalty: float
    baseline_hazard: list[float]
    cross_validated: HeldOut

    @classmethod
    def fit(cls, train: Cohort, names: list[str], horizon: float) -> Self:
        features = train.features[names]
        search = _Search(train, features, horizon)
        encoding = Encoding.fit(features)
        matrix = encoding.matrix(features)

        def binary_loss(time: Floats, event: Flags) -> Loss:
            return logistic_loss(time, event, horizon)

        logistic_penalty, held_out = search.best(binary_loss)
        [logistic] = ridge_path(matrix, binary_loss(train.time, train.event), [logistic_penalty])
        cox_penalty, _ = search.best(Cox)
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
