"""The fuzzy models: one linear model for small tumours and one for large, softly joined."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from survarena_baselines.interface import HeldOut, require_outcomes
from survarena_baselines.tabular.encoding import Encoding
from survarena_baselines.tabular.likelihoods import logistic_loss, ridge_path
from survarena_baselines.tabular.linear import LinearModel
from survarena_baselines.tabular.predictors import LinearScore
from survarena_cohort.cohort import Cohort
from survarena_cohort.data_block import VOLUME
from survarena_scoring.entry import Entry

TEXTURES = [
    "original_glszm_SizeZoneNonUniformity",
    "original_glszm_ZoneVariance",
    "original_glrlm_LongRunHighGrayLevelEmphasis",
]
# For each patient. Volume separates the halves perfectly, so only the penalty makes the gate soft.
GATE_PENALTY = 0.01


class FuzzyModel(BaseModel):
    kind: Literal["fuzzy"] = "fuzzy"
    volume: Encoding
    gate: LinearScore
    small: LinearModel
    large: LinearModel
    cross_validated: HeldOut = HeldOut(None, None)

    @classmethod
    def fit(cls, train: Cohort, horizon: float) -> Self:
        volumes, patients = train.features[[VOLUME]], len(train.ids)
        large = (volumes[VOLUME] > volumes[VOLUME].median()).to_numpy()
        halves = [train.take(rows) for rows in (~large, large)]
        for half in halves:
            require_outcomes(half, horizon, "each side of the median volume")
        encoding = Encoding.fit(volumes)
        # With everyone followed to the horizon, this is the plain likelihood of being large.
        loss = logistic_loss(np.ones(patients), large, 1)
        [gate] = ridge_path(encoding.matrix(volumes), loss, [GATE_PENALTY * patients])
        small_model, large_model = (LinearModel.fit(half, horizon) for half in halves)
        weights = LinearScore(weights=gate.tolist())
        return cls(volume=encoding, gate=weights, small=small_model, large=large_model)

    def predict(self, name: str, features: pd.DataFrame) -> Entry:
        """Absolute risks are mixed, since two Cox models' relative risks share no scale."""
        share = special.expit(self.gate.score(self.volume.matrix(features)))
        small, large = (model.predict(name, features) for model in (self.small, self.large))
        assert small.curves is not None and large.curves is not None
        curves = small.curves + share[:, None] * (large.curves - small.curves)
        binary = small.binary + share * (large.binary - small.binary)
        return Entry(name, binary, 1 - curves[:, -1], curves, baseline=True)
