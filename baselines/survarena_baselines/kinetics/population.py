"""A kinetic model's data and parameters.

Individual parameters `phi` are on the scale where they are normal: log KS, log KG, then logit α
or log λ. Time is in months since the patient's baseline scan.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy import special

from survarena_cohort.scans import Scans
from survarena_scoring.entry import Floats, Indices

# Half of what RECIST calls measurable. Anything smaller is known only to be smaller.
LIMIT_MM = 2.5


class Model(StrEnum):
    STEIN = "stein"
    FRACTION = "fraction"
    CLARET = "claret"

    @property
    def kind(self) -> int:
        return list(Model).index(self)

    @property
    def names(self) -> tuple[str, ...]:
        return ("ks", "kg", *([], ["alpha"], ["lambda"])[self.kind])

    def natural(self, phi: Floats) -> Floats:
        values = np.exp(phi)
        if self is Model.FRACTION:
            values[..., 2] = special.expit(phi[..., 2])
        return values

    def time_to_regrowth(self, phi: Floats) -> Floats:
        """From the baseline scan to the nadir; negative for a tumour that never shrinks."""
        log_ratio, rates = phi[..., 0] - phi[..., 1], np.exp(phi)
        if self is Model.CLARET:
            return log_ratio / rates[..., 2]
        odds = phi[..., 2] if self is Model.FRACTION else 0
        return np.asarray((log_ratio - odds) / (rates[..., 0] + rates[..., 1]))


class Observations(NamedTuple):
    """The scans after each baseline. `ts0` and `tau` are NaN without a measurable baseline."""

    offsets: Indices
    since: Floats
    size: Floats
    ts0: Floats
    tau: Floats

    @classmethod
    def of(cls, scans: Scans) -> "Observations":
        scans = scans.where(~np.isnan(scans.size)).since_baseline()
        first = np.where(scans.counts > 0, scans.offsets[:-1], -1)
        ts0, tau = np.append(scans.size, np.nan)[first], np.append(scans.time, np.nan)[first]
        ts0, tau = np.where(ts0 >= LIMIT_MM, [ts0, tau], np.nan)
        later = scans.where(scans.time > tau[scans.patient])
        return cls(later.offsets, later.time - tau[later.patient], later.size, ts0, tau)

    @property
    def counts(self) -> Indices:
        return np.diff(self.offsets)

    @property
    def patient(self) -> Indices:
        """Whose each scan is."""
        return np.repeat(np.arange(len(self.ts0)), self.counts)

    def informative(self) -> "Observations":
        """Without the patients who have no scan after the baseline, and so no likelihood."""
        kept = self.counts > 0
        return Observations(
            np.unique(self.offsets), self.since, self.size, self.ts0[kept], self.tau[kept]
        )


class Population(BaseModel):
    model: Model
    typical: list[float]
    omega: list[float]
    sigma: float
    # For each column of covariates, its effect on log KS and on log KG.
    effects: list[tuple[float, float]] = []

    def means(self, patients: int, covariates: Floats | None = None) -> Floats:
        means = np.tile(self.typical, (patients, 1))
        if self.effects and covariates is not None:
            means[:, :2] += covariates @ np.array(self.effects)
        return means

    def to_vector(self) -> Floats:
        """With variances for ω, whose likelihood stays regular as they near 0."""
        return np.concatenate(
            [self.typical, np.square(self.omega), [self.sigma], np.ravel(self.effects)]
        )

    def with_vector(self, vector: Floats) -> "Population":
        size = len(self.typical)
        return Population(
            model=self.model,
            typical=vector[:size].tolist(),
            omega=np.sqrt(vector[size : 2 * size]).tolist(),
            sigma=vector[2 * size],
            effects=vector[2 * size + 1 :].reshape(-1, 2).tolist(),
        )
