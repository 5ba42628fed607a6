"""DeepSurv, Cox-Time, DeepHit, logistic hazard and PC-Hazard: five losses for one perceptron."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from survarena_baselines import training
from survarena_baselines.tabular.learners import Problem
from survarena_baselines.tabular.predictors import Binned, Perceptron, Proportional, with_time

BINS = 10
BATCH = 512
RATE = 0.02
# DeepHit's ranking loss: its weight beside the likelihood, and its softness.
RANKING, SOFTNESS = 0.2, 0.5


class Outcomes:
    """`exposure` is the share of each bin that a patient lived through; `hit` marks the event's."""

    def __init__(self, time: Tensor, event: Tensor, edges: Tensor) -> None:
        self.time, self.event = time, event
        self.exposure = ((time[:, None] - edges[:-1]) / edges.diff()).clamp(0, 1)
        last = (torch.searchsorted(edges, time) - 1).clamp(0, len(edges) - 2)
        self.hit = nn.functional.one_hot(last, len(edges) - 1) * event[:, None]
        # In discrete time, one censored in the second half of a bin counts as having survived it.
        self.survived = (self.exposure >= 0.5) * (1 - self.hit)


def _deepsurv(out: Tensor, y: Outcomes) -> Tensor:
    at_risk = out.T.masked_fill(y.time[None, :] < y.time[:, None], -torch.inf).logsumexp(dim=1)
    return ((at_risk - out[:, 0]) * y.event).mean()


def _coxtime_baseline(out: Tensor, y: Outcomes) -> Tensor:
    at_risk = (out + y.exposure.clamp(1e-12).log()).logsumexp(dim=0)
    return y.hit.sum(dim=0).clamp(1e-12).log() - at_risk


def _coxtime(out: Tensor, y: Outcomes) -> Tensor:
    """The partial likelihood of a relative hazard g(t, x) that is constant within each bin."""
    return -((out + _coxtime_baseline(out, y)) * y.hit).sum(dim=1).mean()


def _deephit(out: Tensor, y: Outcomes) -> Tensor:
    mass = out.softmax(dim=1)
    possible = torch.where(
        y.event[:, None] > 0,
        nn.functional.pad(y.hit, (0, 1)),
        1 - nn.functional.pad(y.survived, (0, 1)),
    )
    likelihood = -(mass * possible).sum(dim=1).clamp(1e-12).log().mean()
    by_then = y.hit @ mass[:, :-1].cumsum(dim=1).T  # patient j's risk by patient i's event
    pairs = y.event[:, None] * (y.time[:, None] < y.time[None, :])
    return (
        likelihood
        + RANKING * (pairs * ((by_then - by_then.diagonal()[:, None]) / SOFTNESS).exp()).mean()
    )


def _logistic_hazard(out: Tensor, y: Outcomes) -> Tensor:
    return (y.hit * softplus(-out) + y.survived * softplus(out)).sum(dim=1).mean()


def _pc_hazard(out: Tensor, y: Outcomes) -> Tensor:
    return (y.exposure * softplus(out) - y.hit * softplus(out).clamp(1e-12).log()).sum(dim=1).mean()


LOSSES: dict[str, Callable[[Tensor, Outcomes], Tensor]] = {
    "deepsurv": _deepsurv,
    "coxtime": _coxtime,
    "deephit": _deephit,
    "logistic-hazard": _logistic_hazard,
    "pc-hazard": _pc_hazard,
}


def train(
    kind: str, problem: Problem, width: int, dropout: float, decay: float, epochs: int
) -> Proportional | Binned:
    """One hidden layer."""
    device = training.device()
    inner = np.quantile(problem.time[problem.event], np.arange(1, BINS) / BINS)
    edges = np.unique(np.array([0, *inner, problem.time.max()], np.float32)).astype(float)
    bins, patients = len(edges) - 1, len(problem.time)
    inputs = (
        with_time(problem.matrix, bins).reshape(patients, bins, -1)
        if kind == "coxtime"
        else problem.matrix
    )
    x, time, event, cuts = (
        torch.tensor(array, dtype=torch.float32, device=device)
        for array in (inputs, problem.time, problem.event, edges)
    )
    outputs = {"deepsurv": 1, "coxtime": 1, "deephit": bins + 1}.get(kind, bins)
    with training.seeded(problem.seed):
        first, last = nn.Linear(x.shape[-1], width), nn.Linear(width, outputs)
        network = nn.Sequential(first, nn.ReLU(), nn.Dropout(dropout), last, nn.Flatten()).to(
            device
        )
        everyone = Outcomes(time, event, cuts)
        if kind in ("logistic-hazard", "pc-hazard"):  # start from the hazards of the whole cohort
            rate = (everyone.hit.sum(dim=0) + 0.5) / (everyone.exposure.sum(dim=0) + 0.5)
            last.bias.data = rate.expm1().log()
        groups: list[dict[str, Any]] = [
            {"params": [first.weight, last.weight], "weight_decay": decay, "lr": RATE},
            {"params": [first.bias, last.bias], "lr": RATE},
        ]

        def loss(rows: Tensor) -> Tensor:
            return LOSSES[kind](network(x[rows]), Outcomes(time[rows], event[rows], cuts))

        training.train(network, groups, loss, patients, BATCH, epochs)
    perceptron = Perceptron(
        layers=[(layer.weight.tolist(), layer.bias.tolist()) for layer in (first, last)]
    )
    if kind == "deepsurv":
        return problem.proportional(perceptron)
    baseline = _coxtime_baseline(network(x), everyone).tolist() if kind == "coxtime" else []
    return Binned(kind=kind, network=perceptron, edges=edges.tolist(), baseline=baseline)
