"""Every kernel, replicate by replicate, against the oracle on really resampled rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from survarena_scoring import machine
from survarena_scoring.bootstrap import bootstrap
from survarena_scoring.draws import resample, shuffle
from survarena_scoring.entry import Entry
from survarena_scoring.permutation import FAMILIES, Dealer
from survarena_scoring.protocol import METRICS, curve_months
from survarena_scoring.timeline import Timeline
from tests import simulated
from tests.scoring import oracle

_resample, _shuffle = machine.numba.njit(resample), machine.numba.njit(shuffle)


def drawn_rows(timeline, seed, replicate):
    counts = np.zeros(timeline.patients, np.uint8)
    _resample(counts, timeline.layout.stratum, seed, replicate)
    return np.repeat(timeline.rows, counts)


@st.composite
def cohorts(draw):
    """Few distinct times and scores, so that ties and early censoring are the rule."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([1, 2, 3, 5, 12, 33, 70]))
    horizon = draw(st.sampled_from([0.5, 2.0, 2.5, 4.0]))
    time = rng.integers(0, draw(st.sampled_from([3, 7, 12])), size) / 2
    event = rng.random(size) < draw(st.sampled_from([0.1, 0.5, 0.9]))
    levels = draw(st.sampled_from([1, 2, 5, 1000]))
    binary, risk = rng.integers(0, levels, (2, size)) / levels
    curves = np.cumprod(rng.random((size, len(curve_months(horizon)))) ** 0.3, axis=1)
    return time, event, horizon, Entry("entry", binary, risk, curves)


def by_oracle(time, event, horizon, entry):
    return oracle.metrics(time, event, horizon, entry.binary, entry.risk, entry.curves)


def check_replicates(time, event, horizon, entry, replicates, seed=7, method="standard"):
    timeline = Timeline(time, event, horizon, method)
    values = bootstrap(timeline, [entry], METRICS, max(replicates), seed)[0]
    for replicate in replicates:
        rows = drawn_rows(timeline, seed, replicate)
        assert len(rows) == timeline.patients
        expected = by_oracle(time[rows], event[rows], horizon, entry.take(rows))
        np.testing.assert_allclose(values[:, replicate], expected, rtol=0, atol=1e-12)


@settings(max_examples=150)
@given(cohorts(), st.integers(0, 2**63 - 1))
def test_each_replicate_equals_the_oracle(cohort, seed):
    check_replicates(*cohort, replicates=[0, 1, 2, 3, 31, 32, 33, 64], seed=seed)


@pytest.mark.parametrize("method", ["standard", "radcure"])
@pytest.mark.parametrize("decimals", [None, 2])
def test_a_cohort_with_a_deep_tree_equals_the_oracle(method, decimals):
    rng = np.random.default_rng(1)
    hazard, time, event = simulated.outcomes(rng, 700, mean_months=25)
    assert event.sum() > 16**2
    entry = simulated.entry(rng, "entry", hazard, decimals=decimals)
    check_replicates(time.round(), event, 24, entry, [0, 1, 40], method=method)


def dealt(timeline, entry, family, first, seed, permutation):
    """The predictions that a permutation hands to each row of the timeline."""
    order = np.empty(timeline.patients, np.uint32)
    _shuffle(order, first, seed, permutation)
    entry = entry.take(timeline.rows)
    if family[0] in ("brier", "ibs"):
        return entry.take(order)
    return entry.take(np.argsort(entry.risk if "uno_c" in family else entry.binary)[order])


def check_permutations(time, event, horizon, entry):
    timeline = Timeline(time, event, horizon)
    for family in FAMILIES:
        null = Dealer(timeline, 260, seed=3).values([entry], family)[0]
        for permutation in (0, 1, 259):
            shuffled = dealt(timeline, entry, family, 0, 3, permutation)
            expected = by_oracle(timeline.time, timeline.event, horizon, shuffled)
            wanted = [expected[METRICS.index(metric)] for metric in family]
            np.testing.assert_allclose(null[:, permutation], wanted, rtol=0, atol=1e-12)


@settings(max_examples=80)
@given(cohorts())
def test_each_permutation_equals_the_oracle(cohort):
    check_permutations(*cohort)


def test_permutations_of_a_cohort_with_a_deep_tree_equal_the_oracle():
    rng = np.random.default_rng(2)
    hazard, time, event = simulated.outcomes(rng, 1030)
    entry = simulated.entry(rng, "entry", hazard, horizon=8, decimals=2)
    check_permutations(time.round(), event, 8, entry)


def test_replicates_are_multinomial_and_independent():
    timeline = Timeline(np.arange(25.0)[::-1], np.ones(25, bool), 5)
    counts = np.array(
        [np.bincount(drawn_rows(timeline, 0, r), minlength=25) for r in range(1, 8001)]
    )
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.001
    np.testing.assert_allclose(np.cov(counts.T), np.eye(25) - 1 / 25, atol=0.07)
    assert abs(np.corrcoef(counts[1:].ravel(), counts[:-1].ravel())[0, 1]) < 0.01


def test_shuffles_reach_every_order_equally():
    orders = np.empty((4800, 4), np.uint32)
    for permutation, order in enumerate(orders):
        _shuffle(order, 0, 0, permutation)
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


def test_the_radcure_bootstrap_keeps_the_number_of_cases():
    _, time, event = simulated.outcomes(np.random.default_rng(3), 201)
    timeline = Timeline(time, event, 24, "radcure")
    for replicate in range(1, 20):
        rows = drawn_rows(timeline, 0, replicate)
        assert (event[rows] & (time[rows] <= 24)).sum() == len(timeline.cases)
        assert not (~event[rows] & (time[rows] < 24)).any()


def test_values_do_not_depend_on_other_entries_threads_or_batches(monkeypatch):
    rng = np.random.default_rng(4)
    hazard, time, event = simulated.outcomes(rng, 300)
    entries = [simulated.entry(rng, str(k), hazard, decimals=k + 1) for k in range(4)]
    timeline = Timeline(time, event, 24)
    together = bootstrap(timeline, entries, METRICS, 500)
    for threads in (1, 5):
        monkeypatch.setattr("survarena_scoring.threads.THREADS", threads)
        monkeypatch.setattr(machine, "BATCH_BYTES", 1)
        np.testing.assert_array_equal(
            bootstrap(timeline, entries[::-1], METRICS, 500)[::-1], together
        )
    alone = bootstrap(timeline, entries[2:3], ["uno_c"], 100)
    np.testing.assert_array_equal(alone[0, 0], together[2, METRICS.index("uno_c"), :101])
