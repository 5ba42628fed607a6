"""Ranks with ties averaged. One sort serves any subset, and scipy.stats need not be loaded."""

import math

import numpy as np

from survarena_scoring.entry import Floats, Indices


def places_of(scores: Floats) -> Indices:
    """Each score's place among the distinct scores."""
    return np.unique(scores, return_inverse=True)[1]


def midranks(places: Indices) -> Floats:
    """From 1 up, among these places alone."""
    sizes = np.bincount(places)
    return np.asarray((np.cumsum(sizes) - (sizes - 1) / 2)[places])


def median(values: Floats) -> float:
    """NumPy sorts in vector registers, several times as fast as it partitions."""
    return float(np.sort(values)[[(len(values) - 1) // 2, len(values) // 2]].mean())


def correlation(left: Floats, right: Floats) -> float:
    """Pearson's, and so Spearman's for ranks; 0 where either side is constant."""
    left, right = left - left.mean(), right - right.mean()
    squares = np.einsum("i,i", left, left) * np.einsum("i,i", right, right)
    return float(np.einsum("i,i", left, right)) / math.sqrt(squares) if squares > 1e-18 else 0.0
