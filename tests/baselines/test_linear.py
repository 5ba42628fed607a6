from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from sklearn.linear_model import LogisticRegression

from survarena_baselines.tabular.linear import LinearModel
from tests import cohorts
from tests.scoring import oracle


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    frame = cohorts.table(2400)
    frame.loc[::7, "age"] = frame.loc[::11, "stage"] = None
    return cohorts.read(cohorts.write(tmp_path_factory.mktemp("cohort"), frame))[1].cohort


@pytest.fixture(scope="module")
def model(cohort):
    return LinearModel.fit(cohort.part("train"), 24)


def test_binary_is_scikit_learns_weighted_ridge_logistic(cohort, model):
    train = cohort.part("train")
    case, _, weights = oracle.status(train.time, train.event, 24)
    matrix = model.encoding.matrix(train.features)
    reference = LogisticRegression(C=1 / model.logistic_penalty, tol=1e-10).fit(
        matrix, case, weights
    )
    ours = model.predict("", train.features).binary
    np.testing.assert_allclose(ours, reference.predict_proba(matrix)[:, 1], atol=1e-4)


def test_risk_and_curves_are_lifelines_ridge_cox(cohort, model):
    train = cohort.part("train")
    x = pd.DataFrame(model.encoding.matrix(train.features))
    # lifelines penalizes standardized coefficients, against the mean log-likelihood.
    penalties = model.cox_penalty / len(x) / x.var().to_numpy()
    reference = CoxPHFitter(penalizer=penalties).fit(
        x.assign(t=train.time, e=train.event), "t", "e"
    )
    np.testing.assert_allclose(model.cox[1:], reference.params_, atol=1e-3)
    steps = reference.predict_survival_function(x[:20])
    expected = steps.reindex(range(1, 25), method="ffill").T
    np.testing.assert_allclose(
        model.predict("", train.features[:20]).curves[:, 1:], expected, atol=1e-3
    )


def test_probabilities_are_calibrated_on_new_patients(cohort, model):
    test = cohort.part("test")
    case, _, weights = oracle.status(test.time, test.event, 24)
    entry = model.predict("", test.features)
    assert entry.binary.mean() == pytest.approx(np.mean(case * weights), abs=0.04)
    assert entry.curves[:, -1].mean() == pytest.approx(1 - np.mean(case * weights), abs=0.04)


def test_an_unseen_level_is_average_and_a_gap_is_a_level_of_its_own(model):
    rows = pd.DataFrame({"age": 60.0, "stage": ["early", "unheard of", "late", None], "sex": "F"})
    early, unseen, late, gap = model.predict("", rows).binary
    assert early < unseen < late
    assert len({early, unseen, late, gap}) == 4


def test_a_saved_model_predicts_the_same_and_holds_no_patient(cohort, model):
    saved = model.model_dump_json()
    loaded = LinearModel.model_validate_json(saved)
    assert len(saved) < 2000
    np.testing.assert_array_equal(
        loaded.predict("", cohort.features).curves, model.predict("", cohort.features).curves
    )


def test_the_fit_does_not_depend_on_ids_or_row_order(cohort, model):
    train = cohort.part("train")
    again = LinearModel.fit(train.take(np.arange(len(train.ids))[::-1]), 24)
    assert again.logistic == pytest.approx(model.logistic, abs=1e-5)


def test_useless_features_give_the_base_rate(cohort):
    train = cohort.part("train")
    empty = replace(
        train, features=pd.DataFrame({"a": np.nan, "b": 0.1, "c": None}, index=range(800))
    )
    binary = LinearModel.fit(empty, 24).predict("", empty.features).binary
    case, _, weights = oracle.status(train.time, train.event, 24)
    np.testing.assert_allclose(binary, np.mean(case * weights), atol=1e-4)
