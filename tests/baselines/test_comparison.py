import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import survarena
from survarena_baselines import inputs
from survarena_baselines.comparison.corrected import corrected_mean
from survarena_baselines.comparison.cut_points import best_cut
from survarena_baselines.tabular.tuning import c_indices, held_out
from tests import cohorts, simulated
from tests.conftest import need
from tests.processes import run

MAXSTAT = """suppressMessages({library(maxstat); library(survival)})
d <- read.csv(commandArgs(TRUE)[1])
for (x in list(d$smooth, d$coarse, d$noise)) for (m in c("Lau92", "Lau94")) {
  r <- maxstat.test(Surv(time, event) ~ x, cbind(d, x), smethod = "LogRank", pmethod = m)
  cat(sprintf("%.15g", c(r$estimate, r$statistic, r$p.value)), "")
}"""


def test_cut_points_and_their_corrected_p_equal_r_maxstat(tmp_path):
    need("R with maxstat", shutil.which("Rscript"))
    rng = np.random.default_rng(0)
    hazard, time, event = simulated.outcomes(rng, 213, mean_months=30)
    smooth = hazard + 3 * rng.normal(size=213)
    table = pd.DataFrame({"smooth": smooth, "coarse": smooth.round(), "noise": rng.random(213)})
    table.assign(time=np.ceil(time), event=event * 1).to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "cut.R").write_text(MAXSTAT)
    printed = subprocess.check_output(
        ["Rscript", tmp_path / "cut.R", tmp_path / "d.csv"], text=True
    )
    found = [best_cut(table[name].to_numpy(), np.ceil(time), event) for name in table]
    ours = [
        row[key]
        for row in found
        for p in ("p_lausen_92", "p_lausen_94")
        for key in ("cut", "statistic", p)
    ]
    np.testing.assert_allclose(ours, np.array(printed.split(), float), rtol=1e-9)


def test_the_corrected_cut_point_p_holds_its_size_where_the_plain_one_does_not():
    rng = np.random.default_rng(1)
    found = [
        best_cut(rng.random(200), *simulated.outcomes(rng, 200, mean_months=30)[1:])
        for _ in range(500)
    ]
    assert 0.01 < np.mean([row["p"] < 0.05 for row in found]) <= 0.06
    assert np.mean([row["statistic"] > 1.96 for row in found]) > 0.35


def test_the_corrected_t_holds_its_size_where_the_plain_one_does_not():
    rng, corrected, plain = np.random.default_rng(2), [], []
    for _ in range(150):
        hazard, time, event = simulated.outcomes(rng, 150, mean_months=30)
        equals = hazard + rng.normal(size=(2, 150))
        gaps = np.array(
            [
                np.diff(c_indices(time[h], event[h], list(equals[:, h])))[0]
                for h in held_out(event, 4, 5, rng)
            ]
        )
        corrected.append(corrected_mean(gaps, 5)["p"] < 0.05)
        plain.append(stats.ttest_1samp(gaps, 0).pvalue < 0.05)
    assert np.mean(corrected) <= 0.08 and np.mean(plain) > 0.25


def test_the_command_finds_that_kinetics_beat_response_and_resumes(tmp_path, page):
    path, out = cohorts.landmark_trial(tmp_path / "trial", 700), tmp_path / "out"
    command = "compare-models", path, "--learner", "coxboost,cox-lasso", "--out", out, "--json"
    found = json.loads(run(*command).stdout)
    [test] = [
        r
        for r in found["feature_set_comparisons"]
        if (r["name"], r["against"]) == ("BSL+TK", "BSL+BOR")
    ]
    assert test["significant"] and test["low"] > 0
    assert {row["name"] for row in found["importance"][:3]} == {
        "tk:log_ks",
        "tk:log_kg",
        "tk:log_ts0",
    }
    ratios = {row["term"]: row for row in found["hazard_ratios"]}
    assert ratios["tk:log_kg, per SD"]["low"] > 1 > ratios["tk:log_ks, per SD"]["high"]
    page.goto((out / "report.html").as_uri())
    assert page.locator(".interval").count() == 3 + 4 + 6 and page.locator("img").count() == 1

    fits = sorted(out.glob("fits/*/*.json"))
    assert len(fits) == 10 * (3 + 3)
    for lost in fits[::7]:
        lost.unlink()
    kept = {fit: fit.stat().st_mtime_ns for fit in fits if fit.exists()}
    assert json.loads(run(*command, "--jobs", "1").stdout) | {"seconds": 0} == found | {
        "seconds": 0
    }
    assert {fit: fit.stat().st_mtime_ns for fit in kept} == kept


def test_hidden_patients_play_no_part_and_kinetics_are_fitted_inside_each_fold(
    tmp_path, monkeypatch
):
    path, sizes, original = cohorts.landmark_trial(tmp_path), [], inputs.fit_population
    monkeypatch.setattr(
        inputs,
        "fit_population",
        lambda data, model: sizes.append(len(data.ts0)) or original(data, model),
    )
    first = survarena.compare_models(path, ["cox-lasso"], reference="cox-lasso", jobs=1)
    assert len(sizes) == 1 + 2 * 10 and max(sizes[1:]) <= 0.8 * first["patients"] + 1
    patients = pd.read_csv(tmp_path / "simulated-patients.csv")
    patients.loc[patients["set"] == "test", "months"] += 3
    patients.to_csv(tmp_path / "simulated-patients.csv", index=False)
    second = survarena.compare_models(path, ["cox-lasso"], reference="cox-lasso", jobs=1)
    assert second | {"seconds": 0} == first | {"seconds": 0}


def test_a_cohort_without_scans_compares_learners_alone_and_a_secret_split_is_refused(tmp_path):
    found = survarena.compare_models(
        cohorts.write(tmp_path), ["coxboost"], jobs=1, out=tmp_path / "out"
    )
    assert (
        found["inputs"],
        found["feature_set_comparisons"],
        len(found["learner_comparisons"]),
    ) == ("BSL", [], 1)
    with pytest.raises(survarena.InputError, match="give the random split a `seed`"):
        survarena.compare_models(cohorts.write(tmp_path, split={"random": {"test": 0.3}}))
    with pytest.raises(survarena.InputError, match="'lasso' is not one of cox, aft"):
        survarena.compare_models(tmp_path / "challenge.yaml", ["lasso"])
