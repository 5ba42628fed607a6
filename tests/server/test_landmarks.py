"""Challenges with tumour sizes: nothing after the moment of prediction gets out."""

import sys

import numpy as np
import pandas as pd
import pytest
import yaml

from survarena import InputError
from survarena.demo.landmark import LANDMARK
from survarena_baselines.fitting import fit_baseline
from survarena_baselines.kinetics import fit as fitting
from survarena_server.challenges.release import make_files
from survarena_server.jobs.models import Queue
from tests import cohorts
from tests.arena import Arena
from tests.conftest import ROOT
from tests.images import PREDICT
from tests.processes import run

BASELINES = {"baseline-bsl", "baseline-bsl-bor", "baseline-bsl-tk", "baseline-tk"}


@pytest.fixture
def site(tmp_path):
    with Arena(tmp_path / "arena") as arena:
        yield arena


def edit(path, change):
    table = pd.read_csv(path)
    change(table)
    table.to_csv(path, index=False)


def released_and_predicted(path):
    challenge, reading = cohorts.read(path)
    files = make_files(challenge, reading, "secret")
    train, test = reading.cohort.part("train"), reading.cohort.part("test")
    names = (
        "train.csv",
        "train_longitudinal.csv",
        "test.csv",
        "test_longitudinal.csv",
        "trial_longitudinal.csv",
    )
    risks = [
        fit_baseline(baseline, train, 12).predict("", test).risk.tolist()
        for baseline in challenge.baselines
    ]
    return [files[name] for name in names], risks


@pytest.mark.parametrize("post_progression", [False, True])
def test_only_a_scan_up_to_the_moment_of_prediction_changes_anything(tmp_path, post_progression):
    path = cohorts.landmark_trial(tmp_path, post_progression=post_progression)
    patients, sizes = tmp_path / "simulated-patients.csv", tmp_path / "simulated-sizes.csv"
    table = pd.read_csv(patients).set_index("id")
    moment = table["progression"] if post_progression else pd.Series(LANDMARK, table.index)
    hidden = (table["set"] == "test") & (table["months"] > moment)
    before = released_and_predicted(path)

    def after_the_moment(rows):
        later = rows.index[rows["time"] > rows["id"].map(moment)]
        assert len(later) > 500
        rows.loc[later, "sld"] = 500
        rows.drop(later[::2], inplace=True)

    def test_outcomes(rows):
        rows.loc[hidden.to_numpy(), "months"] += 2
        rows.loc[hidden.to_numpy() & (rows.index % 3 == 0), "died"] ^= 1

    edit(sizes, after_the_moment)
    edit(patients, test_outcomes)
    assert released_and_predicted(path) == before

    def one_early_scan(rows):
        rows.loc[rows.index[rows["id"] == hidden.idxmax()][1], "sld"] += 40

    edit(sizes, one_early_scan)
    files, risks = released_and_predicted(path)
    assert [old == new for old, new in zip(before[0], files, strict=True)] == [
        True,
        True,
        True,
        False,
        True,
    ]
    moved = (np.array(risks) != before[1]).sum(axis=1)
    assert (moved[0], moved[2], moved[3]) == (0, 1, 1)


def test_a_landmark_challenge_restarts_the_clock_and_kinetics_beat_response(arena):
    arena.open(path=cohorts.landmark_trial(arena.folder / "source", 3000))
    arena.alpha.download("trial", data := arena.folder / "team")
    source = pd.read_csv(arena.folder / "source" / "simulated-patients.csv")
    mapping = arena.table("mapping").merge(
        source, left_on="source_id", right_on="id", suffixes=("", "_source")
    )
    assert set(mapping["source_id"]) == set(source.loc[source["months"] > LANDMARK, "id"])
    train = pd.read_csv(data / "train.csv").merge(mapping, on="id")
    np.testing.assert_allclose(train["time"], train["months"] - LANDMARK)
    for split in ("train", "test"):
        scans = pd.read_csv(data / f"{split}_longitudinal.csv")
        assert list(scans) == ["id", "time", "sld"] and scans["time"].max() <= LANDMARK
        assert list(scans["id"].unique()) == list(pd.read_csv(data / f"{split}.csv")["id"])
    arena.finish()
    assert "test_longitudinal.csv" not in {p.name for p in arena.alpha.download("trial", data)}
    board = arena.alpha.leaderboard("trial").to_dict()
    assert board["protocol"]["primary_metric"] == "c_index"
    assert {entry["name"] for entry in board["entries"]} == BASELINES
    pair = "baseline-bsl-tk", "baseline-bsl-bor", "c_index"
    [row] = [c for c in board["comparisons"] if (c["entry"], c["against"], c["metric"]) == pair]
    assert row["significant"] and row["low"] > 0


