"""Kinetic fits on trials simulated from Table S2: bias, standard errors, BICc and the Wald test."""

import math
from typing import Any

import joblib
import numpy as np

import survarena
from benchmarks.targets import finish, report
from survarena_baselines.kinetics.population import Model
from survarena_baselines.kinetics.simulation import paper_population, simulated_trial

COHORTS, NULL_TRIALS = 50, 500


def trial(model: str, seed: list[int], patients: int = 300, scans: int = 8) -> Any:
    _, found = simulated_trial(
        np.random.default_rng(seed), paper_population(model), patients, scans
    )
    return found.to_frame(np.arange(patients))


def fit_all(model: Model, number: int) -> dict[str, Any]:
    return survarena.fit_kinetics(trial(model, [model.kind, number]), "all", seed=number).to_dict()


def null_p_values(number: int) -> list[float]:
    sizes = trial("stein", [9, number]).assign(arm=lambda rows: rows["id"] % 2)
    return [
        test["p"]
        for test in survarena.fit_kinetics(sizes, covariate="arm", seed=number).to_dict()[
            "covariate"
        ]
    ]


def recovery(model: Model, parallel: joblib.Parallel) -> None:
    results = parallel(joblib.delayed(fit_all)(model, number) for number in range(COHORTS))
    fits = [fit for result in results if (fit := result["models"][model.kind])["converged"]]
    picked = np.mean([result["model"] == model for result in results])
    report(
        f"{model}: {len(fits)} of {COHORTS} converged; BICc picks it in {picked:.0%}",
        bool(picked >= 0.8),
    )
    population = paper_population(model)
    truth = [*model.natural(np.array(population.typical)), *population.omega, population.sigma]
    for name, true in zip(fits[0]["population"], truth, strict=True):
        values, errors = (
            np.array([fit[key][name] for fit in fits], float)
            for key in ("population", "standard_errors")
        )
        bias, ratio = values.mean() / true - 1, np.nanmean(errors) / values.std(ddof=1)
        unbiased = abs(bias) < 0.1 or name not in model.names
        report(
            f"  {name}: bias {bias:+.1%}, SE / spread {ratio:.2f}",
            bool(unbiased and 0.7 <= ratio <= 1.4),
        )


if __name__ == "__main__":
    with joblib.Parallel(-1) as processes:
        for each in Model:
            recovery(each, processes)
        p = np.array(processes(joblib.delayed(null_p_values)(n) for n in range(NULL_TRIALS)), float)
    margin = 2 * math.sqrt(0.05 * 0.95 / NULL_TRIALS)
    for rate, size in zip(("KS", "KG"), (p < 0.05).mean(axis=0), strict=True):
        report(
            f"Wald test of an arm on {rate}, with no effect: rejects {size:.1%}",
            bool(abs(size - 0.05) <= margin),
        )
    finish()
