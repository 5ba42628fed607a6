"""Every route, as every role, at every stage of a challenge."""

import json
import re

import numpy as np
import pytest

from tests import cohorts
from tests.arena import Arena

OUTSIDERS = (None, "stranger", "pending", "rival")  # the last organizes another challenge
TEAMS = ("alpha", "beta")
EVERYONE = (*OUTSIDERS, *TEAMS, "organizer")
CHALLENGE = "/api/v1/challenges/{slug}"


def readers(public, stage):
    """For each GET route, the roles that get an answer."""
    inside = (*TEAMS, "organizer")
    sighted = EVERYONE if public else inside
    return {
        "/healthz": EVERYONE,
        "/readyz": EVERYONE,
        "/metrics": (),
        "/api/v1/me": EVERYONE[1:],
        "/api/v1/challenges": EVERYONE,
        CHALLENGE: sighted,
        CHALLENGE + "/files": inside,
        CHALLENGE + "/files/{name}": inside,
        CHALLENGE + "/teams": ("pending", *inside),
        CHALLENGE + "/submissions": inside,
        CHALLENGE + "/leaderboard": sighted if stage == "published" else ("organizer",),
        CHALLENGE + "/jobs": ("organizer",),
        CHALLENGE + "/audit": ("organizer",),
        "/api/v1/submissions/{id}": ("alpha", "organizer"),
        "/api/v1/submissions/{id}/analyses": ("organizer",),
    }


# For each other route, the roles that must not even be heard.
NOT_ORGANIZERS = (*OUTSIDERS, *TEAMS)
BARRED = {
    "/api/v1/challenges": (None, "stranger", "pending", *TEAMS),
    CHALLENGE + "/teams": (None,),
    CHALLENGE + "/teams/{name}/approve": NOT_ORGANIZERS,
    CHALLENGE + "/teams/{name}/members": NOT_ORGANIZERS,
    CHALLENGE + "/organizers": NOT_ORGANIZERS,
    CHALLENGE + "/phases/{phase}/close": NOT_ORGANIZERS,
    CHALLENGE + "/phases/{phase}/extend": NOT_ORGANIZERS,
    CHALLENGE + "/publish": NOT_ORGANIZERS,
    CHALLENGE + "/jobs/retry": NOT_ORGANIZERS,
    CHALLENGE + "/submissions": (*OUTSIDERS, "organizer"),
    CHALLENGE + "/uploads": (*OUTSIDERS, "organizer"),
    CHALLENGE + "/uploads/{id}/parts/{number}": EVERYONE,
    "/api/v1/submissions/{id}/withdraw": (*OUTSIDERS, "beta"),
    "/api/v1/submissions/{id}/cancel": (*OUTSIDERS, "beta"),
    "/api/v1/submissions/{id}/rerun": NOT_ORGANIZERS,
}
BODY = {
    "name": "x",
    "email": "stranger@example.org",
    "closes_at": "2999-01-01T00:00Z",
    "size": 1,
    "sha256": "0" * 64,
}


def populate(arena, frame=None, **changes):
    arena.open(frame, **changes)
    arena.user("stranger")
    arena.user("rival", organizer=True)
    arena.team("pending", approve=False)
    arena.team("beta").submit("trial", arena.predictions(1), "theirs")
    id = arena.alpha.submit("trial", arena.predictions(0), "ours")["id"]
    arena.work()
    return {"slug": "trial", "id": id, "name": "train.csv", "phase": "final", "number": 0}


def stages(arena):
    yield "open"
    arena.organizer.close_phase("trial")
    yield "closed"
    arena.organizer.publish("trial")
    yield "published"