def test_a_post_progression_challenge_runs_with_any_learner(site):
    baselines = [
        {"name": model, "model": model, "inputs": "BSL+TK"} for model in ("cox-lasso", "pc-hazard")
    ]
    site.open(
        path=cohorts.landmark_trial(site.folder / "source", 600, True, baselines=baselines)
    ).finish()
    source = pd.read_csv(site.folder / "source" / "simulated-patients.csv").query(
        "months > progression"
    )
    outcomes = (
        site.table("test_outcomes")
        .merge(site.table("mapping"))
        .merge(source, left_on="source_id", right_on="id")
    )
    assert len(site.table("mapping")) == len(source)
    np.testing.assert_allclose(outcomes["time"], outcomes["months"] - outcomes["progression"])
    board = site.alpha.leaderboard("trial").to_frame()
    assert len(board) == 2 and (board["c_index_low"] > 0.5).all()


def test_a_fit_that_has_not_converged_is_never_entered(site, monkeypatch):
    monkeypatch.setattr(fitting, "TOLERANCE", 0)
    site.open(path=cohorts.landmark_trial(site.folder / "source", 200)).finish()
    assert set(site.alpha.leaderboard("trial").to_frame()["name"]) == {
        "baseline-bsl",
        "baseline-bsl-bor",
    }
    assert "baseline-tk is not entered: the stein model did not converge" in str(
        site.organizer.challenge("trial")["warnings"]
    )


def test_a_container_gets_the_cut_scans_of_its_own_patients(site, engine, builder, busybox):
    phases = [{"name": "final", "split": "test", "accepts": ["container"]}]
    site.open(path=cohorts.landmark_trial(site.folder / "source", 200, phases=phases, baselines=[]))
    site.worker.engine, site.worker.queues = engine, [Queue.CONTAINERS]
    script = f"cat /input/longitudinal.csv; {PREDICT}"
    id = site.alpha.submit("trial", builder.save(builder.script(busybox, script)), "m")["id"]
    site.work()
    names = {path.name for path in site.alpha.download("trial", site.folder / "team")}
    assert "test_longitudinal.csv" not in names
    found = site.organizer.submission(id)
    assert found["trial"]["log"] == (site.folder / "team" / "trial_longitudinal.csv").read_text()
    site.table("test")
    assert found["hidden_run"]["log"] == (site.folder / "all" / "test_longitudinal.csv").read_text()


def test_scans_by_date_in_centimetres_with_new_lesions(tmp_path):
    frame = cohorts.table(6).assign(start="2020-01-01", end="2022-01-01")
    rows = [
        ("15/02/2020", "TOO SMALL", "no"),
        ("20/12/2019", "5,5", "no"),
        ("01/03/2020", "", "yes"),
        ("02/03/2020", "", ""),
        ("01/12/2020", "9", "no"),
    ]
    tmp_path.joinpath("scans.csv").write_text(
        "\n".join(
            ["Patient;Day;Sum;New", *(f"MRN-00002;{';'.join(row)}" for row in rows), "other;x;x;x"]
        )
    )
    sizes = {
        "table": "scans.csv",
        "id": "Patient",
        "time": {"date": "Day"},
        "size": {"column": "Sum", "unit": "cm", "replace": {"too small": 0}},
        "new_lesion": {"column": "New", "present": ["yes"], "absent": ["no"]},
    }
    outcome = cohorts.definition()["data"]["outcome"] | {"time": {"start": "start", "end": "end"}}
    data = {"tumour_sizes": sizes, "outcome": outcome}
    cohort = cohorts.read(cohorts.write(tmp_path, frame, data=data, landmark_months=6))[1].cohort
    scans = type(cohort).from_bytes(cohort.to_bytes()).scans
    assert (list(scans.counts), list(scans.new_lesion)) == ([0, 3, 0, 0], [False, False, True])
    np.testing.assert_allclose(
        [scans.time * 365.25 / 12, scans.size], [[-12, 45, 60], [55, 0, np.nan]]
    )
    with pytest.raises(
        InputError, match="tumour sizes need `landmark_months` or `post_progression`"
    ):
        cohorts.read(cohorts.write(tmp_path, frame, data=data))


def test_the_real_ffcd_trial_from_creation_to_leaderboard(shared, site, tmp_path):
    run(
        ROOT / "examples" / "ffcd.py",
        shared / "data" / "ffcd",
        command=[sys.executable],
        cwd=tmp_path,
    )
    spec = yaml.safe_load((ROOT / "examples" / "ffcd.yaml").read_text())
    (tmp_path / "ffcd.yaml").write_text(yaml.safe_dump(spec | {"slug": "trial"}))
    site.open(path=tmp_path / "ffcd.yaml").finish()
    board = site.alpha.leaderboard("trial")
    assert set(board.to_frame()["name"]) == BASELINES
    assert board.to_dict()["cohort"] == {"patients": 50, "events": 40}
