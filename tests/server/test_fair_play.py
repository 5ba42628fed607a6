"""Corrections, rulings, the audit log, deletion, and the proof that ties results to the opening."""

import json
import zipfile

import pandas as pd
import pytest
from sqlalchemy import func, select, text
from sqlalchemy.exc import DatabaseError

import survarena
from survarena import InputError, ServerError
from survarena_server.models import Base
from tests import cohorts
from tests.processes import run
from tests.sites.hospital import asked


def board(arena):
    arena.work()
    return arena.organizer.leaderboard("trial").to_dict()


def test_verify_passes_an_export_and_fails_any_change(embedded, tmp_path):
    embedded.open().alpha.submit("trial", embedded.predictions(), "ours")
    [opening] = embedded.alpha.challenge("trial")["versions"]
    with pytest.raises(ServerError, match="still open"):
        embedded.organizer.export("trial", tmp_path / "early.zip")
    embedded.finish()
    embedded.keep_working()
    env = {"SURVARENA_URL": embedded.url, "SURVARENA_TOKEN": embedded.tokens["organizer"]}
    run("challenge", "export", "trial", "--to", export := tmp_path / "trial.zip", env=env)
    said = run("verify", export, "--online", env=env).stdout
    assert opening["protocol_hash"] in said and opening["outcomes_hash"] in said
    with zipfile.ZipFile(export) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    ours = json.loads(files["manifest.json"])["predictions"]["ours"]
    value = json.loads(files["leaderboard.json"])["entries"][1]["metrics"]["ap"]["low"]
    header, first, *rest = files[ours].splitlines()
    id, binary, risk = first.split(",")
    nudged = "\n".join([header, f"{id},{binary},{float(risk) + 1e-12}", *rest])
    for name, changed, problem in (
        (
            "test_outcomes.csv",
            files["test_outcomes.csv"].replace(",1\n", ",0\n", 1),
            "test outcomes do not",
        ),
        (ours, nudged, "predictions do not"),
        (
            "leaderboard.json",
            files["leaderboard.json"].replace(str(value), str(value + 1e-6)),
            "ap.low is",
        ),
        (
            "leaderboard.json",
            files["leaderboard.json"].replace('"rank": 2', '"rank": 1'),
            "rank differs",
        ),
        (
            "manifest.json",
            files["manifest.json"].replace('"seed": 0', '"seed": 1'),
            "protocol does not",
        ),
    ):
        with zipfile.ZipFile(forged := tmp_path / "forged.zip", "w") as archive:
            for each, content in (files | {name: changed}).items():
                archive.writestr(each, content)
        assert problem in survarena.verify(forged)["problems"][0]
    assert "protocol does not" in run("verify", forged, ok=False).stderr
    with pytest.raises(InputError, match="not a whole export"):
        survarena.verify(embedded.folder / "source" / "cohort.csv")


def test_a_correction_keeps_splits_and_pseudonyms_and_scores_all_again(arena):
    source, random = arena.folder / "source", {"random": {"test": 0.4}}
    arena.open(split=random)
    predictions, before = arena.predictions(), arena.table("mapping")
    arena.alpha.submit("trial", predictions, "ours")
    arena.finish()
    old = board(arena)
    frame, hidden = cohorts.table(), before.query("split == 'test'")["source_id"]
    frame.loc[frame["mrn"].isin(hidden[:40]), "status"] = "Alive"
    frame = frame[~frame["mrn"].isin(hidden[-5:])]
    names = [{"name": name, "model": "linear"} for name in ("clinical", "added")]
    path = cohorts.write(source, frame, split=random, baselines=names, primary_metric="c_index")
    arena.organizer.correct_challenge("trial", path, "Forty deaths were miscoded.")

    first, second = (view := arena.alpha.challenge("trial"))["versions"]
    assert not view["published"] and second["reason"] in view["announcements"][-1]["text"]
    assert all(first[key] != second[key] for key in ("protocol_hash", "outcomes_hash"))
    assert len(arena.table("mapping").merge(before)) == len(before) - 5
    new, outcomes = board(arena), arena.table("test_outcomes")
    expected = survarena.score(
        outcomes, {"ours": predictions[predictions["id"].isin(outcomes["id"])]}, replicates=1000
    )
    [ours] = (entry for entry in new["entries"] if entry["name"] == "ours")
    assert ours["metrics"]["auroc"]["low"] == expected.to_frame()["auroc_low"][0]
    assert new["cohort"]["events"] < old["cohort"]["events"] and len(new["entries"]) == 3
    assert "made for version 1" in ours["notices"][0]

    for table, changes, message in (
        (cohorts.table(), {}, "adds 5 patients to the test split"),
        (frame.assign(mrn=frame["mrn"] + "b"), {}, "keep the ids"),
        (frame, {"slug": "other"}, "keeps the slug"),
    ):
        with pytest.raises((InputError, ServerError), match=message):
            arena.organizer.correct_challenge(
                "trial", cohorts.write(source, table, split=random, **changes), "x"
            )
    arena.organizer.correct_challenge(
        "trial", cohorts.write(source, frame, split=random, horizon_months=12), "x"
    )
    assert [entry["name"] for entry in board(arena)["entries"] if entry["baseline"]] == ["clinical"]
    arena.organizer.publish("trial")
    arena.keep_working()
    assert (
        survarena.verify(arena.organizer.export("trial", arena.folder / "all.zip"))["problems"]
        == []
    )


