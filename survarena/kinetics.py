"""`kinetics fit`: tumour-growth models of a file of sizes, with no server."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survarena.printing import p_text, table_text
from survarena_baselines.interface import CannotFit
from survarena_baselines.kinetics.fit import fit_population
from survarena_baselines.kinetics.individuals import individuals, posterior_modes
from survarena_baselines.kinetics.population import Model, Observations, Population
from survarena_baselines.kinetics.recist import best_overall_response
from survarena_baselines.kinetics.summary import summarize
from survarena_cohort.data_block import Feature
from survarena_cohort.faults import Fault, InputError, listed, refuse_any
from survarena_cohort.features import read_levels
from survarena_cohort.outcomes import ID_NAMES
from survarena_cohort.scans import Scans, read_scans
from survarena_cohort.tables import Source, Table
from survarena_cohort.tables.column import Texts
from survarena_scoring.entry import Floats

MOST_ARMS = 10


def _levels(table: Table, name: str | None, ids: Texts) -> Texts:
    """Each patient's level. It may stand on one of their rows or on all."""
    if name is None:
        return np.full(len(ids), "all", dtype=object)
    column, owners = table.column(name), table.column(*ID_NAMES).text
    levels = pd.Series(read_levels(column, Feature(column=name), [])).groupby(owners)
    mixed = (levels.transform("nunique") != 1).to_numpy() & ~pd.Index(owners).duplicated()
    refuse_any(column.faults(mixed, "this patient has no level here, or several"))
    return np.asarray(levels.first().reindex(ids), dtype=object)


def _indicators(arms: Texts, fitted: Texts) -> Floats:
    """Against the first level, in alphabetical order, of the patients who were fitted."""
    return np.asarray(arms[:, None] == np.unique(fitted)[1:], dtype=float)


@dataclass(frozen=True, repr=False)
class KineticsFit:
    """The chosen model. `to_dict()["models"]` has every model that was tried."""

    summary: dict[str, Any]
    population: Population
    ids: Texts
    scans: Scans
    arms: Texts

    @property
    def covariates(self) -> Floats:
        return _indicators(self.arms, self.arms)

    def to_dict(self) -> dict[str, Any]:
        return dict(self.summary)

    def to_frame(self) -> pd.DataFrame:
        """Each patient's posterior modes, time to regrowth and RECIST best overall response."""
        return self._patients(self.ids, self.scans, self.arms)

    def _patients(self, ids: Texts, scans: Scans, arms: Texts) -> pd.DataFrame:
        table = individuals(self.population, Observations.of(scans), _indicators(arms, self.arms))
        table.insert(0, "id", ids)
        return table.assign(best_response=best_overall_response(scans))

    def predict(
        self, source: Source, time_unit: str = "months", size_unit: str = "mm"
    ) -> pd.DataFrame:
        """The same table for new patients, under this population."""
        ids, scans, table = read_scans(source, time_unit, size_unit)
        arms = _levels(table, self.summary["covariate_name"], ids)
        if unseen := set(arms) - set(self.arms):
            raise InputError(Fault(f"{listed(sorted(unseen))} was not in the fit", table.file))
        return self._patients(ids, scans, arms)

    def write_report(self, folder: str | os.PathLike[str]) -> Path:
        """Write `report.html` with the diagnostic plots, and the tables as CSV."""
        from survarena.report.kinetics import write_kinetics

        return write_kinetics(self, Path(folder))

    def __repr__(self) -> str:
        found = self.summary

        def number(value: float | None, form: str = ".4g") -> str | None:
            return None if value is None else format(value, form)

        estimates = [
            [
                name,
                number(value),
                number(found["standard_errors"][name], ".2g"),
                number(found["rse_percent"][name], ".1f"),
                number(found["shrinkage"].get(name), ".0%"),
            ]
            for name, value in found["population"].items()
        ]
        keys = "minus_2_log_likelihood", "aic", "bic", "bicc"
        criteria = [
            [m["model"], *(number(m[key], ".1f") for key in keys), m["problem"] or "converged"]
            for m in found["models"]
        ]
        effects = [
            [test["parameter"], term["term"], number(term["ratio"], ".2f"), p_text(test["p"])]
            for test in found["covariate"]
            for term in test["terms"]
        ]
        blocks = [
            "The {model} model of {patients:,} patients and {scans:,} scans after baseline, "
            "{censored:,} below the limit. Rates are per month.".format(**found),
            table_text(["Parameter", "Estimate", "SE", "RSE %", "Shrinkage"], estimates),
            table_text(["Rate", "Level", "Ratio", "Wald p"], effects) if effects else "",
            table_text(["Model", "-2 log L", "AIC", "BIC", "BICc", ""], criteria),
            f"Not identified (RSE over 50%): {', '.join(poor)}"
            if (poor := found["not_identified"])
            else "",
        ]
        return "\n\n".join(filter(None, blocks))


def fit_kinetics(
    sizes: Source,
    model: str | Sequence[str] = "stein",
    *,
    covariate: str | None = None,
    time_unit: str = "months",
    size_unit: str = "mm",
    seed: int = 0,
) -> KineticsFit:
    """Fit a path or data frame of `id`, `time` and `sld`; docs/kinetics.md has the method.

    `model` is stein, fraction or claret; or several, or "all", of which the converged fit with the
    lowest BICc is chosen. `covariate` names a column, such as the arm, that shifts KS and KG.
    Look at `to_dict()["converged"]` before using a fit.
    """
    models = list(Model) if model == "all" else [model] if isinstance(model, str) else list(model)
    choices = (
        (models, list(Model)),
        ([time_unit], ["days", "weeks", "months", "years"]),
        ([size_unit], ["mm", "cm"]),
    )
    for given, known in choices:
        if not given or set(given) - set(known):
            raise InputError(f"{listed(given)} must be among {', '.join(known)}")
    ids, scans, table = read_scans(sizes, time_unit, size_unit)
    if scans.time.max(initial=0) > 240:
        raise InputError(Fault("scans span over 20 years; is the time unit right?", table.file))
    arms = _levels(table, covariate, ids)
    if covariate and not 2 <= len(set(arms)) <= MOST_ARMS:
        message = f"a covariate needs 2 to {MOST_ARMS} levels, such as arms; group a number first"
        raise InputError(Fault(message, table.file, column=repr(covariate)))
    levels, covariates = np.unique(arms), _indicators(arms, arms)
    start, data, fits = time.perf_counter(), Observations.of(scans), []
    for name in dict.fromkeys(models):
        try:
            fit = fit_population(data, name, covariates, seed)
        except CannotFit as error:
            raise InputError(Fault(str(error), table.file)) from None
        etas = posterior_modes(fit.population, data, covariates) - fit.population.means(
            len(ids), covariates
        )
        terms = [f"{level} against {levels[0]}" for level in levels[1:]]
        fits.append((summarize(fit, data, etas, terms), fit.population))
    best, population = min(fits, key=lambda fit: (not fit[0]["converged"], fit[0]["bicc"]))
    extra = {
        "models": [found for found, _ in fits],
        "covariate_name": covariate,
        "seconds": time.perf_counter() - start,
    }
    return KineticsFit(best | extra, population, ids, scans, arms)
