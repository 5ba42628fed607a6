"""The paper's analyses, against lifelines, statsmodels, scikit-learn and the oracle."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import logrank_test
from scipy import special, stats
from sklearn.metrics import roc_curve

from survarena_scoring.analyses import analyse
from survarena_scoring.analyses.ensemble import average, ensemble
from survarena_scoring.entry import Entry
from survarena_scoring.protocol import Protocol
from survarena_scoring.timeline import Timeline
from tests import simulated
from tests.scoring import oracle
from tests.scoring.test_kernels import drawn_rows

PROTOCOL = Protocol(replicates=80, threshold=0.205)
RNG = np.random.default_rng(0)
HAZARD, TIME, EVENT = simulated.outcomes(RNG, 400, mean_months=100)
TIME = np.ceil(TIME)
ENTRY = simulated.entry(RNG, "entry", HAZARD + 0.5, decimals=3)
SITE = np.where(np.arange(400) < 25, "rare", "usual")
VOLUME = np.where(np.arange(400) % 10, np.exp(HAZARD + RNG.normal(size=400)), np.nan)


@pytest.fixture(scope="module")
def result():
    [found] = analyse(TIME, EVENT, [ENTRY], PROTOCOL, {"site": SITE}, {"volume": VOLUME})
    json.dumps(found, allow_nan=False)
    return found


def direct(time, event, binary):
    case, control, weights = oracle.status(time, event, 24)
    high, over, known = binary >= 0.205, binary >= 0.3, case | control
    design = sm.add_constant(special.logit(binary[known]))
    family = sm.families.Binomial()
    fit = sm.GLM(case[known] * 1.0, design, family, var_weights=weights[known]).fit(tol=1e-12)
    return [
        weights[case & high].sum() / weights[case].sum(),
        weights[control & ~high].sum() / weights[control].sum(),
        (1 - KaplanMeierFitter().fit(time, event).predict(24)) / binary.mean(),
        fit.params[1],
        (weights[case & over].sum() - weights[control & over].sum() * 0.3 / 0.7) / len(time),
    ]


def test_values_and_intervals_equal_a_direct_bootstrap(result):
    timeline = Timeline(TIME, EVENT, 24)
    samples = (drawn_rows(timeline, 0, replicate) for replicate in range(81))
    values = np.array([direct(TIME[rows], EVENT[rows], ENTRY.binary[rows]) for rows in samples])
    reported = [
        result["sensitivity"],
        result["specificity"],
        result["calibration"]["observed_to_expected"],
        result["calibration"]["slope"],
        next(point for point in result["decision_curve"] if point["threshold"] == 0.3),
    ]
    for estimate, column in zip(reported, values.T, strict=True):
        expected = [column[0], *np.quantile(column[1:], [0.025, 0.975])]
        found = [estimate["value"], estimate["low"], estimate["high"]]
        assert found == pytest.approx(expected, abs=1e-8)


def test_treating_everyone_follows_from_the_kaplan_meier_risk(result):
    risk = 1 - KaplanMeierFitter().fit(TIME, EVENT).predict(24)
    for point in result["decision_curve"]:
        odds = point["threshold"] / (1 - point["threshold"])
        assert point["treat_all"] == pytest.approx(risk - (1 - risk) * odds)


def test_calibration_bins_hold_weighted_rates(result):
    case, _, weights = oracle.status(TIME, EVENT, 24)
    curve = result["calibration"]["curve"]
    stops = np.cumsum([point["patients"] for point in curve])
    assert (len(curve), stops[-1]) == (10, 400)
    for point, rows in zip(curve, np.split(np.argsort(ENTRY.binary), stops[:-1]), strict=True):
        assert point["predicted"] == pytest.approx(ENTRY.binary[rows].mean())
        assert point["value"] == pytest.approx(np.average(case[rows], weights=weights[rows]))


def test_the_roc_curve_is_scikit_learns(result):
    case, _, weights = oracle.status(TIME, EVENT, 24)
    false, true, _ = roc_curve(case, ENTRY.binary, sample_weight=weights, drop_intermediate=False)
    assert [point["sensitivity"] for point in result["operating_curve"]] == pytest.approx(true[1:])
    assert [1 - point["specificity"] for point in result["operating_curve"]] == pytest.approx(
        false[1:]
    )


def test_auroc_over_time_is_that_of_risk_at_each_month(result):
    assert [point["month"] for point in result["auroc_over_time"]] == list(range(6, 49, 6))
    for point in result["auroc_over_time"]:
        curves = np.ones((400, int(point["month"]) + 1))
        expected = oracle.metrics(TIME, EVENT, point["month"], ENTRY.risk, ENTRY.risk, curves)[0]
        assert point["value"] == pytest.approx(expected)
        assert point["low"] < point["value"] < point["high"]


def test_risk_groups_equal_lifelines(result):
    groups, high = result["risk_groups"], ENTRY.binary >= 0.205
    frame = pd.DataFrame({"time": TIME, "event": EVENT, "high": high})
    cox = (
        CoxPHFitter().fit(frame, "time", "event", fit_options={"precision": 1e-12}).summary.iloc[0]
    )
    expected = cox[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]]
    assert list(groups["hazard_ratio"].values()) == pytest.approx(list(expected), rel=1e-5)
    test = logrank_test(TIME[high], TIME[~high], EVENT[high], EVENT[~high])
    assert list(groups["log_rank"].values()) == pytest.approx([test.test_statistic, test.p_value])
    for group, rows in zip(groups["groups"], (~high, high), strict=True):
        fit = KaplanMeierFitter().fit(TIME[rows], EVENT[rows])
        for point in group["curve"][1:]:
            band = fit.confidence_interval_.loc[point["month"]]
            assert point["value"] == pytest.approx(fit.predict(point["month"]))
            assert [point["low"], point["high"]] == pytest.approx(list(band))
            assert point["at_risk"] == (TIME[rows] >= point["month"]).sum()


@pytest.mark.parametrize("binary", [np.zeros(400), np.ones(400), 1.0 * (EVENT & (TIME <= 24))])
def test_degenerate_predictions_give_reasons_not_numbers(binary):
    [found] = analyse(TIME, EVENT, [Entry("odd", binary, binary)], PROTOCOL, {}, {"v": VOLUME})
    json.dumps(found, allow_nan=False)
    for estimate in (found["risk_groups"]["hazard_ratio"], found["calibration"]["slope"]):
        assert estimate["value"] is None
        assert estimate["reason"]


def test_a_cohort_without_events_is_analysed_without_a_crash():
    [found] = analyse(TIME, np.zeros(400, bool), [ENTRY], PROTOCOL, {"site": SITE}, {})
    json.dumps(found, allow_nan=False)
    assert (found["sensitivity"]["value"], found["auroc_over_time"]) == (None, [])


def test_dependence_leaves_out_gaps(result):
    [found] = result["dependence"]
    rho = stats.spearmanr(ENTRY.binary, VOLUME, nan_policy="omit").statistic
    reach = 1.959964 * np.sqrt((1 + rho**2 / 2) / 357)
    assert (found["feature"], found["patients"]) == ("volume", 360)
    assert [found["low"], found["value"], found["high"]] == pytest.approx(
        np.tanh(np.arctanh(rho) + np.array([-reach, 0, reach]))
    )


def test_a_subgroup_is_its_own_cohort_and_small_ones_are_marked(result):
    assert [(row["level"], row["small"]) for row in result["subgroups"]] == [
        ("rare", True),
        ("usual", False),
    ]
    for row in result["subgroups"]:
        rows = np.flatnonzero(row["level"] == SITE)
        part = ENTRY.take(rows)
        expected = oracle.metrics(TIME[rows], EVENT[rows], 24, part.binary, part.risk, part.curves)
        assert [found["value"] for found in row["metrics"].values()] == pytest.approx(expected[:3])


def test_the_ensemble_averages_probabilities_and_the_ranks_of_risk():
    small = Entry("small", np.array([0.1, 0.2, 0.6]), np.array([0.3, 0.2, 0.1]))
    large = Entry("large", np.array([0.3, 0.2, 0.4]), np.array([1000.0, 8000, 3000]))
    mean = average([small, large])
    assert (list(mean.binary), list(mean.risk)) == ([0.2, 0.2, 0.5], [2, 2.5, 1.5])


def test_the_ensemble_leaves_baselines_out_and_is_compared_with_them():
    rng = np.random.default_rng(1)
    members = [simulated.entry(rng, name, HAZARD, noise=2) for name in "abcde"]
    base = simulated.entry(rng, "f", HAZARD, noise=20, baseline=True)
    found = ensemble(TIME, EVENT, [*members, base], PROTOCOL)
    assert found["members"] == list("abcde")
    assert found["comparisons"][0]["against"] == "f"
    assert found["comparisons"][0]["low"] > 0
    assert ensemble(TIME, EVENT, [members[0], base], PROTOCOL) is None
