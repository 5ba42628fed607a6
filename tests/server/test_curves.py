"""A team tries to rebuild the test outcomes from its own predictions and what is published."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sqlalchemy import text

import survarena
from survarena_worker.jobs import rank
from tests import cohorts

HORIZON = 24


def publish(arena, craft):
    """Nobody is censored early, which makes every figure a plain sum and helps the attacker."""
    frame = cohorts.table(900)
    early = (frame["months"] < HORIZON) & (frame["status"] == "Alive")
    frame.loc[early, "months"] += HORIZON
    arena.open(frame, baselines=[{"name": "age", "model": "linear", "features": ["age"]}])
    outcomes = arena.table("test_outcomes")
    sent = craft(arena.predictions().set_index("id").loc[outcomes["id"], "binary"].to_numpy())
    known = {}
    for number, binary in enumerate(sent):
        table = pd.DataFrame({"id": outcomes["id"], "binary": binary})
        known[arena.alpha.submit("trial", table, str(number))["id"]] = binary
    arena.finish()
    arena.keep_working()
    return known, ((outcomes["event"] == 1) & (outcomes["time"] <= HORIZON)).to_numpy()


def settled(client, known, truth, slack, curves=True):
    """The patients whose outcome is the same in every assignment that fits what `client` sees."""
    patients, cases = len(truth), truth.sum()
    rows, totals, errors = [np.ones(patients)], [cases], [0]
    for id, binary in known.items():
        entry = client.entry("trial", id)
        rows.append(1 - 2 * binary)
        totals.append(patients * entry["metrics"]["brier"]["value"] - binary @ binary)
        errors.append(patients * slack)
        for point in (entry["analyses"] or {} if curves else {}).get("operating_curve", []):
            found = round(point["sensitivity"] * cases)
            flagged = found + round((1 - point["specificity"]) * (patients - cases))
            rows.append(binary >= np.sort(binary)[-flagged])
            totals.append(found)
            errors.append(0)
    rows, totals, errors = np.array(rows, float), np.array(totals), np.array(errors) + 1e-7
    assert (abs(rows @ truth - totals) <= errors).all()
    limits = {"A_ub": np.vstack([rows, -rows]), "b_ub": np.r_[totals + errors, errors - totals]}

    def could_be_otherwise(patient):
        bounds = [(0, 1)] * patients
        bounds[patient] = (1 - truth[patient],) * 2
        return linprog(np.zeros(patients), **limits, bounds=bounds).success

    # An assignment far from the truth clears many patients at once, which saves most of the trials.
    left = np.ones(patients, bool)
    for _ in range(8):
        away = np.abs(linprog((2 * truth - 1) * left, **limits, bounds=(0, 1)).x - truth)
        if away[left].sum() < 0.99:
            return list(np.flatnonzero(left))
        left &= away < 1 - 1e-9
    return [patient for patient in np.flatnonzero(left) if not could_be_otherwise(patient)]


def shifted(binary):
    """The same ranking with one patient moved to the top, and then with all moved by one place."""
    order, values = np.argsort(binary), np.sort(binary)
    turned = [np.empty_like(binary) for _ in range(2)]
    for steps, each in enumerate(turned, start=1):
        each[np.roll(order, -steps)] = values
    return [binary, *turned]


def unrelated(binary):
    return [binary, *np.random.default_rng(0).random((2, len(binary)))]


@pytest.mark.parametrize("craft", [unrelated, shifted])
def test_published_curves_settle_no_outcome_where_exact_ones_settle_all(embedded, craft):
    known, truth = publish(embedded, craft)
    curves = embedded.alpha.entry("trial", next(iter(known)))["analyses"]
    assert len(curves["operating_curve"]) >= 5
    assert min(point["patients"] for point in curves["calibration"]["curve"]) >= 20
    # An entry that stakes its Brier score on one patient learns of that one, and pays a place.
    staked = settled(embedded.alpha, known, truth, 0.0005, curves=False)
    assert settled(embedded.alpha, known, truth, 0.0005) == staked
    assert len(staked) <= (2 if craft is shifted else 0)
    first = dict([next(iter(known.items()))])
    assert len(settled(embedded.organizer, first, truth, 1e-9)) == len(truth)


def test_entries_that_ask_about_one_patient_get_no_curve_and_no_comparison(embedded):
    def craft(binary):
        return [binary, np.r_[0.99, binary[1:]], np.r_[0.9, 0.2 + 1e-9 * binary[1:]]]

    honest, nudged, sly = publish(embedded, craft)[0]
    assert embedded.alpha.entry("trial", sly)["analyses"] is None
    found = embedded.alpha.compare("trial", honest, nudged)
    assert found["withheld"] and found["comparisons"] == []
    assert len(embedded.organizer.compare("trial", honest, nudged)["comparisons"]) == 6


def test_coarse_points_lie_on_the_exact_curves(embedded):
    [id], _ = publish(embedded, lambda binary: [binary])
    coarse, exact = (c.entry("trial", id)["analyses"] for c in (embedded.alpha, embedded.organizer))
    keys = "sensitivity", "specificity", "precision"
    points = [{key: round(point[key], 3) for key in keys} for point in exact["operating_curve"]]
    assert all(point in points for point in coarse["operating_curve"])
    assert "cases" not in str(coarse) and coarse["subgroups"]
    board = embedded.organizer.leaderboard("trial").to_dict()
    baseline = next(entry["id"] for entry in board["entries"] if entry["baseline"])
    pair = embedded.organizer.compare("trial", id, baseline)["comparisons"]
    assert [row["low"] for row in pair] == [row["low"] for row in board["comparisons"]]


def near_copy_of_the_baseline(arena):
    """Two of them, so that their ensemble is one too."""
    arena.open().work()
    arena.alpha.download("trial", data := arena.folder / "data")
    arena.alpha.submit("trial", copy := survarena.run_baseline("clinical", data), "copy")
    copy.loc[0, ["binary", "risk"]] = 0.999, 99
    arena.alpha.submit("trial", copy, "nudged")
    arena.finish()


def compared(client):
    board = client.leaderboard("trial").to_dict()
    return {row["entry"] for part in (board, board["ensemble"]) for row in part["comparisons"]}


def test_a_near_copy_of_a_baseline_is_compared_with_it_only_for_organizers(embedded):
    near_copy_of_the_baseline(embedded)
    assert compared(embedded.organizer) == {"copy", "nudged", "ensemble"}
    assert compared(embedded.alpha) == {"copy"}
    for name in ("alpha", "organizer"):
        assert embedded.as_user(name, "GET", "/challenges/trial/leaderboard").is_success
    embedded.keep_working()
    ids = {e["name"]: e["id"] for e in embedded.alpha.leaderboard("trial").to_dict()["entries"]}
    assert embedded.alpha.entry("trial", ids["nudged"])["comparisons"] == []
    assert embedded.alpha.compare("trial", ids["nudged"], ids["clinical"])["withheld"]
    export = embedded.organizer.export("trial", embedded.folder / "all.zip")
    assert survarena.verify(export)["problems"] == []


def test_a_board_from_revision_0002_is_ranked_again_with_the_same_figures(arena, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(rank, "_mark_alike", lambda *_: None)
        near_copy_of_the_baseline(arena)
    before = arena.alpha.leaderboard("trial").to_dict()
    assert "nudged" in compared(arena.alpha)
    with arena.installation.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '0002'"))
    arena.installation.database.migrate()
    arena.work()
    after = arena.alpha.leaderboard("trial").to_dict()
    assert (after["entries"], after["inputs"]) == (before["entries"], before["inputs"])
    assert compared(arena.alpha) == {"copy"}
