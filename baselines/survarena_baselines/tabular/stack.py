"""A stack of the tabular models, weighted by their held-out predictions on the training split."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field
from scipy import optimize, special

from survarena_baselines.interface import CannotFit, HeldOut, Training
from survarena_baselines.tabular.fuzzy import FuzzyModel
from survarena_baselines.tabular.likelihoods import horizon_weights
from survarena_baselines.tabular.linear import LinearModel, held_out_folds
from survarena_baselines.tabular.perceptrons import PerceptronModel
from survarena_baselines.tabular.tuning import Search, TunedModel
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.data_block import VOLUME
from survarena_cohort.extras import installed
from survarena_scoring.entry import Entry, Flags, Floats

Member = Annotated[
    LinearModel | PerceptronModel | FuzzyModel | TunedModel, Field(discriminator="kind")
]
TREES = Search(candidates=6, repeats=1, folds=3, metric="ibs")
# A Dirichlet prior on the weights. The members agree so closely that the data alone would let
# chance pick one of them.
PRIOR = 1.0


def _candidates(train: Cohort, how: Training) -> dict[str, Callable[[Cohort], Member]]:
    horizon, volume = how.horizon, VOLUME in train.features and is_number(train.features[VOLUME])
    found: dict[str, Callable[[Cohort], Member]] = {
        "linear": partial(LinearModel.fit, horizon=horizon),
        "xgboost": lambda part: TunedModel.fit("xgboost", part, horizon, TREES, how.baseline.seed),
    }
    if volume:
        found["fuzzy"] = partial(FuzzyModel.fit, horizon=horizon)
    if installed("deep"):
        for name, model in (("mtlr", "mtlr-emr-volume"), ("selu", "selu-emr")):
            found[name] = partial(PerceptronModel.fit, model, how=how)
    return found


def mixing_weights(probabilities: Floats, weights: Floats, case: Flags) -> Floats:
    """The convex mixture of (members, patients) with the best weighted likelihood."""
    given = np.where(case, probabilities, 1 - probabilities).clip(1e-9)

    def objective(logits: Floats) -> float:
        shares = special.log_softmax(logits)
        return float(-(weights @ np.log(np.exp(shares) @ given)) - PRIOR * shares.sum())

    return np.asarray(special.softmax(optimize.minimize(objective, np.zeros(len(given))).x))


class Part(BaseModel):
    weight: float
    # Of its risk on the training patients, since each kind of model has a scale of its own.
    spread: float
    model: Member


class StackModel(BaseModel):
    kind: Literal["stack"] = "stack"
    parts: dict[str, Part]
    cross_validated: HeldOut

    @classmethod
    def fit(cls, train: Cohort, how: Training) -> Self:
        candidates, folds = _candidates(train, how), held_out_folds(train, how.horizon)
        held_out = {}
        for done, (name, fit) in enumerate(candidates.items()):
            how.bench.progress("Member", done, len(candidates))
            binary = np.empty(len(train.ids))
            try:
                for held in folds:
                    binary[held] = fit(train.take(~held)).predict("", train.features[held]).binary
            except CannotFit:  # too few patients for this one; the linear model always fits
                continue
            held_out[name] = binary
        probabilities = np.array(list(held_out.values()))
        shares = mixing_weights(
            probabilities, *horizon_weights(train.time, train.event, how.horizon)
        )
        parts = {}
        for name, share in zip(held_out, shares, strict=True):
            model = candidates[name](train)
            spread = model.predict("", train.features).risk.std()
            parts[name] = Part(weight=share, spread=spread or 1, model=model)
        return cls(
            parts=parts, cross_validated=HeldOut.of(shares @ probabilities, train, how.horizon)
        )

    def predict(self, name: str, features: pd.DataFrame) -> Entry:
        binary, risk, curves = [], [], []
        for part in self.parts.values():
            entry = part.model.predict(name, features)
            assert entry.curves is not None
            binary.append(part.weight * entry.binary)
            risk.append(part.weight * entry.risk / part.spread)
            curves.append(part.weight * entry.curves)
        return Entry(name, np.sum(binary, 0), np.sum(risk, 0), np.sum(curves, 0), baseline=True)
