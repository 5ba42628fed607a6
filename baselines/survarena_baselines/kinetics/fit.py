"""Maximum likelihood for a kinetic model.

SAEM finds the region of the maximum. Newton steps on the marginal likelihood then remove its
Monte Carlo noise, give the standard errors, and show whether a maximum was really reached.
"""

from dataclasses import dataclass

import numpy as np

from survarena_baselines.interface import CannotFit
from survarena_baselines.kinetics.marginal import Marginal
from survarena_baselines.kinetics.population import LIMIT_MM, Model, Observations, Population
from survarena_baselines.kinetics.saem import SMALLEST_OMEGA, saem
from survarena_scoring.entry import Flags, Floats

FEWEST_PATIENTS = 10
MOST_STEPS, ADAPTING_STEPS = 30, 10
# Converged: Newton's last step was under a quarter of a standard error.
TOLERANCE = 0.25**2
# A typical log rate this uncertain, a factor of 50 either way, is not determined by the data.
WIDEST_SE = 2


@dataclass(frozen=True)
class Fit:
    """`covariance` is of `Population.to_vector`, with NaN for an ω held at its floor."""

    population: Population
    log_likelihood: float
    covariance: Floats
    problem: str | None


def _information(marginal: Marginal, population: Population, gradients: Floats) -> Floats:
    """The observed information, by differences of the gradient."""
    vector, total = population.to_vector(), gradients.sum(axis=0)
    steps = 0.01 / np.sqrt((gradients**2).sum(axis=0) + 1)
    moved = (
        marginal(population.with_vector(vector + step))[1].sum(axis=0) for step in np.diag(steps)
    )
    slopes = (total - np.array(list(moved))) / steps[:, None]
    return np.asarray((slopes + slopes.T) / 2)


def _inverse(information: Floats, free: Flags) -> Floats | None:
    block = information[np.ix_(free, free)]
    if not np.isfinite(block).all() or np.linalg.eigvalsh(block).min() <= 1e-9:
        return None
    inverse = np.zeros_like(information)
    inverse[np.ix_(free, free)] = np.linalg.inv(block)
    return inverse


def _climb(marginal: Marginal, population: Population) -> Fit:
    size = len(population.typical)
    vector = population.to_vector()
    floor = np.full(len(vector), -np.inf)
    floor[size : 2 * size], floor[2 * size] = SMALLEST_OMEGA**2, 1e-3
    scale = np.ones(len(vector))
    problem, unknown = (
        f"the likelihood was still rising after {MOST_STEPS} steps",
        np.nan * np.eye(len(vector)),
    )
    information, travelled = unknown, np.inf
    for number in range(MOST_STEPS):
        if number < ADAPTING_STEPS:  # after which the target holds still
            marginal(population, adapt=True)
        value, gradients = marginal(population)
        total = gradients.sum(axis=0)
        free = (vector > floor * (1 + 1e-9)) | (total > 0)
        covariance = _inverse(information, free)
        near = covariance is not None and total @ covariance @ total < TOLERANCE
        # `travelled` is in standard errors since the information was last found. The more
        # patients, the smaller those are, and the less the information changes over one.
        if (
            travelled > (0.7 if near else 3) * max(1, np.sqrt(len(gradients) / 400))
            or number % 8 == 7
        ):
            information, travelled = _information(marginal, population, gradients), 0
            covariance = _inverse(information, free)
        # Away from a maximum the spread of the patients' gradients still points uphill.
        metric = _inverse(gradients.T @ gradients, free) if covariance is None else covariance
        if metric is None:
            return Fit(population, value, unknown, "the data do not determine every parameter")
        step = metric @ total
        if covariance is not None and step @ total < TOLERANCE:
            loose = np.sqrt(covariance.diagonal()[:size].max()) > WIDEST_SE
            covariance[~free] = covariance[:, ~free] = np.nan
            population = population.with_vector(np.maximum(vector + step, floor))
            value = marginal(population)[0]
            return Fit(
                population,
                value,
                covariance,
                "a rate is not determined by the data" if loose else None,
            )
        # No step moves a log rate by over a half, nor a variance or σ by over half of itself.
        scale[size : 2 * size + 1] = np.maximum(vector[size : 2 * size + 1], 0.05)
        shorten = min(1, 0.5 / np.abs(step / scale).max())
        travelled += shorten * np.sqrt(step @ total) + (covariance is None)
        vector = np.maximum(vector + shorten * step, floor)
        population = population.with_vector(vector)
    return Fit(population, marginal(population)[0], unknown, problem)


def fit_population(
    data: Observations, model: str = "stein", covariates: Floats | None = None, seed: int = 0
) -> Fit:
    """`covariates` has a row for each patient, and shifts log KS and log KG."""
    informative = data.counts > 0
    covariates = np.empty((len(informative), 0)) if covariates is None else covariates
    data, covariates = data.informative(), covariates[informative]
    if len(data.ts0) < FEWEST_PATIENTS or (data.size < LIMIT_MM).all():
        raise CannotFit(
            f"it needs {FEWEST_PATIENTS} patients with a measurable scan after baseline"
        )
    population, centres, covariance = saem(data, Model(model), covariates, seed)
    return _climb(Marginal(data, covariates, centres, covariance), population)
