"""What a site is told: the protocol, what each feature should look like, and the models to run."""

import hashlib
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from survarena_cohort.challenge_file import ChallengeFile, Containers
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.data_block import Feature
from survarena_scoring.entry import Floats
from survarena_scoring.ordering import median
from survarena_scoring.protocol import Protocol

Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


def rounded(value: float, digits: int) -> float:
    """To significant digits."""
    return float(f"{value:.{digits}g}")


def _quantiles(values: Floats) -> list[float]:
    """Never the extremes, which are single patients'."""
    known = np.sort(values[~np.isnan(values)])  # faster than the partitions that follow
    found = np.quantile(known, [0.05, 0.25, 0.5, 0.75, 0.95]) if len(known) else np.zeros(5)
    return [rounded(value, 2) for value in found]


class Expected(BaseModel):
    """A feature as the models know it. It has either `levels` or `quantiles`."""

    unit: str | None
    description: str | None
    # The rarest in training first.
    levels: list[str] | None = None
    # At 5%, 25%, 50%, 75% and 95% of the training patients.
    quantiles: list[float] | None = None
    # For a site that declares it absent.
    fill: float | str | None

    @classmethod
    def of(cls, feature: Feature, values: pd.Series, fill: bool) -> Self:
        known = {"unit": feature.unit, "description": feature.description}
        if is_number(values):
            middle = (
                rounded(median(values.dropna().to_numpy()), 3) if fill and values.count() else None
            )
            return cls(**known, quantiles=_quantiles(values.to_numpy()), fill=middle)
        counts = dict.fromkeys(feature.levels or [], 0) | values.value_counts().to_dict()
        levels = sorted(map(str, counts), key=lambda level: (counts[level], level))
        return cls(**known, levels=levels, fill=levels[-1] if fill and levels else None)


class Brief(BaseModel):
    challenge: str
    endpoint: str
    origin: str
    landmark_months: float | None
    post_progression: bool
    tumour_sizes: bool
    images: bool
    protocol: Protocol
    containers: Containers
    features: dict[str, Expected]
    # The quantiles of the training patients' months of follow-up.
    follow_up: list[float]

    @classmethod
    def of(cls, challenge: ChallengeFile, train: Cohort) -> Self:
        fill, data = challenge.absent_features == "typical", challenge.data
        plain: Any = {"endpoint", "origin", "landmark_months", "containers"}
        return cls(
            **challenge.model_dump(include=plain),
            challenge=challenge.slug,
            post_progression=challenge.post_progression is not None,
            tumour_sizes=data.tumour_sizes is not None,
            images=data.images is not None,
            protocol=challenge.protocol,
            features={
                name: Expected.of(feature, train.features[name], fill)
                for name, feature in data.described.items()
            },
            follow_up=_quantiles(train.time),
        )

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


class Model(BaseModel):
    """An entry that can travel: a team's image archive, or a fitted baseline as JSON."""

    id: str
    name: str
    kind: Literal["container", "baseline"]
    sha256: Sha256


class Order(BaseModel):
    format: Literal[1] = 1
    site: str
    version: int
    brief: Brief
    models: list[Model]
