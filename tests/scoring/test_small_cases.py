"""Cases small enough to work by hand, which other tools get wrong."""

import numpy as np
import pytest

from survarena_scoring.analyses import analyse
from survarena_scoring.board import score_entries
from survarena_scoring.entry import Entry
from survarena_scoring.protocol import Protocol, ScoringError

D = [1, 2, 2, 3, 4], [1, 1, 0, 1, 0]


def entry(scores, name="entry", **more):
    return Entry(name, np.array(scores, float), np.array(scores, float), **more)


def metric(key, time, event, scores, horizon=24, **more):
    protocol = Protocol(horizon, (key,), replicates=100, permutations=10)
    board = score_entries(np.array(time), np.array(event), [entry(scores, **more)], protocol)
    return board["entries"][0]["metrics"][key]


@pytest.mark.parametrize(
    ("key", "time", "event", "scores", "horizon", "expected"),
    [
        ("c_index", [1, 2, 3], [1, 1, 1], [3, 2, 1], 24, 1),
        ("c_index", [1, 2, 3], [1, 1, 1], [2, 2, 1], 24, 5 / 6),
        ("c_index", [1, 2, 3], [1, 1, 1], [3e-9, 2e-9, 1e-9], 24, 1),
        ("c_index", [1, 1, 1, 2], [1, 1, 0, 0], [4, 2, 3, 1], 24, 3 / 4),
        ("uno_c", *D, [5, 1, 4, 3, 2], 4, 25 / 37),
        ("brier", *D, [0.8, 0.6, 0.5, 0.3, 0.1], 2.5, 0.070),
        ("auroc", [1, 2, 3, 3], [1, 0, 1, 0], [0.4, 0.3, 0.2, 0.1], 1.5, 1),
        ("auroc", [5, 9, 24, 24], [1, 1, 0, 0], [0.9, 0.4, 0.5, 0.1], 24, 3 / 4),
        ("brier", [5, 9, 24, 24], [1, 1, 0, 0], [0.9, 0.4, 0.5, 0.1], 24, 0.63 / 4),
        ("ap", [1] + [30] * 9, [1] + [0] * 9, [0.3] * 10, 24, 0.10),
        ("auroc", [1, 2, 30, 30], [1, 1, 0, 0], [0.2, 0.1, 0.9, 0.8], 24, 0),
        ("auroc", [1, 30], [1, 0], [0.0, -0.0], 24, 0.5),
    ],
)
def test_value(key, time, event, scores, horizon, expected):
    assert metric(key, time, event, scores, horizon)["value"] == pytest.approx(expected, abs=1e-12)


def test_flat_curves_at_a_half_give_an_ibs_of_a_quarter():
    result = metric("ibs", [3, 12, 24, 40], [1, 1, 0, 1], [0.5] * 4, curves=np.full((4, 25), 0.5))
    assert result["value"] == pytest.approx(0.25, abs=1e-12)


@pytest.mark.parametrize(
    ("key", "time", "event", "reason"),
    [
        ("c_index", [1, 2, 3], [0, 0, 1], "no two patients can be compared"),
        ("auroc", [30, 40, 50], [0, 0, 1], "no patient has the event by the horizon"),
        ("ap", [1, 2, 3], [1, 0, 1], "no patient is known to be event-free"),
        ("brier", [1, 2, 3], [1, 1, 0], "follow-up ends before the horizon"),
        ("ibs", [1, 2, 30], [1, 1, 0], "no survival curves"),
    ],
)
def test_an_undefined_metric_is_null_with_a_reason(key, time, event, reason):
    result = metric(key, time, event, [0.3, 0.2, 0.1])
    assert (result["value"], result["low"], result["high"], result["p_chance"]) == (None,) * 4
    assert reason in result["reason"]


def test_no_interval_where_over_one_replicate_in_a_hundred_is_undefined():
    result = metric("auroc", [1] + [30] * 9, [1] + [0] * 9, np.linspace(0.9, 0, 10))
    assert (result["value"], result["low"], result["high"]) == (1, None, None)
    assert 20 < result["dropped"] < 50
    assert "no interval" in result["reason"]


def test_an_entry_against_itself_differs_by_nothing():
    rng = np.random.default_rng(0)
    scores, time, event = rng.random(80), rng.uniform(1, 50, 80), rng.random(80) < 0.6
    entries = [entry(scores), entry(scores, "twin", baseline=True)]
    board = score_entries(time, event, entries, Protocol(replicates=200, permutations=0))
    assert len(board["comparisons"]) == 6
    for row in board["comparisons"]:
        assert (row["difference"], row["low"], row["high"], row["p"], row["q"]) == (0, 0, 0, 1, 1)
    assert [(row["rank"], row["rank_interval"]) for row in board["entries"]] == [(1, [1, 2])] * 2


@pytest.mark.parametrize("copies", [1, 30])
def test_predictions_of_zero_a_half_and_one_all_fall_in_a_calibration_bin(copies):
    time, event = np.array([30, 30, 3] * copies), np.array([0, 0, 1] * copies)
    scored = [entry([0, 0.5, 1] * copies)]
    [result] = analyse(time, event, scored, Protocol(replicates=50), {}, {})
    curve = result["calibration"]["curve"]
    assert sum(point["patients"] for point in curve) == 3 * copies
    assert [point["predicted"] for point in curve] == ([0.5] if copies == 1 else [0, 0.5, 1])


@pytest.mark.parametrize(
    "settings",
    [
        {"horizon": 0},
        {"horizon": float("nan")},
        {"metrics": ("auc",)},
        {"metrics": ()},
        {"replicates": 3},
        {"replicates": 10**9},
        {"permutations": -1},
        {"seed": -1},
        {"method": "paper"},
        {"threshold": 1},
        {"metrics": ("ap",), "primary_metric": "auroc"},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ScoringError, match="must"):
        Protocol(**settings)


@pytest.mark.parametrize("scores", [[0.1, 0.2], [0.1, np.nan, 0.3]])
def test_arrays_that_do_not_fit_never_reach_a_kernel(scores):
    with pytest.raises(ScoringError, match="must be finite, of shape"):
        metric("auroc", [1, 2, 30], [1, 1, 0], scores)
