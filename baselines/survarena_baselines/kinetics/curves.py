"""The three structural models, and one patient's likelihood under them."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from survarena_baselines.kinetics.population import LIMIT_MM, Model, Observations
from survarena_scoring.entry import Floats
from survarena_scoring.machine import compiled

STEIN, FRACTION = Model.STEIN.kind, Model.FRACTION.kind
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@register_jitable
def rates_of(kind: int, phi: Floats) -> tuple[float, float, float]:
    third = 0.0 if kind == STEIN else math.exp(min(max(phi[2], -30.0), 30.0))
    ks, kg = math.exp(min(phi[0], 30.0)), math.exp(min(phi[1], 30.0))
    return ks, kg, third / (1 + third) if kind == FRACTION else third


@register_jitable
def relative_size(kind: int, rates: Any, s: float) -> tuple[float, float, float, float]:
    """Size as a multiple of TS0, and its derivative by each of `phi`."""
    ks, kg, third = rates
    growth = min(kg * s, 40.0)
    if kind in (STEIN, FRACTION):
        up, down = math.exp(growth), math.exp(-ks * s)
        if kind == STEIN:
            return up + down - 1, -ks * s * down, growth * up, 0.0
        rest = 1 - third
        size = third * up + rest * down
        return size, -rest * ks * s * down, third * growth * up, third * rest * (up - down)
    spent = -math.expm1(-third * s)
    kill = ks / third * spent
    size = math.exp(growth - kill)
    return size, -kill * size, growth * size, (kill - ks * s * (1 - spent)) * size


@register_jitable
def _residual(observed: float, predicted: float, sigma: float) -> tuple[float, float, float]:
    """Log-likelihood, and the standardized error's mean and mean square given the observation."""
    if observed >= LIMIT_MM:
        z = (observed - predicted) / sigma
        return -0.5 * z * z - _LOG_ROOT_TWO_PI, z, z * z
    z = (LIMIT_MM - predicted) / sigma
    if z < -25:  # where the normal distribution function underflows
        return -0.5 * z * z - _LOG_ROOT_TWO_PI - math.log(-z), z, z * z
    below = 0.5 * math.erfc(-z / math.sqrt(2))
    mills = math.exp(-0.5 * z * z - _LOG_ROOT_TWO_PI) / below
    return math.log(below), -mills, 1 - z * mills


@register_jitable
def likelihood(
    kind: int, data: Observations, patient: int, phi: Floats, sigma: float
) -> tuple[float, float, float, float, float]:
    """The log-likelihood without its log σ terms, the sum of squared errors over σ², then the
    gradient by `phi`."""
    rates, ts0 = rates_of(kind, phi), data.ts0[patient]
    total = squares = g0 = g1 = g2 = 0.0
    for scan in range(data.offsets[patient], data.offsets[patient + 1]):
        size, d0, d1, d2 = relative_size(kind, rates, data.since[scan])
        term, error, square = _residual(data.size[scan], ts0 * size, sigma)
        total, squares = total + term, squares + square
        g0, g1, g2 = g0 + error * d0, g1 + error * d1, g2 + error * d2
    return total, squares, g0 * ts0 / sigma, g1 * ts0 / sigma, g2 * ts0 / sigma


@compiled
def sizes_at(kind: int, phi: Floats, since: Floats) -> Floats:
    """Multiples of TS0, for each row of `phi` at the matching time."""
    sizes = np.empty(len(since))
    for row in range(len(since)):
        sizes[row] = relative_size(kind, rates_of(kind, phi[row]), since[row])[0]
    return sizes


def predicted_sizes(model: Model, phi: Floats, data: Observations) -> Floats:
    """In mm at each scan, from a row of `phi` for each patient."""
    patient = data.patient
    return data.ts0[patient] * sizes_at(model.kind, phi[patient], data.since)
