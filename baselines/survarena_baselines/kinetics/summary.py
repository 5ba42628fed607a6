"""A fit as a pharmacometrician reads it: estimates, their errors, and criteria of choice."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from survarena_baselines.kinetics.fit import Fit
from survarena_baselines.kinetics.population import LIMIT_MM, Model, Observations
from survarena_scoring.entry import Floats
from survarena_scoring.intervals import figure

# The paper takes a parameter to be identified up to this relative standard error.
LARGEST_RSE = 50


def _estimates(fit: Fit) -> dict[str, tuple[float, float]]:
    """Values and standard errors on the natural scale, by the delta method."""
    population, errors = fit.population, np.sqrt(fit.covariance.diagonal())
    names, size = population.model.names, len(population.typical)
    typical = population.model.natural(np.array(population.typical))
    slopes = typical * [1 - v if n == "alpha" else 1 for n, v in zip(names, typical, strict=True)]
    found = {name: (typical[k], slopes[k] * errors[k]) for k, name in enumerate(names)}
    for k, omega in enumerate(population.omega):
        found[f"omega_{names[k]}"] = omega, errors[size + k] / (2 * omega)
    return found | {"sigma": (population.sigma, errors[2 * size])}


def _covariate(fit: Fit, terms: Sequence[str]) -> list[dict[str, Any]]:
    """For each rate, one Wald test of all the covariate's terms, and each term's effect."""
    first, vector = 2 * len(fit.population.typical) + 1, fit.population.to_vector()
    tests = []
    for k, name in enumerate(("ks", "kg") if terms else ()):
        places = np.arange(first + k, len(vector), 2)
        effects, covariance = vector[places], fit.covariance[np.ix_(places, places)]
        wald = math.nan if fit.problem else float(effects @ np.linalg.solve(covariance, effects))
        rows = zip(terms, effects, np.sqrt(covariance.diagonal()), strict=True)
        tests.append(
            {
                "parameter": name,
                "wald": figure(wald),
                "p": figure(special.chdtrc(len(terms), wald)),
                "terms": [
                    {"term": term, "effect": float(b), "se": figure(se), "ratio": math.exp(b)}
                    for term, b, se in rows
                ],
            }
        )
    return tests


def summarize(
    fit: Fit, data: Observations, etas: Floats, terms: Sequence[str] = ()
) -> dict[str, Any]:
    """`etas` are the posterior modes less the population's means."""
    population, estimates = fit.population, _estimates(fit)
    patients, scans, deviance = (
        int((data.counts > 0).sum()),
        len(data.size),
        -2 * fit.log_likelihood,
    )
    # BICc (Delattre et al. 2014) charges what varies between patients by their number, and the
    # rest by the number of scans.
    between, within = len(population.omega) + 2 * len(terms), len(population.typical) + 1
    rse = {name: figure(100 * se / value) for name, (value, se) in estimates.items()}
    shrinkage = 1 - etas[data.counts > 0].std(axis=0, ddof=1) / population.omega
    return {
        "model": str(population.model),
        "converged": fit.problem is None,
        "problem": fit.problem,
        "population": {name: float(value) for name, (value, _) in estimates.items()},
        "standard_errors": {name: figure(se) for name, (_, se) in estimates.items()},
        "rse_percent": rse,
        "not_identified": [name for name, e in rse.items() if e is None or e > LARGEST_RSE],
        "minus_2_log_likelihood": deviance,
        "aic": deviance + 2 * (between + within),
        "bic": deviance + math.log(patients) * (between + within),
        "bicc": deviance + math.log(patients) * between + math.log(scans) * within,
        "shrinkage": dict(zip(Model(population.model).names, map(float, shrinkage), strict=True)),
        "covariate": _covariate(fit, terms),
        "patients": patients,
        "scans": scans,
        "censored": int((data.size < LIMIT_MM).sum()),
    }