def test_a_correction_outdates_what_sites_ran(embedded):
    embedded.open().finish()
    site = asked(embedded, entries=["clinical"])
    site("run", site.file)
    embedded.organizer.correct_challenge(
        "trial", cohorts.write(embedded.folder / "source", horizon_months=18), "x"
    )
    embedded.work()
    with pytest.raises(ServerError, match="corrected since"):
        site("send", "--yes")
    assert site.validate()["version"] == 2


def test_a_disqualified_team_leaves_the_ranking_in_the_open(arena):
    arena.open().alpha.submit("trial", arena.predictions(), "ours")
    arena.finish()
    arena.organizer.disqualify_team("trial", "alpha", "Looked the outcomes up.")
    found = board(arena)
    assert [entry["name"] for entry in found["entries"]] == ["clinical"]
    assert found["disqualified"] == [
        {"name": "ours", "team": "alpha", "reason": "Looked the outcomes up."}
    ]
    arena.organizer.disqualify_team("trial", "alpha", "They had not.", undo=True)
    assert len(board(arena)["entries"]) == 2


def test_deletion_leaves_only_an_audit_log_that_nobody_can_change(arena):
    arena.open(agreement="x").alpha.accept_agreement("trial", 1)
    arena.alpha.submit("trial", arena.predictions(), "ours")
    arena.alpha.invite("trial", "alpha", "new@example.org")
    arena.finish()
    asked(arena, entries=["clinical"]).validate()
    for statement in ("DELETE FROM audit_events", "UPDATE audit_events SET who = 'x'"):
        with (
            pytest.raises(DatabaseError, match="append-only"),
            arena.installation.write() as session,
        ):
            session.execute(text(statement))
    arena.organizer.delete_challenge("trial")
    with arena.installation.read() as session:
        tables = Base.metadata.tables.items()
        filled = {name for name, table in tables if session.scalar(select(func.count(table.c.id)))}
        assert (
            session.scalar(text("SELECT action FROM audit_events ORDER BY id DESC"))
            == "deleted the challenge"
        )
    assert filled == {"users", "tokens", "audit_events", "drafts"}
    assert arena.installation.storage.keys() == []
    arena.organizer.create_challenge(arena.folder / "source" / "challenge.yaml")
    assert [event["action"] for event in arena.organizer.audit("trial")] == ["created"]


def test_the_papers_tables_hold_the_leaderboards_figures(embedded, tmp_path):
    embedded.open(dependence=["age"]).alpha.submit("trial", embedded.predictions(), "ours")
    embedded.finish()
    embedded.keep_working()
    env = {"SURVARENA_URL": embedded.url, "SURVARENA_TOKEN": embedded.tokens["organizer"]}
    run("challenge", "report", "trial", "--to", tmp_path / "paper", env=env)
    read = {p.stem: pd.read_csv(p) for p in (tmp_path / "paper").glob("*.csv")}
    best, test = board(embedded)["entries"][0], embedded.table("test")
    assert read["table-1"]["AUROC"][0] == "{value:.3f} [{low:.3f}–{high:.3f}]".format(
        **best["metrics"]["auroc"]
    )
    late = (test["stage"] == "late").sum()
    assert (
        read["cohort"].set_index("Characteristic")["Test"]["stage: late"]
        == f"{late} ({late / 200:.0%})"
    )
    rho = embedded.predictions().merge(test)[["binary", "age"]].corr("spearman").iloc[0, 1]
    assert read["figure-3"].set_index("entry")["spearman"]["ours"] == pytest.approx(rho)
    assert "200 training and 200 test patients" in (tmp_path / "paper" / "methods.txt").read_text()
    assert "no figure-5" in (tmp_path / "paper" / "README.txt").read_text()
    assert (tmp_path / "paper" / "figure-2.pdf").read_bytes().startswith(b"%PDF")
