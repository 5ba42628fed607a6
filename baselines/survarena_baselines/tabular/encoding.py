"""From features to a matrix, by rules learnt on training patients alone."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from survarena_cohort.cohort import is_number
from survarena_scoring.entry import Floats
from survarena_scoring.ordering import median


class Number(BaseModel):
    """Standardized. A gap takes the median, and is flagged if training had gaps."""

    median: float
    mean: float
    scale: float
    flag: bool

    @classmethod
    def fit(cls, values: Floats) -> Self:
        known = values[~np.isnan(values)]
        flag = 0 < len(known) < len(values)
        known = known if len(known) else np.zeros(1)
        scale = known.std() if np.ptp(known) else 1
        return cls(median=median(known), mean=known.mean(), scale=scale, flag=flag)

    def columns(self, series: pd.Series) -> list[Floats]:
        values = series.to_numpy(dtype=float)
        gaps = np.isnan(values)
        scaled = (np.where(gaps, self.median, values) - self.mean) / self.scale
        return [scaled, gaps * 1.0] if self.flag else [scaled]


class Category(BaseModel):
    """A centred column for each level, "missing" among them. An unseen level is the average."""

    levels: list[str | None]
    shares: list[float]

    @classmethod
    def fit(cls, series: pd.Series) -> Self:
        shares = series.fillna("").value_counts(normalize=True).sort_index()
        return cls(levels=[level or None for level in shares.index], shares=list(shares))

    def columns(self, series: pd.Series) -> list[Floats]:
        codes = pd.Index([level or "" for level in self.levels]).get_indexer(
            pd.Index(series.astype(object).where(series.notna(), ""))
        )
        return [((codes == code) - share) * (codes >= 0) for code, share in enumerate(self.shares)]


class Encoding(BaseModel):
    features: dict[str, Number | Category]

    @classmethod
    def fit(cls, features: pd.DataFrame) -> Self:
        return cls(
            features={
                str(name): Number.fit(values.to_numpy())
                if is_number(values)
                else Category.fit(values)
                for name, values in features.items()
            }
        )

    def matrix(self, features: pd.DataFrame) -> Floats:
        columns = [c for name, rule in self.features.items() for c in rule.columns(features[name])]
        return np.array(columns).reshape(len(columns), len(features)).T
