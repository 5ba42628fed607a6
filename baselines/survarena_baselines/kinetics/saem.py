"""Stochastic approximation EM, with sizes below the limit left-censored."""

import math

import numpy as np

from survarena_baselines.kinetics.curves import likelihood
from survarena_baselines.kinetics.population import Model, Observations, Population
from survarena_scoring.entry import Floats
from survarena_scoring.machine import compiled

EXPLORING, SMOOTHING = 200, 100
# At first, variances shrink by at most this much a step, so that early noise cannot trap them.
ANNEALING = 0.96
SMALLEST_OMEGA = 0.05
_START = {
    Model.STEIN: [0.3, 0.03],
    Model.FRACTION: [0.4, 0.05, 0.5],
    Model.CLARET: [0.3, 0.03, 0.2],
}


@compiled
def _sweep(
    kind: int,
    data: Observations,
    means: Floats,
    omega: Floats,
    sigma: float,
    phi: Floats,
    steps: Floats,
    rng: np.random.Generator,
) -> float:
    """Move each patient's `phi` by Metropolis-Hastings; return the sum of squared errors.

    One draw from the population, then a random walk in each parameter and one in all of them, with
    steps that each patient adapts.
    """
    size, total = len(omega), 0.0
    trial = np.empty(size)
    for patient in range(len(phi)):
        current, squares = likelihood(kind, data, patient, phi[patient], sigma)[:2]
        for move in range(-1, size + 1):
            prior = 0.0
            for k in range(size):
                trial[k] = phi[patient, k]
                if move < 0:
                    trial[k] = means[patient, k] + omega[k] * rng.standard_normal()
                elif move in (k, size):
                    trial[k] += (
                        steps[patient, k] * rng.standard_normal() * (0.6 if move == size else 1)
                    )
                    old, new = phi[patient, k] - means[patient, k], trial[k] - means[patient, k]
                    prior += (old * old - new * new) / (2 * omega[k] ** 2)
            proposed, new_squares = likelihood(kind, data, patient, trial, sigma)[:2]
            accepted = -rng.standard_exponential() < proposed - current + prior
            if accepted:
                phi[patient], current, squares = trial, proposed, new_squares
            if 0 <= move < size:
                steps[patient, move] *= 1.06 if accepted else 0.96
        total += squares
    return total * sigma**2


def saem(
    data: Observations, model: Model, covariates: Floats, seed: int
) -> tuple[Population, Floats, Floats]:
    """The population, and each patient's posterior mean and covariance."""
    rng, patients = np.random.default_rng(seed), len(data.ts0)
    start = np.log(_START[model])
    size = len(start)
    design = np.column_stack([np.ones(patients), covariates])
    solver = np.linalg.pinv(design)
    means, omega, sigma = (
        np.tile(start, (patients, 1)),
        np.ones(size),
        0.25 * float(np.median(data.ts0)),
    )
    phi, steps = means.copy(), np.full((patients, size), 0.5)
    first, second, errors = phi, np.zeros((patients, size, size)), 0.0
    for iteration in range(-5, EXPLORING + SMOOTHING):
        squares = _sweep(model.kind, data, means, omega, sigma, phi, steps, rng)
        if iteration < 0:
            continue
        gain = 1 / max(1, iteration - EXPLORING + 1)
        first, errors = first + gain * (phi - first), errors + gain * (squares - errors)
        second += gain * (phi[:, :, None] * phi[:, None, :] - second)
        coefficients = solver @ first
        coefficients[1:, 2:], coefficients[0, 2:] = 0, first[:, 2:].mean(axis=0)
        means = design @ coefficients
        variance = (second.diagonal(axis1=1, axis2=2) - 2 * means * first + means**2).mean(axis=0)
        floor = ANNEALING if iteration < EXPLORING // 2 else 0
        omega = np.sqrt(np.maximum(variance, np.maximum(floor * omega**2, SMALLEST_OMEGA**2)))
        sigma = math.sqrt(max(errors / len(data.size), floor * sigma**2, 1e-6))
    population = Population(
        model=model,
        typical=coefficients[0].tolist(),
        omega=omega.tolist(),
        sigma=sigma,
        effects=coefficients[1:, :2].tolist(),
    )
    return population, first, second - first[:, :, None] * first[:, None, :]
