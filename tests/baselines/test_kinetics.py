import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import survarena
from survarena_baselines.kinetics import fit as fitting
from survarena_baselines.kinetics.curves import sizes_at
from survarena_baselines.kinetics.individuals import individuals, posterior_modes
from survarena_baselines.kinetics.marginal import Marginal
from survarena_baselines.kinetics.population import Model, Observations
from survarena_baselines.kinetics.recist import best_overall_response
from survarena_baselines.kinetics.saem import saem
from survarena_baselines.kinetics.simulation import paper_population, simulated_trial
from survarena_cohort.scans import Scans, read_scans
from tests.processes import run

FORMULAS = {
    "stein": lambda s, ks, kg: np.exp(kg * s) + np.exp(-ks * s) - 1,
    "fraction": lambda s, ks, kg, a: a * np.exp(kg * s) + (1 - a) * np.exp(-ks * s),
    "claret": lambda s, ks, kg, decay: np.exp(kg * s - ks / decay * (1 - np.exp(-decay * s))),
}


def trial(model="stein", patients=200, scans=5, seed=0, **changes):
    population = paper_population(model).model_copy(update=changes)
    arms = np.arange(patients)[:, None] % 2 * 1.0
    return simulated_trial(np.random.default_rng(seed), population, patients, scans, arms)[1]


def frame(scans):
    return scans.to_frame(np.arange(len(scans.counts))).assign(
        arm=lambda rows: "arm " + (rows["id"] % 2).astype(str)
    )


def log_likelihood(model, data, patient, phi, sigma):
    """Of one patient, for each row of `phi`, straight from the formulas."""
    rates = np.exp(phi)
    rates[..., 2:] = special.expit(phi[..., 2:]) if model == "fraction" else rates[..., 2:]
    total = 0
    for scan in range(*data.offsets[patient : patient + 2]):
        with np.errstate(over="ignore"):
            size = np.minimum(data.ts0[patient] * FORMULAS[model](data.since[scan], *rates.T), 1e9)
        error = stats.norm(size, sigma)
        total = total + (
            error.logpdf(data.size[scan]) if data.size[scan] >= 2.5 else error.logcdf(2.5)
        )
    return total


@pytest.mark.parametrize(
    ("model", "regrowth"), [("stein", 7.2039), ("fraction", 10.0198), ("claret", 10.8383)]
)
def test_curves_and_their_lowest_point(model, regrowth):
    phi, since = np.array(paper_population(model).typical), np.arange(0, 20, 0.001)
    sizes = sizes_at(Model(model).kind, np.tile(phi, (len(since), 1)), since)
    np.testing.assert_allclose(sizes, FORMULAS[model](since, *Model(model).natural(phi)))
    assert Model(model).time_to_regrowth(phi) == pytest.approx(regrowth, abs=5e-5)
    assert since[sizes.argmin()] == pytest.approx(regrowth, abs=1e-3)


@pytest.mark.parametrize("model", Model)
def test_the_marginal_likelihood_and_its_gradient_equal_quadrature(model):
    data = Observations.of(
        trial(model, 16, 3, seed=3, typical=[-0.3, *paper_population(model).typical[1:]])
    )
    population, none = paper_population(model), np.empty((16, 0))
    axis = np.linspace(-5, 5, 161 if model == "stein" else 51)
    size = len(population.omega)
    phi = (
        population.typical
        + np.stack(np.meshgrid(*[axis] * size), -1).reshape(-1, size) * population.omega
    )

    def by_grid(trial):
        prior = stats.norm(trial.typical, trial.omega).logpdf(phi).sum(axis=1)
        cell = np.log((axis[1] - axis[0]) * np.array(population.omega)).sum()
        return sum(
            special.logsumexp(prior + log_likelihood(model, data, n, phi, trial.sigma)) + cell
            for n in range(16)
        )

    marginal = Marginal(data, none, *saem(data, model, none, 0)[1:])
    for _ in range(5):
        value, gradients = marginal(population, adapt=True)
    expected = by_grid(population)
    assert value == pytest.approx(expected, abs=0.15)
    vector = population.to_vector()
    slopes = [
        (by_grid(population.with_vector(vector + step)) - expected) / 1e-5
        for step in 1e-5 * np.eye(len(vector))
    ]
    np.testing.assert_allclose(gradients.sum(axis=0), slopes, atol=0.2)


