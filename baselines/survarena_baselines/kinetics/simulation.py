"""Simulated tumour sizes, for predictive checks, the demo and the tests."""

import numpy as np
from scipy import special

from survarena_baselines.kinetics.curves import predicted_sizes
from survarena_baselines.kinetics.population import LIMIT_MM, Model, Observations, Population
from survarena_cohort.scans import LARGEST_MM, Scans
from survarena_scoring.entry import Floats


def paper_population(model: str = "stein") -> Population:
    """Table S2 of Atsou et al. It has no third parameter: α is 0.3 and λ 0.2 here, with ω 0.5."""
    third = {"stein": [], "fraction": [special.logit(0.3)], "claret": [np.log(0.2)]}[model]
    typical, omega = [np.log(0.27), np.log(0.0309), *third], [0.821, 1.0, *[0.5] * len(third)]
    return Population(model=Model(model), typical=typical, omega=omega, sigma=7.43)


def simulate(
    rng: np.random.Generator,
    population: Population,
    design: Observations,
    covariates: Floats | None = None,
) -> tuple[Floats, Floats]:
    """New patients' `phi`, and their sizes at the design's scans; 0 below the limit."""
    means = population.means(len(design.ts0), covariates)
    phi = means + population.omega * rng.normal(size=means.shape)
    size = predicted_sizes(population.model, phi, design)
    size += population.sigma * rng.normal(size=len(size))
    return phi, np.where(size < LIMIT_MM, 0, size)


def simulated_trial(
    rng: np.random.Generator,
    population: Population,
    patients: int,
    scans: int,
    covariates: Floats | None = None,
) -> tuple[Floats, Scans]:
    """A baseline, then a scan about every six weeks until the tumour is beyond any real size."""
    since = 1.4 * np.arange(1, scans + 1) + rng.uniform(-0.15, 0.15, (patients, scans))
    ts0 = np.maximum(10, 60 * rng.lognormal(0, 0.45, patients)).round(1)
    design = Observations(
        np.arange(patients + 1) * scans, since.ravel(), since.ravel(), ts0, 0 * ts0
    )
    phi, size = simulate(rng, population, design, covariates)
    sizes = np.column_stack([ts0, size.reshape(patients, scans)])
    trial = Scans(
        np.arange(patients + 1) * (scans + 1),
        np.column_stack([0 * ts0, since]).ravel(),
        sizes.ravel(),
    )
    # Stopping depends on the scans already seen, which leaves the likelihood valid.
    earlier = np.maximum.accumulate(np.roll(sizes, 1, axis=1) * (np.arange(scans + 1) > 0), axis=1)
    return phi, trial.where(((earlier < 300) & (sizes <= LARGEST_MM)).ravel())
