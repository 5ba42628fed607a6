import itertools
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survarena_scoring.disclosure import _few_moved, differ_in_few, shown_counts, singles_out
from survarena_scoring.entry import Entry

RNG = np.random.default_rng(0)
HONEST = RNG.beta(2, 6, 200)


def entry(binary, risk=None, curves=None):
    return Entry(
        "", np.asarray(binary, float), np.asarray(binary if risk is None else risk), curves
    )


def one_apart(base, value, patients=1):
    changed = np.array(base, float)
    changed[:patients] = value
    return changed


@pytest.mark.parametrize(
    "sly",
    [
        entry(one_apart(np.zeros(200), 1)),
        entry(one_apart(np.full(200, 0.5), 0.6, 9)),
        entry(one_apart(0.3 + 1e-9 * HONEST, 0.9)),  # the Brier score would tell
        entry(one_apart(1e-3 + 1e-9 * HONEST, 1e-6)),  # the calibration slope would
        entry(one_apart(np.arange(200) % 2 * 0.2, 0.9)),
        entry(HONEST, one_apart(np.zeros(200), 5)),
        entry(HONEST, curves=np.outer(one_apart(np.ones(200), 0), np.ones(25))),
    ],
)
def test_predictions_that_rest_on_a_few_patients_are_found(sly):
    assert singles_out(sly)


@pytest.mark.parametrize("patients", [50, 137, 2000])
def test_ordinary_models_pass(patients):
    rng = np.random.default_rng(patients)
    for _ in range(200):
        x = rng.normal(size=patients)
        one, other = (1 / (1 + np.exp(1.5 - x - rng.normal(0, 0.3, patients))) for _ in range(2))
        assert not (singles_out(entry(one)) or differ_in_few(entry(one), entry(other)))
    assert not singles_out(entry(np.full(patients, 0.2)))
    assert not singles_out(entry(np.arange(patients) % 3 / 4))


def test_two_entries_that_differ_in_one_patient_are_found():
    top = np.sort(HONEST)[::-1]
    assert differ_in_few(entry(HONEST), entry(one_apart(HONEST, 0.99) ** 2))
    assert differ_in_few(entry(top), entry(one_apart(top, 1)))  # in the same order
    assert not differ_in_few(entry(HONEST), entry(HONEST))
    assert not differ_in_few(entry(HONEST), entry(HONEST**2))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=13))
def test_moved_patients_are_counted_as_by_trying_every_subset(pairs):
    first, second = np.array(pairs, float).T
    agree = np.sign(first[:, None] - first) == np.sign(second[:, None] - second)
    subsets = (
        s for n in range(len(pairs), 0, -1) for s in itertools.combinations(range(len(pairs)), n)
    )
    kept = next(len(subset) for subset in subsets if agree[np.ix_(subset, subset)].all())
    assert _few_moved(first, second) == (0 < len(pairs) - kept < 10)


@pytest.mark.parametrize(("levels", "total"), [(2, 50), (3, 50), (4, 50), (4, 57)])
def test_no_small_cell_follows_from_the_others_and_the_total(levels, total):
    """A reader who knows the rule tries every table that would have been shown the same way."""
    tables = defaultdict(list)
    for cells in itertools.product(range(total + 1), repeat=levels - 1):
        if sum(cells) <= total:
            cells = (*cells, total - sum(cells))
            tables[tuple(shown_counts(dict(enumerate(cells))).items())].append(cells)
    for shown, possible in tables.items():
        assert all(count >= 5 for _, count in shown)
        for values in map(set, zip(*possible, strict=True)):
            assert values.isdisjoint({1, 2, 3, 4}) or values >= {1, 2, 3, 4}
    assert shown_counts({"a": 0, "b": 20, "c": 30}) == {"b": 20, "c": 30}