@pytest.mark.parametrize("model", Model)
def test_posterior_modes_equal_a_general_optimizers(model):
    data, population = Observations.of(trial(model, 12, 6)), paper_population(model)
    for patient, mode in enumerate(posterior_modes(population, data)):

        def loss(phi, patient=patient):
            prior = (((phi - population.typical) / population.omega) ** 2).sum() / 2
            return prior - log_likelihood(model, data, patient, phi, population.sigma)

        best = optimize.minimize(loss, population.typical)
        assert loss(mode) <= best.fun + 1e-6
        assert loss(mode) < best.fun - 1e-3 or mode == pytest.approx(best.x, abs=1e-3)


def test_the_baseline_scan_and_patients_with_little_to_go_by():
    rows = [
        ("a", -2, 90),
        ("a", -0.5, 80),
        ("a", 2, 160),
        ("b", 1, 50),
        ("c", 0, 0),
        ("c", 1, 9),
        ("d", 0, None),
    ]
    data = Observations.of(read_scans(pd.DataFrame(rows, columns=["id", "time", "sld"]))[1])
    found = individuals(paper_population(), data)
    assert (list(data.since), list(data.size)) == ([2.5], [160])
    assert found.loc[0, ["ts0", "time_to_regrowth", "never_shrinks"]].tolist() == [80, -0.5, True]
    assert found.loc[1, ["ks", "kg", "time_to_regrowth"]].tolist() == pytest.approx(
        [0.27, 0.0309, 8.2039], abs=1e-4
    )
    assert found.loc[2:, ["ks", "ts0"]].isna().all(axis=None)


@pytest.mark.parametrize("name", ["four-cycles", "to-progression"])
@pytest.mark.parametrize("seed", range(5))
def test_the_reference_cohorts_give_the_quadrature_fit(shared, name, seed):
    path = shared / "reference" / "kinetics" / f"{name}.csv"
    expected, found = (
        json.loads(path.with_suffix(".json").read_text()),
        survarena.fit_kinetics(path, seed=seed).to_dict(),
    )
    assert found["population"] == pytest.approx(
        {key: expected[key] for key in found["population"]}, rel=0.02
    )
    assert found["minus_2_log_likelihood"] == pytest.approx(
        expected["minus_2_log_likelihood"], abs=1
    )
    assert all(found[key] == expected[key] for key in ("patients", "scans", "censored"))


def test_a_fit_finds_the_truth_an_arms_effect_and_the_true_model():
    sizes = frame(trial(patients=400, effects=[(0, -0.7)]))
    fit = survarena.fit_kinetics(
        sizes.sample(frac=1, random_state=0), ["stein", "fraction"], covariate="arm"
    )
    found = fit.to_dict()
    assert (found["model"], found["converged"], found["not_identified"]) == ("stein", True, [])
    for name, true in {
        "ks": 0.27,
        "kg": 0.0309,
        "omega_ks": 0.821,
        "omega_kg": 1,
        "sigma": 7.43,
    }.items():
        assert (
            abs(found["population"][name] - true) < 3 * found["standard_errors"][name] < 0.4 * true
        )
    on_ks, on_kg = found["covariate"]
    assert on_ks["p"] > 0.05 and on_kg["p"] < 1e-4
    assert on_kg["terms"][0]["effect"] == pytest.approx(-0.7, abs=3 * on_kg["terms"][0]["se"])
    deviance = found["minus_2_log_likelihood"]
    assert (found["aic"], found["bic"]) == pytest.approx(
        (deviance + 14, deviance + 7 * np.log(400))
    )
    assert found["bicc"] == pytest.approx(deviance + 4 * np.log(400) + 3 * np.log(found["scans"]))
    alone = fit.predict(sizes[sizes["id"] == 7])
    pd.testing.assert_frame_equal(alone, fit.to_frame().query("id == '7'").reset_index(drop=True))


