"""One model's predictions for a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Entry:
    """Predictions, one row for each patient, in the order of the outcomes.

    Attributes
    ----------
    binary : (patients,)
        Probability of the event by the horizon.
    risk : (patients,)
        Higher is worse. Only its order counts.
    curves : (patients, months) or None
        Probability of being event-free at each of `Protocol.months`.
    """

    name: str
    binary: Floats
    risk: Floats
    curves: Floats | None = None
    baseline: bool = False
    notices: tuple[str, ...] = ()

    def noting(self, notices: Sequence[str]) -> Self:
        return replace(self, notices=tuple(dict.fromkeys([*self.notices, *notices])))

    def take(self, rows: Indices) -> Self:
        curves = None if self.curves is None else self.curves[rows]
        return replace(self, binary=self.binary[rows], risk=self.risk[rows], curves=curves)
