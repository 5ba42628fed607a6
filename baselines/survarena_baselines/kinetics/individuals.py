"""Each patient's own parameters: the posterior mode under a given population."""

import numpy as np
import pandas as pd
from numba.extending import register_jitable

from survarena_baselines.kinetics.curves import likelihood, rates_of, relative_size
from survarena_baselines.kinetics.marginal import normal_points
from survarena_baselines.kinetics.population import Observations, Population
from survarena_scoring.entry import Floats
from survarena_scoring.machine import compiled

STARTS = 4


@register_jitable
def _newton_step(
    kind: int,
    data: Observations,
    patient: int,
    phi: Floats,
    mean: Floats,
    omega: Floats,
    sigma: float,
) -> Floats:
    """Gauss-Newton, solved by elimination since there are at most three unknowns."""
    size, rates = len(omega), rates_of(kind, phi)
    terms, system = likelihood(kind, data, patient, phi, sigma), np.zeros((size, size + 1))
    for k in range(size):
        system[k, k] = omega[k] ** -2
        system[k, size] = terms[2 + k] - (phi[k] - mean[k]) / omega[k] ** 2
    for scan in range(data.offsets[patient], data.offsets[patient + 1]):
        slopes = relative_size(kind, rates, data.since[scan])
        for k in range(size):
            for j in range(size):
                system[k, j] += slopes[1 + k] * slopes[1 + j] * (data.ts0[patient] / sigma) ** 2
    for k in range(size):
        for other in range(size):
            share = system[other, k] / system[k, k] * (other != k)
            for j in range(size + 1):
                system[other, j] -= share * system[k, j]
    return np.array([system[k, size] / system[k, k] for k in range(size)])


@register_jitable
def _posterior(
    kind: int,
    data: Observations,
    patient: int,
    phi: Floats,
    mean: Floats,
    omega: Floats,
    sigma: float,
) -> float:
    total: float = likelihood(kind, data, patient, phi, sigma)[0]
    for k in range(len(omega)):
        total -= ((phi[k] - mean[k]) / omega[k]) ** 2 / 2
    return total


@compiled
def _modes(
    kind: int, data: Observations, means: Floats, omega: Floats, sigma: float, points: Floats
) -> Floats:
    """A posterior can have two peaks, so the climb starts from the best few of many points."""
    modes = means.copy()
    for patient in range(len(means)):
        prior = means[patient], omega, sigma
        starts = means[patient] + points * omega
        heights = np.array([_posterior(kind, data, patient, phi, *prior) for phi in starts])
        best = _posterior(kind, data, patient, modes[patient], *prior)
        for _ in range(STARTS):
            phi, height = starts[heights.argmax()], heights.max()
            heights[heights.argmax()] = -np.inf
            for _ in range(200):
                step = _newton_step(kind, data, patient, phi, *prior)
                while (
                    np.abs(step).max() > 1e-8
                    and not _posterior(kind, data, patient, phi + step, *prior) > height
                ):
                    step = np.clip(step / 2, -2, 2)
                if not np.abs(step).max() > 1e-8:
                    break
                phi = phi + step
                height = _posterior(kind, data, patient, phi, *prior)
            if height > best:
                best, modes[patient] = height, phi
    return modes


def posterior_modes(
    population: Population, data: Observations, covariates: Floats | None = None
) -> Floats:
    """(patients, parameters). A patient with only a baseline gets the typical values."""
    omega, means = np.array(population.omega), population.means(len(data.ts0), covariates)
    points = 1.3 * normal_points(96, len(omega))
    return _modes(population.model.kind, data, means, omega, population.sigma, points)


def individuals(
    population: Population, data: Observations, covariates: Floats | None = None
) -> pd.DataFrame:
    """A row for each patient, blank without a measurable baseline. No row depends on another."""
    model, phi = population.model, posterior_modes(population, data, covariates)
    phi[np.isnan(data.ts0)] = np.nan
    regrowth = model.time_to_regrowth(phi)
    return pd.DataFrame(model.natural(phi), columns=model.names).assign(
        ts0=data.ts0,
        baseline_time=data.tau,
        time_to_regrowth=data.tau + np.maximum(regrowth, 0),
        never_shrinks=regrowth < 0,
        scans=data.counts,
    )
