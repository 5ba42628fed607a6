"""What a baseline reads: features, best overall response, tumour kinetics and radiomics."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from survarena_baselines.imaging.radiomics import extract_all
from survarena_baselines.interface import CannotFit
from survarena_baselines.kinetics.fit import fit_population
from survarena_baselines.kinetics.individuals import individuals
from survarena_baselines.kinetics.population import Observations, Population
from survarena_baselines.kinetics.recist import best_overall_response
from survarena_baselines.tabular.fuzzy import TEXTURES
from survarena_cohort.baselines import Baseline
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.data_block import VOLUME
from survarena_cohort.imaging.workbench import Workbench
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
    radiomics: Literal["all", "textures"] | None = None
    log_volume: bool = False

    @classmethod
    def fit(cls, baseline: Baseline, train: Cohort) -> Self:
        """The kinetic population comes from these scans alone; new patients are placed under it."""
        population = None
        if "TK" in baseline.inputs and train.scans is not None:
            fit = fit_population(Observations.of(train.scans), baseline.kinetics)
            if fit.problem:
                raise CannotFit(f"the {baseline.kinetics} model did not converge: {fit.problem}")
            population = fit.population
        inputs = cls(
            features=baseline.columns(list(train.features.columns)),
            response="BOR" in baseline.inputs,
            population=population,
        )
        if baseline.from_images == "radiomics":
            inputs.radiomics = "all" if baseline.model == "radiomics" else "textures"
        return inputs

    def table(self, patients: Cohort, bench: Workbench) -> pd.DataFrame:
        """Volume and the three textures are skewed a thousandfold, so they enter as logarithms."""
        scans, parts = patients.scans, [patients.features[self.features]]
        if self.log_volume and VOLUME in self.features and is_number(volume := parts[0][VOLUME]):
            parts[0] = parts[0].assign(**{VOLUME: np.arcsinh(volume)})
        if self.response and scans is not None:
            parts.append(pd.DataFrame({"bor:response": best_overall_response(scans)}))
        if self.population and scans is not None:
            parts.append(_kinetic_features(self.population, scans))
        if self.radiomics and patients.studies is not None:
            found, faults = extract_all(list(patients.studies), bench)
            if len(faults) == len(found):
                raise CannotFit(f"no study could be measured: {faults[0]}")
            chosen = found if self.radiomics == "all" else found[TEXTURES].apply(np.arcsinh)
            parts.append(chosen.add_prefix("radiomics:"))
        return pd.concat(parts, axis=1)
