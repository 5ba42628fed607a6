"""The marginal likelihood and its gradient, by adaptive importance sampling.

Each patient's points are a quasi-random set, stretched over a heavy-tailed copy of that
patient's posterior, with a share drawn from the population to catch what the copy misses.
"""

import math

import numpy as np
from scipy import special

from survarena_baselines.kinetics.curves import likelihood
from survarena_baselines.kinetics.population import LIMIT_MM, Observations, Population
from survarena_scoring.entry import Floats
from survarena_scoring.machine import compiled
from survarena_scoring.threads import over_ranges

# Of every so many points, one follows the population and one a wider copy of the posterior.
_ONE_IN = 4
_SETS = 127
_NARROW, _WIDE = 1.1, 2.2


def normal_points(count: int, size: int) -> Floats:
    """Evenly spread standard normal points: Roberts' additive sequence."""
    root = {2: 1.324717957244746, 3: 1.2207440846057596}[size]
    steps = np.arange(1, count + 1)[:, None] * root ** -np.arange(1.0, size + 1)
    return np.asarray(special.ndtri((0.5 + steps) % 1))


@compiled
def _integrate(
    kind: int,
    data: Observations,
    means: Floats,
    omega: Floats,
    sigma: float,
    centres: Floats,
    factors: Floats,
    point_sets: Floats,
    start: int,
    stop: int,
    sums: Floats,
    second: Floats,
) -> None:
    """`sums` gets log L, then the posterior means of the squared error, η, ∇ and η∇."""
    size = len(omega)
    phi, white = np.empty(size), np.empty(size)
    count = point_sets.shape[1]
    weights, found = np.empty(count), np.empty((count, 1 + 2 * size))
    for patient in range(start, stop):
        points, factor, widths = point_sets[patient % len(point_sets)], factors[patient], 1.0
        for k in range(size):
            widths *= omega[k] / factor[k, k]
        narrow, wide = (_ONE_IN - 2) * widths / _NARROW**size, widths / _WIDE**size
        for index in range(len(points)):
            stratum = index * _ONE_IN // len(points)
            distance = prior = 0.0
            for k in range(size):
                phi[k] = means[patient, k] + omega[k] * points[index, k]
                if stratum:
                    phi[k] = centres[patient, k]
                    for j in range(k + 1):
                        phi[k] += (
                            factor[k, j] * points[index, j] * (_WIDE if stratum == 1 else _NARROW)
                        )
            for k in range(size):
                white[k] = phi[k] - centres[patient, k]
                for j in range(k):
                    white[k] -= factor[k, j] * white[j]
                white[k] /= factor[k, k]
                distance += white[k] ** 2 / 2
                found[index, 1 + k] = phi[k] - means[patient, k]
                prior += (found[index, 1 + k] / omega[k]) ** 2 / 2
            proposal = math.exp(-prior) + wide * math.exp(-distance / _WIDE**2)
            proposal += narrow * math.exp(-distance / _NARROW**2)
            terms = likelihood(kind, data, patient, phi, sigma)
            weights[index] = terms[0] - prior - math.log(proposal / _ONE_IN)
            found[index, 0] = terms[1]
            for k in range(size):
                found[index, 1 + size + k] = terms[2 + k]
        top, total = weights.max(), 0.0
        row, moments = sums[patient], second[patient]
        for index in range(len(points)):
            if weights[index] > top - 30:
                weight = math.exp(weights[index] - top)
                total += weight
                for column in range(1 + 2 * size):
                    row[1 + column] += weight * found[index, column]
                for k in range(size):
                    eta = weight * found[index, 1 + k]
                    row[2 + 2 * size + k] += eta * found[index, 1 + size + k]
                    for j in range(size):
                        moments[k, j] += eta * found[index, 1 + j]
        row /= total
        moments /= total
        row[0] = top + math.log(total / len(points))


class Marginal:
    def __init__(
        self, data: Observations, covariates: Floats, centres: Floats, covariance: Floats
    ) -> None:
        self.data, self.covariates = data, covariates
        self.centres, self.covariance = centres, covariance + 1e-3 * np.eye(centres.shape[1])
        size = centres.shape[1]
        # Patients take successive stretches of one sequence, so that their errors cancel.
        count = 512 if size == 2 else 1024
        self.points = normal_points(_SETS * count, size).reshape(_SETS, count, size)
        self.measured = np.bincount(data.patient, data.size >= LIMIT_MM)

    def __call__(self, population: Population, adapt: bool = False) -> tuple[float, Floats]:
        """The log-likelihood, and each patient's gradient by `Population.to_vector`."""
        (patients, size), omega, sigma = (
            self.centres.shape,
            np.array(population.omega),
            population.sigma,
        )
        means = population.means(patients, self.covariates)
        sums, second = np.zeros((patients, 2 + 3 * size)), np.zeros((patients, size, size))
        proposal = self.centres, np.linalg.cholesky(self.covariance), self.points
        arguments = population.model.kind, self.data, means, omega, sigma, *proposal
        over_ranges(lambda start, stop: _integrate(*arguments, start, stop, sums, second), patients)
        eta, slope, eta_slope = np.split(sums[:, 2:], 3, axis=1)
        # By Stein's identity each derivative has two forms. One is precise where the scans pin a
        # parameter down and the other where they do not, so they are blended by shrinkage.
        variance = omega**2
        loose = np.minimum(self.covariance.diagonal(axis1=1, axis2=2) / variance, 1)
        by_mean = (1 - loose) * eta / variance + loose * slope
        squares = second.diagonal(axis1=1, axis2=2)
        by_variance = ((1 - loose) * (squares / variance - 1) + loose * eta_slope) / (2 * variance)
        by_sigma = (sums[:, 1] - self.data.counts) / sigma
        by_effect = (self.covariates[:, :, None] * by_mean[:, None, :2]).reshape(patients, -1)
        if adapt:
            self.centres = means + eta
            self.covariance = (
                0.8 * (second - eta[:, :, None] * eta[:, None, :]) + 0.2 * self.covariance
            )
        total = sums[:, 0].sum() - self.measured.sum() * math.log(sigma)
        return float(total), np.column_stack([by_mean, by_variance, by_sigma, by_effect])
