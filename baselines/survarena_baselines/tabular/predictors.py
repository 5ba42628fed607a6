"""What a learner leaves behind: arrays from which risk and survival curves follow.

Only the forest and the boosted trees need their library to predict.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy import special

from survarena_scoring.entry import Floats


def proportional_curves(risk: Floats, hazard: Sequence[float]) -> Floats:
    return np.asarray(np.exp(-np.exp(risk.clip(max=500))[:, None] * np.array(hazard)))


class LinearScore(BaseModel):
    kind: Literal["linear"] = "linear"
    weights: list[float]  # the intercept first

    def score(self, matrix: Floats) -> Floats:
        """Summed row by row: BLAS can round equal patients apart, which would break their tie."""
        return np.asarray(self.weights[0] + (matrix * self.weights[1:]).sum(axis=1))


class BoostedTrees(BaseModel):
    kind: Literal["trees"] = "trees"
    booster: str  # XGBoost's JSON

    def score(self, matrix: Floats) -> Floats:
        import xgboost

        booster = xgboost.Booster(model_file=bytearray(self.booster.encode()))
        return np.asarray(booster.inplace_predict(matrix, predict_type="margin"), dtype=float)


_ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "selu": lambda x: (
        1.0507009873554805 * np.maximum(x, 0) + 1.7580993408473766 * np.expm1(np.minimum(x, 0))
    ),
}


class Perceptron(BaseModel):
    kind: Literal["perceptron"] = "perceptron"
    layers: list[tuple[list[list[float]], list[float]]]
    activation: Literal["relu", "elu", "selu"] = "relu"

    def outputs(self, matrix: Floats) -> Floats:
        for depth, (weights, bias) in enumerate(self.layers):
            matrix = _ACTIVATIONS[self.activation](matrix) if depth else matrix
            matrix = matrix @ np.array(weights).T + bias
        return matrix

    def score(self, matrix: Floats) -> Floats:
        return self.outputs(matrix)[:, 0]


class Proportional(BaseModel):
    """A log relative hazard, with the baseline's cumulative hazard at each month of the curves."""

    kind: Literal["proportional"] = "proportional"
    scorer: Annotated[LinearScore | BoostedTrees | Perceptron, Field(discriminator="kind")]
    hazard: list[float]

    def predict(self, matrix: Floats, months: Sequence[float]) -> tuple[Floats, Floats]:
        risk = self.scorer.score(matrix)
        return risk, proportional_curves(risk, self.hazard)


class Binned(BaseModel):
    """A network that gives survival at the edges of bins of time. Between edges the hazard is flat.

    Risk is minus the mean survival time up to the last edge.
    """

    kind: Literal["coxtime", "deephit", "logistic-hazard", "pc-hazard"]
    network: Perceptron
    edges: list[float]
    # For Cox-Time: the log of the baseline hazard in each bin.
    baseline: list[float] = []

    def _cumulative_hazard(self, matrix: Floats) -> Floats:
        if self.kind == "coxtime":
            logits = self.network.score(with_time(matrix, len(self.baseline))).reshape(
                len(matrix), -1
            )
            return np.asarray(np.exp((logits + self.baseline).clip(max=50)).cumsum(axis=1))
        logits = self.network.outputs(matrix)
        if self.kind == "deephit":
            return hazard_from_bins(logits)
        # A logistic hazard's -log(1 - h) and PC-Hazard's rate are both the softplus of the output.
        return np.asarray(np.logaddexp(0, logits).cumsum(axis=1))

    def predict(self, matrix: Floats, months: Sequence[float]) -> tuple[Floats, Floats]:
        return risk_and_curves(self._cumulative_hazard(matrix), self.edges, months)


def hazard_from_bins(logits: Floats) -> Floats:
    """The cumulative hazard at each bin's end, from the logits of the bins and of outliving all."""
    later = special.softmax(logits, axis=1)[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return np.asarray(-np.log(later.clip(1e-300, 1)))


def risk_and_curves(
    hazard: Floats, edges: Sequence[float], months: Sequence[float]
) -> tuple[Floats, Floats]:
    """From the cumulative hazard at each edge but the first, which is 0."""
    hazard = np.pad(hazard, [(0, 0), (1, 0)])
    shares = np.array([np.interp(months, edges, row) for row in np.eye(len(edges))])
    return -np.trapezoid(np.exp(-hazard), edges), np.exp(-hazard @ shares)


def with_time(matrix: Floats, bins: int) -> Floats:
    """Each row once for every bin, with the bin's place in time as a last column."""
    places = np.tile(np.linspace(-1.5, 1.5, bins), len(matrix))
    return np.column_stack([np.repeat(matrix, bins, axis=0), places])


class Forest(BaseModel):
    kind: Literal["forest"] = "forest"
    forest: Any

    def predict(self, matrix: Floats, months: Sequence[float]) -> tuple[Floats, Floats]:
        steps = self.forest.predict_survival_function(matrix, return_array=True)
        passed = np.searchsorted(self.forest.unique_times_, months, "right")
        survival = np.pad(steps, [(0, 0), (1, 0)], constant_values=1)
        widths = np.diff(self.forest.unique_times_, prepend=0)
        return -(survival[:, :-1] * widths).sum(axis=1), survival[:, passed]


Predictor = Annotated[Proportional | Binned | Forest, Field(discriminator="kind")]