def test_a_fit_that_has_not_converged_says_so(monkeypatch):
    flat = frame(trial()).assign(sld=50.0)
    assert survarena.fit_kinetics(flat).to_dict()["converged"] is False
    monkeypatch.setattr(fitting, "TOLERANCE", 0)
    found = survarena.fit_kinetics(frame(trial(patients=30))).to_dict()
    assert "still rising" in found["problem"] and set(found["standard_errors"].values()) == {None}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: pd.concat([rows, rows[1:2]]), "the patient has two sizes at"),
        (lambda rows: rows.assign(sld=-rows["sld"]), "is a negative size"),
        (
            lambda rows: rows.assign(time=rows["time"].where(rows.index != 3)),
            "row 4, column 'time': the scan has no time",
        ),
        (lambda rows: rows.assign(time=rows["time"] * 100), "is the time unit right"),
        (lambda rows: rows[:20], "it needs 10 patients"),
        (lambda rows: rows.assign(arm=rows.index % 2), "no level here, or several"),
    ],
)
def test_bad_sizes_are_refused(change, message):
    with pytest.raises(survarena.InputError, match=message):
        survarena.fit_kinetics(change(frame(trial(patients=30))), covariate="arm")


def test_the_command_reads_other_units_and_draws_its_report(tmp_path, page):
    sizes = frame(trial()).replace({"arm 1": "<b>$new$</b>"})
    sizes.assign(time=sizes["time"] / 12, sld=sizes["sld"] / 10).to_csv(
        tmp_path / "s.csv", sep=";", decimal=","
    )
    options = (
        "--time-unit",
        "years",
        "--size-unit",
        "cm",
        "--covariate",
        "arm",
        "--report",
        tmp_path,
    )
    found = json.loads(run("kinetics", "fit", tmp_path / "s.csv", *options, "--json").stdout)
    assert found["population"] == pytest.approx(
        survarena.fit_kinetics(sizes, covariate="arm").to_dict()["population"], rel=0.02
    )
    page.goto((tmp_path / "report.html").as_uri())
    assert page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 0)") == [True] * 2
    assert page.get_by_text("arm 0 against <b>$new$</b>").count() == 2
    assert len(pd.read_csv(tmp_path / "patients.csv")) == 200


@pytest.mark.parametrize(
    ("sizes", "new_lesion_at", "expected"),
    [
        ([100, 70], None, "PR"),
        ([101, 70.7], None, "PR"),
        ([100, 70.1], None, "SD"),
        ([100, 119.9], None, "SD"),
        ([100, 120], None, "PD"),
        ([20, 24.9], None, "SD"),  # 20% up, but not 5 mm
        ([20, 25], None, "PD"),
        ([100, 0], None, "CR"),
        ([100, 0.5], None, "PR"),
        ([100, 80, 96, 10], None, "SD"),  # 20% above the nadir, and nothing after that counts
        ([100, 80, 95.9, 10], None, "PR"),
        ([100, 60, 130], None, "PR"),
        ([100, 50], 1, "PD"),
        ([100, np.nan, 50], 1, "PD"),
        ([100, 50, 0], 2, "PR"),
        ([100], None, None),
        ([0, 0], None, None),
    ],
)
def test_recist_boundaries(sizes, new_lesion_at, expected):
    places = np.arange(len(sizes))
    scans = Scans(
        np.array([0, len(sizes)]), places * 1.0, np.array(sizes, float), places == new_lesion_at
    )
    assert list(best_overall_response(scans)) == [expected]
