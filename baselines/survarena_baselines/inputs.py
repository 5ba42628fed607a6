"""The feature sets: baseline features (BSL), best overall response (BOR), tumour kinetics (TK)."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from survarena_baselines.interface import CannotFit
from survarena_baselines.kinetics.fit import fit_population
from survarena_baselines.kinetics.individuals import individuals
from survarena_baselines.kinetics.population import Observations, Population
from survarena_baselines.kinetics.recist import best_overall_response
from survarena_cohort.challenge_file import Inputs, KineticsName
from survarena_cohort.scans import Scans


def _kinetic_features(population: Population, scans: Scans) -> pd.DataFrame:
    """On log scales, where they are about normal. No listed feature can have a colon."""
    found = individuals(population, Observations.of(scans))
    logs = {f"tk:log_{name}": np.log(found[name]) for name in (*population.model.names, "ts0")}
    regrowth = np.log1p(found["time_to_regrowth"] - found["baseline_time"])
    return pd.DataFrame(logs | {"tk:log_time_to_regrowth": regrowth})


class InputSet(BaseModel):
    features: list[str]
    response: bool = False
    population: Population | None = None

    @classmethod
    def fit(
        cls, inputs: Inputs, features: list[str], scans: Scans | None, model: KineticsName
    ) -> Self:
        """The kinetic population comes from these scans alone; new patients are placed under it."""
        population = None
        if "TK" in inputs and scans is not None:
            fit = fit_population(Observations.of(scans), model)
            if fit.problem:
                raise CannotFit(f"the {model} model did not converge: {fit.problem}")
            population = fit.population
        return cls(
            features=features * ("BSL" in inputs), response="BOR" in inputs, population=population
        )

    def table(self, features: pd.DataFrame, scans: Scans | None) -> pd.DataFrame:
        parts = [features[self.features]]
        if self.response and scans is not None:
            parts.append(pd.DataFrame({"bor:response": best_overall_response(scans)}))
        if self.population and scans is not None:
            parts.append(_kinetic_features(self.population, scans))
        return pd.concat(parts, axis=1)