@pytest.mark.parametrize("public", [False, True])
def test_each_route_answers_only_the_roles_listed_for_it(arena, public):
    values = populate(arena, public=public)
    paths = arena.http.get("/api/v1/openapi.json").json()["paths"]
    assert {path for path, methods in paths.items() if "get" in methods} == set(readers(public, ""))
    assert {path for path, methods in paths.items() if set(methods) - {"get"}} == set(BARRED)
    for stage in stages(arena):
        for path, allowed in readers(public, stage).items():
            for role in EVERYONE:
                status = arena.as_user(role, "GET", path.format(**values)).status_code
                assert status in ((200,) if role in allowed else (401, 403, 404)), (
                    stage,
                    path,
                    role,
                )
        for path, barred in BARRED.items():
            [method] = set(paths[path]) - {"get"}
            for role in barred:
                status = arena.as_user(role, method, path.format(**values), json=BODY).status_code
                assert status in (401, 403, 404), (stage, path, role)
        for role in EVERYONE:
            page = arena.as_user(role, "GET", "/challenges/trial")
            assert page.is_success == (role in readers(public, stage)[CHALLENGE])
            assert ("ours</th>" in page.text or "theirs" in page.text) == (
                role in readers(public, stage)[CHALLENGE + "/leaderboard"]
            )
            assert ("A simulated trial" in arena.as_user(role, "GET", "/").text) == page.is_success


def test_only_organizers_get_hidden_files_and_analyses_and_each_look_is_audited(arena):
    populate(arena)
    base = CHALLENGE.format(slug="trial")
    secrets = ["test_outcomes.csv", "mapping.csv", "challenge.yaml"]
    asks = [
        *(f"/files/{name}" for name in secrets),
        "/files?hidden=true",
        "/leaderboard?analyses=true",
    ]
    for _ in stages(arena):
        for ask in asks:
            assert [
                role for role in EVERYONE if arena.as_user(role, "GET", base + ask).is_success
            ] == ["organizer"]
        for name in ("cohort.parquet", "source-patients.parquet", "..%2Fsurvarena.db"):
            assert arena.as_user("organizer", "GET", f"{base}/files/{name}").status_code == 404
    actions = {event["action"] for event in arena.organizer.audit("trial")}
    assert actions >= {f"downloaded {name}" for name in secrets}
    assert actions >= {"saw the exact leaderboard of phase final", "published the results"}


def test_published_figures_are_coarse(arena):
    populate(arena)
    arena.finish()
    exact = arena.organizer.leaderboard("trial").to_dict()
    text = arena.as_user("alpha", "GET", "/api/v1/challenges/trial/leaderboard").text
    assert not re.search(r"\.\d{4}|\de-\d|\"(se|dropped|cases|controls|analyses)\"", text)
    for ours, theirs in zip(exact["entries"], json.loads(text)["entries"], strict=True):
        assert theirs["metrics"]["brier"]["value"] == round(ours["metrics"]["brier"]["value"], 3)
        assert theirs["rank_interval"] == ours["rank_interval"]


def test_before_publication_nothing_that_a_team_can_fetch_depends_on_a_test_outcome(
    tmp_path, monkeypatch
):
    """Two challenges that differ in their test outcomes alone must look the same to a team."""
    frame, seen = cohorts.table(), []
    other, test = frame.copy(), frame["part"] == "test"
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(test))
    other.loc[test, ["months", "status"]] = frame.loc[shuffled, ["months", "status"]].to_numpy()
    other.loc[shuffled[:30], "status"] = "Alive"
    monkeypatch.setattr(
        "survarena_server.challenges.creation.secrets", type("", (), {"token_hex": str})
    )
    for number, table in enumerate((frame, other)):
        with Arena(tmp_path / str(number)) as arena:
            values = populate(arena, table, public=True)
            arena.organizer.submissions("trial")
            flipped = arena.predictions(2).assign(binary=lambda rows: 1 - rows["binary"])
            texts = [json.dumps(arena.alpha.submit("trial", flipped, "flipped"))]
            arena.work()
            paths = [path.format(**values) for path in readers(True, "")] + [
                "/",
                "/challenges/trial",
            ]
            paths += [
                f"/api/v1/challenges/trial/files/{name}"
                for name in ("test.csv", "sample_submission.csv", "dictionary.csv")
            ]
            for stage in stages(arena):
                texts += [arena.as_user("alpha", "GET", path).text for path in paths]
                if stage == "closed":
                    break
            seen.append(re.sub(r'"[0-9a-f]{16}"|\d{4}-\d\d-\d\dT[\d:.+]+', "", "\n".join(texts)))
    assert seen[0] == seen[1]
    assert "flipped" in seen[0] and "MRN-" not in seen[0]
