"""What the RADCURE entries' networks put out: a logit for the horizon, or a score for each bin."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field
from scipy import special

from survarena_baselines.tabular.likelihoods import Cox, horizon_weights
from survarena_baselines.tabular.predictors import hazard_from_bins, risk_and_curves
from survarena_cohort.outcomes import Outcomes
from survarena_scoring.entry import Entry, Floats
from survarena_scoring.protocol import curve_months

if TYPE_CHECKING:
    from torch import Tensor

# From the outputs for some training patients, and their rows, to their mean loss.
Loss = Callable[["Tensor", "Tensor"], "Tensor"]


class BinaryHead(BaseModel):
    """Its curves pass through the predicted probability, in the shape of the cohort's hazard."""

    kind: Literal["binary"] = "binary"
    horizon: float
    shape: list[float]

    @classmethod
    def fit(cls, train: Outcomes, horizon: float) -> Self:
        everyone_alike = np.zeros(len(train.time))
        hazard = Cox(train.time, train.event).baseline_hazard(everyone_alike, curve_months(horizon))
        return cls(horizon=horizon, shape=(hazard / hazard[-1]).tolist())

    def start(self, train: Outcomes) -> Floats:
        """The biases with which every patient gets the cohort's own risk."""
        weights, case = horizon_weights(train.time, train.event, self.horizon)
        return np.atleast_1d(special.logit(np.average(case, weights=weights)))

    def loss(self, train: Outcomes) -> Loss:
        import torch
        from torch.nn.functional import binary_cross_entropy_with_logits as entropy

        found = horizon_weights(train.time, train.event, self.horizon)
        weights, case = (torch.tensor(array, dtype=torch.float32) for array in found)
        return lambda out, rows: entropy(out[:, 0], case[rows].to(out), weights[rows].to(out))

    def entry(self, name: str, outputs: Floats) -> Entry:
        curves = np.exp(-np.logaddexp(0, outputs) * self.shape)
        return Entry(name, special.expit(outputs[:, 0]), outputs[:, 0], curves, baseline=True)


class MtlrHead(BaseModel):
    """Multitask logistic regression (Yu et al. 2011): a bin's logit sums the scores from it on."""

    kind: Literal["mtlr"] = "mtlr"
    horizon: float
    edges: list[float]

    @classmethod
    def fit(cls, train: Outcomes, horizon: float, bins: int | None = None) -> Self:
        deaths = train.time[train.event]
        bins = bins or math.ceil(math.sqrt(len(deaths)))
        ends = np.quantile(deaths, np.arange(1, bins + 1) / bins)
        return cls(horizon=horizon, edges=[0, *np.unique(ends.clip(1e-6))])

    def _possible(self, train: Outcomes) -> Floats:
        """For each patient, the event's bin, or every bin from censoring on."""
        ends, bins = np.array(self.edges[1:]), np.arange(len(self.edges))
        died_in = bins == np.searchsorted(ends, train.time)[:, None]
        later = bins >= np.searchsorted(ends, train.time, "right")[:, None]
        return np.where(train.event[:, None], died_in, later) * 1.0

    def start(self, train: Outcomes) -> Floats:
        possible, mass = self._possible(train), np.ones(len(self.edges))
        for _ in range(20):  # self-consistency, which leads to the Kaplan-Meier estimate
            mass = 0.5 + mass * (possible / (possible @ mass)[:, None]).sum(axis=0)
        return np.asarray(-np.diff(np.log(mass)))

    def loss(self, train: Outcomes) -> Loss:
        import torch

        impossible = torch.tensor(self._possible(train) == 0)

        def loss(out: "Tensor", rows: "Tensor") -> "Tensor":
            logits = torch.nn.functional.pad(out.flip(1).cumsum(dim=1).flip(1), (0, 1))
            allowed = logits.masked_fill(impossible[rows].to(out.device), -torch.inf)
            return (logits.logsumexp(dim=1) - allowed.logsumexp(dim=1)).mean()

        return loss

    def entry(self, name: str, outputs: Floats) -> Entry:
        logits = np.pad(outputs[:, ::-1].cumsum(axis=1)[:, ::-1], [(0, 0), (0, 1)])
        months = curve_months(self.horizon)
        risk, curves = risk_and_curves(hazard_from_bins(logits), self.edges, months)
        return Entry(name, 1 - curves[:, -1], risk, curves, baseline=True)


Head = Annotated[BinaryHead | MtlrHead, Field(discriminator="kind")]
