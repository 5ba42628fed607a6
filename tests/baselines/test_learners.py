"""Each learner, on simulated patients whose true risk and survival are known."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from survarena_baselines.fitting import FittedBaseline, fit_baseline
from survarena_baselines.tabular import learners
from survarena_baselines.tabular.learners import Problem
from survarena_baselines.tabular.likelihoods import Cox, ridge_path
from survarena_baselines.tabular.tuning import LEARNERS, Search, TunedModel
from survarena_cohort.baselines import Baseline, LearnerName, Network
from survarena_cohort.cohort import Cohort

MONTHS = np.arange(13.0)
LINEAR = ["cox", "aft", "cox-lasso", "coxboost", "glmboost", "svm"]
QUICK = Search(candidates=6, repeats=1, folds=2, metric="ibs")


def weibull(patients, seed, effect=lambda x: 0.8 * x[:, 0] - 0.5 * x[:, 1], shape=lambda x: 1.5):
    """A cohort, and its true curves."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(patients, 4))
    relative, power = np.exp(effect(x)), shape(x) * np.ones(patients)
    death, last_seen = (
        12 * (rng.exponential(size=patients) / relative) ** (1 / power),
        rng.uniform(2, 40, patients),
    )
    ids = np.arange(patients).astype(str).astype(object)
    cohort = Cohort(
        ids,
        np.minimum(death, last_seen),
        death <= last_seen,
        ids,
        pd.DataFrame(x, columns=list("abcd")),
    )
    return cohort, np.exp(-relative[:, None] * (MONTHS / 12) ** power[:, None])


def curve_error(name, **truth):
    model = TunedModel.fit(name, weibull(1500, 0, **truth)[0], 12, QUICK)
    new, expected = weibull(500, 1, **truth)
    entry = model.predict("", new.features)
    assert (np.diff(entry.curves) <= 1e-12).all() and (entry.curves[:, 0] == 1).all()
    return np.abs(entry.curves - expected).mean(), stats.spearmanr(
        entry.risk, -expected[:, -1]
    ).statistic


def test_the_challenge_file_names_all_thirteen():
    assert sorted(LEARNERS) == sorted(get_args(LearnerName)) and len(LEARNERS) == 13


@pytest.mark.parametrize("name", LEARNERS)
def test_each_learner_recovers_the_true_curves_and_order(name):
    error, agreement = curve_error(name)
    truth = weibull(500, 1)[1]
    featureless = np.abs(truth - truth.mean(axis=0)).mean()
    assert error < (0.2 if name in LINEAR else 0.4) * featureless
    assert agreement > (0.99 if name in LINEAR else 0.94)


@pytest.mark.parametrize("name", ["forest", "xgboost", *get_args(Network)])
def test_flexible_learners_find_a_u_shape_that_no_linear_model_can(name):
    assert curve_error(name, effect=lambda x: 1.2 * np.abs(x[:, 0]) - 1)[1] > 0.85


@pytest.mark.parametrize("name", ["coxtime", "deephit", "logistic-hazard", "pc-hazard"])
def test_networks_without_proportional_hazards_fit_curves_that_cross(name):
    truth = {
        "effect": lambda x: 0 * x[:, 0] + 1e-9 * x[:, 1],
        "shape": lambda x: np.where(x[:, 0] > 0, 3, 0.7),
    }
    train, (new, expected) = weibull(2000, 0, **truth)[0], weibull(500, 1, **truth)
    problem = Problem(train.features.to_numpy(), train.time, train.event, MONTHS)
    errors = [
        np.abs(
            LEARNERS[kind][0](problem, width=32, dropout=0.1, decay=1e-3, epochs=60).predict(
                new.features.to_numpy(), MONTHS
            )[1]
            - expected
        ).mean()
        for kind in (name, "deepsurv")
    ]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        (learners.coxboost, 3000),
        (learners.cox, 1e-6),
        (learners.cox_lasso, 1e-6),
        (learners.glmboost, 400),
    ],
)
def test_with_no_shrinkage_cox_learners_reach_the_partial_likelihoods_maximum(learner, settings):
    train, _ = weibull(300, 2)
    problem = Problem(train.features.to_numpy(), np.ceil(train.time), train.event, MONTHS)
    [expected] = ridge_path(problem.matrix, Cox(problem.time, problem.event), [0])
    np.testing.assert_allclose(
        learner(problem, settings).scorer.weights[1:], expected[1:], atol=0.01
    )


def test_coxboost_moves_one_coefficient_a_step():
    train, _ = weibull(300, 2)
    weights = learners.coxboost(
        Problem(train.features.to_numpy(), train.time, train.event, MONTHS), 1
    ).scorer.weights
    assert np.flatnonzero(weights).tolist() == [1]


@pytest.mark.parametrize("name", LEARNERS)
def test_each_is_a_repeatable_baseline_that_copes_with_gaps_and_saves_without_patients(
    name, monkeypatch
):
    monkeypatch.setattr(TunedModel.fit.__func__, "__defaults__", (Search(1, 1, 2), 0))
    train, _ = weibull(120, 3)
    train.features["kind"] = np.resize(np.array(["x", "y", None], dtype=object), 120)
    train.features["flat"] = 1.0
    train.features.loc[::5, "a"] = np.nan
    train.time[:2] = 0
    first, second = (fit_baseline(Baseline(name="b", model=name), train, 12) for _ in range(2))
    train.features.loc[0, "kind"] = "unseen"
    entry = first.predict("", train)
    assert np.isfinite(entry.risk).all() and ((entry.binary >= 0) & (entry.binary <= 1)).all()
    if name != "forest":
        second = FittedBaseline.model_validate_json(second.saved())
    assert (first.saved() is None) == (name == "forest")
    np.testing.assert_array_equal(second.predict("", train).curves, entry.curves)


def test_a_network_without_torch_names_the_install_command(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"pip install '\.\[deep\]'"):
        TunedModel.fit("deepsurv", weibull(60, 0)[0], 12)
