"""How far predictions merely follow one feature, such as tumour volume."""

import math
from typing import Any

import numpy as np

from survarena_scoring.entry import Floats
from survarena_scoring.protocol import Z


def dependence(binary: Floats, feature: Floats) -> dict[str, Any]:
    """Spearman's correlation where the feature is known, with Bonett and Wright's interval."""
    known = ~np.isnan(feature)
    binary, feature, patients = binary[known], feature[known], int(known.sum())
    result: dict[str, Any] = {"patients": patients, "value": None, "low": None, "high": None}
    if patients < 4 or np.ptp(binary) == 0 or np.ptp(feature) == 0:
        return result | {"reason": "it needs four patients, and neither side constant"}
    from scipy import stats  # which takes a second to load

    rho, p = map(float, stats.spearmanr(binary, feature))
    reach = math.tanh(Z * math.sqrt((1 + rho**2 / 2) / (patients - 3)))
    # tanh(atanh(rho) ± x), in the form that holds at rho = ±1 too.
    low, high = ((rho + step) / (1 + rho * step) for step in (-reach, reach))
    return result | {"value": rho, "low": low, "high": high, "p": p}
