import numpy as np
import pytest
import yaml
from lifelines import KaplanMeierFitter
from sklearn.metrics import roc_auc_score

from survarena.checking import check_file
from survarena.findings import findings_text
from survarena_cohort.checks import check
from tests import cohorts

FRAME = cohorts.table(900)
DEAD, MONTHS = FRAME["status"] == "Dead", FRAME["months"]
NOISE = np.random.default_rng(1).normal(size=900)


def findings(folder, frame=FRAME, **changes):
    return check(*cohorts.read(cohorts.write(folder, frame, **changes)))


def with_feature(folder, values, **feature):
    return findings(
        folder, FRAME.assign(x=values), data={"features": {"x": {"column": "x", **feature}}}
    )


def test_the_figures_of_a_split(tmp_path):
    found = findings(tmp_path)
    test = FRAME[FRAME["part"] == "test"]
    time, dead = test["months"], test["status"] == "Dead"
    assert found["splits"]["test"] | {"auroc_interval_width": 0} == {
        "patients": 300,
        "events": dead.sum(),
        "cases": (dead & (time <= 24)).sum(),
        "controls": (time > 24).sum(),
        "censored_early": (~dead & (time < 24)).sum(),
        "median_follow_up": KaplanMeierFitter().fit(time, ~dead).median_survival_time_,
        "survival_at_horizon": pytest.approx(KaplanMeierFitter().fit(time, dead).predict(24)),
        "auroc_interval_width": 0,
    }
    assert 0.1 < found["splits"]["test"]["auroc_interval_width"] < 0.15
    train = FRAME[(FRAME["part"] == "train") & (DEAD | (MONTHS > 24))]
    plain = roc_auc_score(train["months"] <= 24, train["age"])
    assert found["features"][0]["training_auroc"] == pytest.approx(plain, abs=0.01)
    assert (found["refusals"], found["warnings"]) == ([], [])


@pytest.mark.parametrize(
    ("values", "how"),
    [
        (FRAME["cause"], "its gaps tell who had the event"),
        (np.where(DEAD, "yes", "no"), "its values tell who had the event"),
        (DEAD * 5 + NOISE, "its values tell who had the event"),
        (np.where(DEAD & (NOISE > 1), "autopsy", "none"), "with 'autopsy' had the event"),
        (np.where(DEAD & (NOISE > 0.5), NOISE, np.nan), "with a value had the event"),
        (np.where(MONTHS > 24, NOISE, np.nan), "its gaps tell who had the event by the horizon"),
        (MONTHS * 30 + NOISE, "its values"),
        (np.where(DEAD, 2015 + NOISE, 2020 - MONTHS / 12), "follow-up time of the censored"),
        ([f"year {int(months // 6)}" for months in MONTHS], "its values"),
        ([f"note {n}" for n in range(900)], "different values"),
        (np.where(FRAME["part"] == "test", DEAD * 9 + NOISE, NOISE), "in the test split"),
    ],
    ids=range(11),
)
def test_a_leak_is_refused_unless_intended(tmp_path, values, how):
    [refusal] = with_feature(tmp_path, values)["refusals"]
    assert how in refusal
    allowed = with_feature(tmp_path, values, intended=True)
    assert allowed["refusals"] == []
    assert any(how in warning for warning in allowed["warnings"])


def test_hundreds_of_honest_features_pass_on_a_small_cohort(tmp_path):
    rng, frame = np.random.default_rng(2), cohorts.table(180)
    columns = {
        f"f{n}": np.where(rng.random(180) < 0.1, np.nan, rng.normal(size=180)) for n in range(150)
    }
    columns |= {f"c{n}": rng.choice(list("abcde"), 180) for n in range(150)}
    frame = frame.join(type(frame)(columns))
    features = {name: {"column": name} for name in [*columns, "age"]}
    assert findings(tmp_path, frame, data={"features": features})["refusals"] == []


def test_days_read_as_months_are_refused(tmp_path):
    [refusal] = findings(tmp_path, FRAME.assign(months=MONTHS * 30))["refusals"]
    assert "check the time `unit`" in refusal


def test_a_hidden_split_without_controls_is_refused_unless_allowed(tmp_path):
    frame = FRAME.assign(months=MONTHS / 12)
    assert "check the time `unit`" in findings(tmp_path, frame)["refusals"][0]
    split = cohorts.definition()["split"] | {"allow_small": True}
    assert findings(tmp_path, frame, split=split, baselines=[])["refusals"] == []


def test_a_validation_split_needs_forty_events(tmp_path):
    [refusal] = findings(tmp_path, cohorts.table(210), validation=True)["refusals"]
    assert "the validation split has" in refusal and "under 40" in refusal


def test_unseen_levels_and_identical_patients_are_reported(tmp_path):
    frame = FRAME.copy()
    frame.loc[2, "sex"] = "X"
    copied = ["months", "status", "age", "stage", "sex"]
    frame.loc[5, copied] = frame.loc[0, copied]
    levels, twins = findings(tmp_path, frame)["warnings"]
    assert "sex has levels absent from training: 'X'" in levels
    assert "'MRN-00000', 'MRN-00005'" in twins


def test_a_baseline_at_chance_is_warned_of(tmp_path):
    assert check_file(cohorts.write(tmp_path, FRAME))["warnings"] == []
    shuffled = FRAME.assign(age=NOISE, stage="late")
    text = findings_text(check_file(cohorts.write(tmp_path, shuffled)))
    assert "WARNING: clinical CANNOT BE TOLD FROM CHANCE" in text
    assert "must be known at the time origin" in text


@pytest.fixture
def radcure(shared, tmp_path):
    def check_with(change):
        spec = yaml.safe_load((shared / "examples" / "radcure.yaml").read_text())
        spec["data"]["table"] = str(shared / "examples" / spec["data"]["table"])
        change(spec["data"])
        (tmp_path / "radcure.yaml").write_text(yaml.safe_dump(spec))
        return check_file(tmp_path / "radcure.yaml")

    return check_with


def test_radcure_passes_as_it_is(radcure):
    found = radcure(lambda data: None)
    assert (found["refusals"], found["warnings"], len(found["features"])) == ([], [], 10)
    assert [split["patients"] for split in found["splits"].values()] == [1800, 750]
    assert (found["left_out"][0]["rows"], found["splits"]["test"]["censored_early"]) == (796, 158)


@pytest.mark.parametrize(
    "column", ["Cause of Death", "Date of Death", "Length FU", "Last FU", "Status"]
)
def test_radcures_outcome_columns_are_refused(radcure, column):
    [refusal] = radcure(lambda data: data["features"].update(extra={"column": column}))["refusals"]
    assert f"(column {column}) looks like a leak" in refusal


def test_radcures_years_read_as_months_are_refused(radcure):
    found = radcure(lambda data: data["outcome"]["time"].update(unit="months"))
    assert "0 controls" in found["refusals"][0]


def test_radcure_with_its_event_flipped_is_warned_of(radcure):
    found = radcure(lambda data: data["outcome"]["event"].update(occurred="Alive", censored="Dead"))
    assert "wrong way round" in found["warnings"][0]
