from datetime import timedelta

import pandas as pd
import pytest

from survarena import InputError, ServerError
from survarena_server.challenges import phases
from survarena_server.columns import now
from survarena_server.jobs.sweeper import sweep
from tests import cohorts


def test_downloads_hold_listed_features_under_shuffled_pseudonyms(arena):
    paths = arena.open().alpha.download("trial", arena.folder / "team")
    names = {"challenge.json", "train.csv", "test.csv", "sample_submission.csv", "dictionary.csv"}
    assert {path.name for path in paths} == names
    assert not any(word in path.read_text() for path in paths for word in ("MRN-", "tumour", "mrn"))
    train, test, sample = (
        pd.read_csv(arena.folder / "team" / f"{name}.csv")
        for name in ("train", "test", "sample_submission")
    )
    assert list(train) == ["id", "time", "event", "age", "stage", "sex"]
    assert list(test) == ["id", "age", "stage", "sex"]
    assert list(sample["id"]) == list(test["id"])

    source = cohorts.table().merge(arena.table("mapping"), left_on="mrn", right_on="source_id")
    rows = source.set_index("id").loc[train["id"]]
    assert (list(rows["months"]), list(rows["age"])) == (list(train["time"]), list(train["age"]))
    assert abs(rows["mrn"].rank().reset_index(drop=True).corr(pd.Series(range(200)))) < 0.3


def test_columns_that_are_not_listed_are_not_even_stored(arena):
    arena.open(cohorts.table().assign(name="Private Name"))
    stored = [path.read_bytes() for path in (arena.folder / "home").rglob("*") if path.is_file()]
    assert not any(b"Private Name" in content for content in stored)
    assert not any(
        token.encode() in content for content in stored for token in arena.tokens.values()
    )


def test_the_server_makes_its_own_checks(arena):
    organizer = arena.user("organizer", organizer=True)
    leaky = cohorts.write(arena.folder / "a", data={"features": {"why": {"column": "cause"}}})
    with pytest.raises(InputError, match="looks like a leak"):
        organizer.create_challenge(leaky)
    late = [{"name": "final", "split": "test", "closes_at": "2001-01-01T00:00Z"}]
    with pytest.raises(InputError, match="closes in the past"):
        organizer.create_challenge(cohorts.write(arena.folder / "a", phases=late))
    with pytest.raises(ServerError, match="only organizers"):
        arena.user("someone").create_challenge(cohorts.write(arena.folder / "a"))
    assert organizer.challenges() == []


def test_the_server_never_opens_a_path_that_a_challenge_file_names(arena):
    arena.user("organizer", organizer=True)
    path = cohorts.write(arena.folder / "a", data={"table": str(arena.folder / "a" / "cohort.csv")})
    answer = arena.as_user(
        "organizer", "POST", "/api/v1/challenges", files={"definition": path.read_bytes()}
    )
    assert (answer.status_code, answer.json()["faults"][0]["message"]) == (
        422,
        "the challenge file names it, but it was not sent",
    )


def test_no_challenge_hides_what_another_releases(arena):
    create, folder = arena.open().organizer.create_challenge, arena.folder / "again"
    saved_again = cohorts.table()[::-1].assign(note="x")

    def split(train, test):
        return {"column": "part", "train": train, "test": test}

    with pytest.raises(ServerError, match="already a challenge trial"):
        create(cohorts.write(folder))
    for frame in (cohorts.table(), saved_again):
        with pytest.raises(ServerError, match="has released the outcomes"):
            create(cohorts.write(folder, frame, slug="b", split=split("val", "train")))
    releases_test = cohorts.write(folder, saved_again, slug="b", split=split("test", "val"))
    with pytest.raises(ServerError, match="an unpublished challenge on the same table hides"):
        create(releases_test)
    arena.finish()
    assert create(releases_test)["slug"] == "b"
    strangers = cohorts.table(seed=5)  # other patients, who happen to have the same ids
    assert (
        create(cohorts.write(folder, strangers, slug="c", split=split("val", "train")))["slug"]
        == "c"
    )


def test_a_person_has_one_part_in_a_challenge(arena):
    arena.open()
    friend = arena.user("friend")
    for act, message in [
        (lambda: arena.organizer.create_team("trial", "inside"), "organizes this challenge"),
        (lambda: arena.alpha.create_team("trial", "second"), "is in team alpha"),
        (lambda: arena.organizer.add_organizer("trial", "alpha@example.org"), "is in team alpha"),
        (lambda: friend.create_team("trial", " ALPHA "), "is taken"),
        (lambda: friend.create_team("trial", "clinical"), "is taken"),
        (lambda: friend.create_team("trial", "a\0b"), "printable"),
    ]:
        with pytest.raises(ServerError, match=message):
            act()
    arena.organizer.add_member("trial", "Alpha", "FRIEND@example.org")
    sent = arena.alpha.submit("trial", arena.predictions(), "shared")
    assert [row["id"] for row in friend.submissions("trial")] == [sent["id"]]


def test_phases_run_in_turn_and_never_reopen(arena):
    organizer = arena.open(validation=True).organizer

    def files():
        return {path.name for path in arena.alpha.download("trial", arena.folder / "team")}

    assert "validation.csv" in files() and "test.csv" not in files()
    with pytest.raises(ServerError, match="has not opened yet"):
        organizer.close_phase("trial", "final")
    for _ in range(2):
        states = [phase["state"] for phase in organizer.close_phase("trial", "practice")["phases"]]
        assert states == ["closed", "open"]
    assert "test.csv" in files() and "validation.csv" not in files()
    with pytest.raises(ServerError, match="still open"):
        organizer.publish("trial")
    predictions = arena.predictions()
    organizer.close_phase("trial")
    assert "test.csv" not in files()
    with pytest.raises(ServerError, match="never reopens"):
        organizer.extend_phase("trial", "final", now() + timedelta(days=1))
    with pytest.raises(ServerError, match="is closed"):
        arena.alpha.submit("trial", predictions, "late")
    with pytest.raises(ServerError, match="not final: 'train clinical is queued'"):
        organizer.publish("trial")


def test_a_deadline_goes_by_the_start_of_the_upload_within_the_grace_period(arena, monkeypatch):
    deadline = now() + timedelta(hours=1)
    final = {
        "name": "final",
        "split": "test",
        "closes_at": deadline.isoformat(),
        "grace_minutes": 5,
    }
    arena.open(phases=[final])
    arena.organizer.extend_phase("trial", "final", deadline := deadline + timedelta(hours=1))
    with pytest.raises(ServerError, match="after the present one"):
        arena.organizer.extend_phase("trial", "final", deadline - timedelta(minutes=1))

    def submit(began, ended, seed):
        minutes = timedelta(minutes=1)
        monkeypatch.setattr(
            "survarena_server.operations.monitoring.now", lambda: deadline + began * minutes
        )
        monkeypatch.setattr(phases, "now", lambda: deadline + ended * minutes)
        return arena.alpha.submit("trial", arena.predictions(seed), f"n{seed}")

    assert submit(-1, 4, 0)["status"] == "queued"
    sweep(arena.installation)
    assert arena.organizer.open_phase("trial")
    for began, ended in ((1, 1), (-1, 6)):
        with pytest.raises(ServerError, match="the deadline of phase final was"):
            submit(began, ended, 1)
    sweep(arena.installation)
    assert arena.organizer.open_phase("trial") is None
