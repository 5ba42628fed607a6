"""Logistic and Cox likelihoods of a linear score, and the ridge fit that serves both."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy import optimize, special
from threadpoolctl import ThreadpoolController

from survarena_scoring.cpu import censoring_weights
from survarena_scoring.entry import Flags, Floats
from survarena_scoring.timeline import Timeline

# From each patient's score to the negative log-likelihood and its gradient.
Loss = Callable[[Floats], tuple[float, Floats]]

# NumPy and SciPy each have a pool of BLAS threads, and in a fit they would fight for the cores.
one_blas_thread = partial(ThreadpoolController().limit, limits=1, user_api="blas")


def horizon_weights(time: Floats, event: Flags, horizon: float) -> tuple[Floats, Flags]:
    """Each patient's censoring weight, 0 if censored early; and whether they are a case."""
    timeline = Timeline(time, event, horizon)
    weights = np.empty(len(time))
    weights[timeline.rows] = censoring_weights(timeline)
    return weights, event & (time <= horizon)


def logistic_loss(time: Floats, event: Flags, horizon: float) -> Loss:
    """Of the event by the horizon. Censoring weights keep the probabilities calibrated."""
    weights, case = horizon_weights(time, event, horizon)

    def loss(score: Floats) -> tuple[float, Floats]:
        value = weights @ (np.logaddexp(0, score) - case * score)
        return float(value), weights * (special.expit(score) - case)

    return loss


class Cox:
    """The partial likelihood, with Breslow's rule for tied times."""

    def __init__(self, time: Floats, event: Flags) -> None:
        self.event = event
        self.times, self.step = np.unique(time, return_inverse=True)
        self.deaths = np.bincount(self.step, event)

    def _log_at_risk(self, score: Floats) -> Floats:
        top = score.max()
        totals = np.bincount(self.step, np.exp(score - top))[::-1].cumsum()[::-1]
        return np.asarray(top + np.log(np.maximum(totals, 1e-300)))

    def __call__(self, score: Floats) -> tuple[float, Floats]:
        log_at_risk, top = self._log_at_risk(score), score.max()
        hazard = np.cumsum(self.deaths * np.exp(top - log_at_risk))
        value: float = self.deaths @ log_at_risk - score[self.event].sum()
        return float(value), np.asarray(np.exp(score - top) * hazard[self.step] - self.event)

    def baseline_hazard(self, score: Floats, months: Sequence[float]) -> Floats:
        """The cumulative hazard at `months` of a patient whose score is 0."""
        hazard = np.cumsum([0, *(self.deaths * np.exp(-self._log_at_risk(score)))])
        return np.asarray(hazard[np.searchsorted(self.times, months, "right")])


def score_of(matrix: Floats, coefficients: Floats) -> Floats:
    return np.asarray(coefficients[0] + matrix @ coefficients[1:])


def ridge_path(matrix: Floats, loss: Loss, penalties: Sequence[float]) -> Iterator[Floats]:
    """For each penalty, (intercept, *slopes) at the least loss + penalty × |slopes|² / 2."""
    coefficients = np.zeros(1 + matrix.shape[1])

    def objective(trial: Floats, penalty: float) -> tuple[float, Floats]:
        value, gradient = loss(score_of(matrix, trial))
        slopes = trial[1:]
        whole = np.concatenate([[gradient.sum()], gradient @ matrix + penalty * slopes])
        return (value + penalty * float(slopes @ slopes) / 2) / len(matrix), whole / len(matrix)

    for penalty in penalties:
        options = {"gtol": 1e-7, "ftol": 1e-12, "maxiter": 2000}
        with one_blas_thread():
            coefficients = optimize.minimize(
                objective, coefficients, (penalty,), "L-BFGS-B", jac=True, options=options
            ).x
        yield coefficients
