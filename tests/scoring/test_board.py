"""Intervals, tests and ranks, against direct computation from the replicates."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from survarena_scoring.board import replicate_values, score_entries
from survarena_scoring.comparisons import q_values
from survarena_scoring.entry import Entry
from survarena_scoring.intervals import spread
from survarena_scoring.ladder import climb
from survarena_scoring.protocol import Protocol
from survarena_scoring.ranking import rank_intervals, ranks
from survarena_scoring.timeline import Timeline
from tests import simulated

PROTOCOL = Protocol(replicates=1000, permutations=500)


@pytest.fixture(scope="module")
def field():
    rng = np.random.default_rng(0)
    hazard, time, event = simulated.outcomes(rng, 600)
    noises = {"sharp": 0.1, "good": 0.3, "fair": 1.0, "blind": 50, "base": 1.0, "weak": 3.0}
    entries = [
        simulated.entry(rng, name, hazard, noise, baseline=name in ("base", "weak"))
        for name, noise in noises.items()
    ]
    return time, event, entries


def test_spread_is_numpys_percentiles_of_the_defined_replicates():
    values = np.random.default_rng(1).random((3, 1000))
    values[1, :10] = values[2, :11] = np.nan
    found = spread(values)
    np.testing.assert_allclose(found.low[:2], np.nanquantile(values[:2], 0.025, axis=1))
    np.testing.assert_allclose(found.high[:2], np.nanquantile(values[:2], 0.975, axis=1))
    np.testing.assert_allclose(found.se[:2], np.nanstd(values[:2], axis=1, ddof=1))
    assert list(found.dropped) == [0, 10, 11]
    assert np.isnan([found.low[2], found.high[2], found.se[2]]).all()


def test_every_entry_meets_every_baseline_with_bh_within_each_metric(field):
    time, event, entries = field
    board = score_entries(*field, PROTOCOL)
    json.dumps(board, allow_nan=False)
    found = replicate_values(Timeline(time, event, 24), entries, PROTOCOL)
    values = dict(zip((entry.name for entry in entries), found, strict=True))
    for column, metric in enumerate(PROTOCOL.metrics):
        rows = [row for row in board["comparisons"] if row["metric"] == metric]
        pairs = itertools.product(["sharp", "good", "fair", "blind"], ["base", "weak"])
        assert sorted((row["entry"], row["against"]) for row in rows) == sorted(pairs)
        for row in rows:
            gap = values[row["entry"]][column] - values[row["against"]][column]
            assert row["difference"] == gap[0]
            assert [row["low"], row["high"]] == pytest.approx(np.quantile(gap[1:], [0.025, 0.975]))
            assert row["p"] == pytest.approx(2 * stats.norm.sf(abs(gap[0]) / gap[1:].std(ddof=1)))
        rejected, q, *_ = multipletests([row["p"] for row in rows], method="fdr_bh")
        assert [row["q"] for row in rows] == pytest.approx(q)
        assert [row["significant"] for row in rows] == list(rejected)


def test_only_real_skill_beats_chance_and_lower_is_better_for_a_loss(field):
    board = {row["name"]: row["metrics"] for row in score_entries(*field, PROTOCOL)["entries"]}
    assert {estimate["p_chance"] for estimate in board["sharp"].values()} == {1 / 501}
    assert min(estimate["p_chance"] for estimate in board["blind"].values()) > 0.05


def test_a_constant_entry_is_exactly_as_good_as_chance(field):
    flat = Entry("flat", np.full(600, 0.2), np.zeros(600), np.full((600, 25), 0.8))
    [row] = score_entries(*field[:2], [flat], PROTOCOL)["entries"]
    assert {estimate["p_chance"] for estimate in row["metrics"].values()} == {1}


def test_the_permutation_p_of_auroc_is_mann_whitneys():
    rng = np.random.default_rng(5)
    hazard, time, event = simulated.outcomes(rng, 200, early_censoring=False)
    entry = simulated.entry(rng, "entry", hazard, noise=6)
    [row] = score_entries(time, event, [entry], Protocol(metrics=("auroc",)))["entries"]
    case = event & (time <= 24)
    exact = stats.mannwhitneyu(entry.binary[case], entry.binary[~case], alternative="greater")
    assert 0.02 < exact.pvalue < 0.98
    assert row["metrics"]["auroc"]["p_chance"] == pytest.approx(exact.pvalue, abs=0.015)


def test_ranks_go_by_each_metric_in_turn_and_equals_share_one():
    merits = np.array(
        [[0.8, 0.3], [0.8, 0.4], [0.9, 0.1], [0.8, 0.3], [np.nan, 0.9], [0.7, np.nan]]
    )
    assert ranks(merits) == [3, 2, 1, 3, None, 5]


def test_a_loss_as_primary_metric_ranks_the_lowest_first(field):
    board = score_entries(*field, Protocol(primary_metric="brier", replicates=500, permutations=0))
    losses = [row["metrics"]["brier"]["value"] for row in board["entries"]]
    assert losses == sorted(losses)
    assert [row["rank"] for row in board["entries"]] == [1, 2, 3, 4, 5, 6]
    assert (board["entries"][0]["tied_with_best"], board["entries"][-1]["tied_with_best"]) == (
        True,
        False,
    )


@pytest.mark.parametrize("seed", range(5))
def test_rank_intervals_equal_a_direct_max_t(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=9)
    errors = rng.normal(size=(9, 333)) * rng.uniform(0.05, 0.4, (9, 1)) + rng.normal(size=333)
    gaps = errors[:, None] - errors
    se = gaps.std(axis=2, ddof=1) + np.eye(9)
    critical = np.quantile((np.abs(gaps) / se[..., None]).max(axis=(0, 1)), 0.95)
    beats = values[:, None] - values > critical * se
    assert beats.any()
    expected = [(1 + beats[:, k].sum(), 9 - beats[k].sum()) for k in range(9)]
    assert rank_intervals(np.column_stack([values, values[:, None] + errors])) == expected


def test_the_radcure_method_tests_the_best_against_the_rest_one_sided(field):
    time, event, _ = field
    board = score_entries(*field, Protocol(method="radcure", replicates=1000, permutations=0))
    best, *rest = board["entries"]
    assert board["cohort"]["patients"] == (event | (time >= 24)).sum() < 600
    assert best["metrics"]["c_index"] == best["metrics"]["c_index_at_horizon"]
    rows = [row for row in board["comparisons"] if row["metric"] == "auroc"]
    assert [(row["entry"], row["against"]) for row in rows] == [
        (best["name"], other["name"]) for other in rest
    ]
    for row in rows:
        assert row["p"] == pytest.approx(stats.norm.sf(row["difference"] / row["se"]))


def test_baselines_are_compared_with_each_other_only_when_there_is_no_entry(field):
    time, event, entries = field
    board = score_entries(time, event, entries[4:], Protocol(metrics=("auroc",), permutations=0))
    assert [(row["entry"], row["against"]) for row in board["comparisons"]] == [("base", "weak")]


def test_no_replicates_gives_values_and_ranks_alone(field):
    board = score_entries(*field, Protocol(replicates=0, permutations=0))
    first = board["entries"][0]
    assert (first["rank"], first["rank_interval"], first["metrics"]["ap"]["low"]) == (1, None, None)
    assert {row["p"] for row in board["comparisons"]} == {None}


class TestLadder:
    def climb(self, field, *entries, **settings):
        return climb(*field[:2], entries, Protocol(replicates=1000, **settings))[0]

    @pytest.mark.parametrize("metric", ["auroc", "brier"])
    def test_a_clearly_better_entry_takes_over_and_a_worse_one_does_not(self, field, metric):
        sharp, _, _, blind, _, weak = field[2]
        assert self.climb(field, weak, blind, sharp, weak, primary_metric=metric) == 2

    def test_a_sure_gain_under_a_hundredth_does_not_move_it(self, field):
        time, event, entries = field
        fair = entries[2]
        nudged = Entry("nudged", fair.binary + 0.001 * (event & (time <= 24)), fair.risk)
        protocol = Protocol(metrics=("auroc",), permutations=0)
        base = Entry("fair", fair.binary, fair.risk, baseline=True)
        [row] = score_entries(time, event, [nudged, base], protocol)["comparisons"]
        assert row["se"] < row["difference"] < 0.01
        assert self.climb(field, fair, nudged) == 0

    def test_a_gain_within_one_standard_error_does_not_move_it(self, field):
        time, event, _ = field
        rng = np.random.default_rng(0)
        guesses = [Entry(str(k), *rng.random((2, 600)), baseline=k == 0) for k in range(30)]
        rows = score_entries(time, event, guesses, Protocol(metrics=("auroc",)))["comparisons"]
        unsure = [int(row["entry"]) for row in rows if 0.01 < row["difference"] < 0.9 * row["se"]]
        assert unsure
        assert self.climb(field, guesses[0], *(guesses[k] for k in unsure)) == 0


@given(st.lists(st.floats(0, 1) | st.just(np.nan), max_size=12))
def test_q_values_are_scipys_over_the_tests_that_were_made(p):
    p, q = np.array(p), q_values(np.array(p))
    untested = np.isnan(p)
    assert np.array_equal(np.isnan(q), untested)
    if not untested.all():
        assert q[~untested] == pytest.approx(stats.false_discovery_control(p[~untested]))
