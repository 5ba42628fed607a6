"""Every route, as every role, at every stage of a challenge."""

import json
import re
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy.orm import Session

from survarena_server.accounts import tickets
from survarena_server.rates import Rates
from survarena_server.storage import Storage
from tests import cohorts
from tests.arena import Arena
from tests.server import rules
from tests.server.rules import EVERYONE, INSIDE, ORGANIZER, SITE
from tests.sites.hospital import Hospital

API = "/api/v1"
BODY = {
    **dict.fromkeys(("title", "text", "reason"), "x"),
    "name": "alpha",
    "email": "alpha@example.org",
    "password": "a wrong password",
    "closes_at": "2999-01-01T00:00Z",
    "size": 1,
    "sha256": "0" * 64,
    "version": 1,
    "confirm": "trial",
    "entries": ["clinical"],
}
FILES = ["test.csv", "test_outcomes.csv", "mapping.csv", "challenge.yaml", "brief.json"]


def populate(arena, frame=None, **changes):
    arena.open(frame, **changes)
    arena.user("stranger")
    rival = arena.user("rival", organizer=True)
    other = cohorts.table(seed=5, prefix="OTHER")
    rival.create_challenge(
        cohorts.write(arena.folder / "other", other, slug="other", title="Other", baselines=[])
    )
    arena.tokens["south"] = rival.register_site("other", "south")["token"]
    arena.team("pending", approve=False)
    theirs = arena.team("beta").submit("trial", arena.predictions(1), "their-entry")["id"]
    id = arena.alpha.submit("trial", arena.predictions(0), "our-entry")["id"]
    arena.work()
    arena.hospital = Hospital(arena, origin="the-sites-own-origin")
    table = {"tables": ("cohort.csv", b"a,b\n1,2\n")}
    draft = arena.as_user("organizer", "POST", "/new", files=table).headers["location"][5:]
    with arena.installation.write() as session:
        ticket = tickets.issue(session, "new@example.org", tickets.BY_HAND, proves_address=True)
    values = {"slug": "trial", "id": id, "phase": "final", "number": 1, "sha256": "0" * 64}
    return values | {"draft": draft, "secret": ticket[9:], "asset": "app.js", "theirs": theirs}


def stages(arena, values):
    yield "open"
    arena.organizer.close_phase("trial")
    arena.organizer.request_validation("trial", "north", ["clinical"])
    arena.hospital.validate()
    order = arena.as_user("north", "GET", f"{API}/site/order").json()["content"]
    values["sha256"] = order["models"][0]["sha256"]
    yield "closed"
    arena.organizer.publish("trial")
    arena.organizer.release_site("trial", "north")
    yield "published"


def routes(arena):
    return [
        (m, r.path) for r in iter_route_contexts(arena.app.routes) for m in r.methods - {"HEAD"}
    ]


def call(arena, role, method, path, values, **more):
    names = {"files": "train.csv", "teams": "alpha", "sites": "north", "archives": "export"}
    name = next((name for part, name in names.items() if f"/{part}/{{name}}" in path), "")
    options = {"json" if path.startswith(API) else "data": BODY} if method != "GET" else {}
    return arena.as_user(
        role,
        method,
        path.format(**values | {"name": name} | more),
        params={"first": values["id"], "second": values["theirs"]},
        headers={"Sec-Fetch-Site": "same-origin"},
        **options,
    )


@contextmanager
def without_effect(arena):
    """So that even a deletion can be tried by everyone."""
    with (
        mock.patch.object(Session, "commit", Session.flush),
        mock.patch.object(Storage, "remove"),
        mock.patch.object(Rates, "count"),
        mock.patch("survarena_server.accounts.passwords.hashed", str),
        mock.patch.object(arena.http.cookies, "extract_cookies"),
    ):
        yield


def secrets_of(arena, public, stage):
    """The blinding table: texts that stand for each of its rows, and who may meet them."""
    first = {split: arena.table(split)["id"][0] for split in ("train", "test")}
    entries = arena.organizer.leaderboard("trial").to_dict()["entries"]
    [exact] = (entry["metrics"]["brier"]["value"] for entry in entries if entry["team"] == "alpha")
    readers = rules.readers(public, stage)
    return {
        "A simulated trial": rules.sighted(public),
        first["train"]: INSIDE,
        first["test"]: INSIDE if stage == "open" else ORGANIZER,
        "MRN-0": ORGANIZER,
        str(exact)[:8]: ORGANIZER,
        f"{exact:.3f}": readers,
        "their-entry": readers | {"beta"},
        "beta@example.org": {"beta"} | ORGANIZER,
        '"learner"': set() if stage == "open" else SITE | ORGANIZER,
        "the-sites-own-origin": set() if stage == "open" else readers | SITE,
    }


@pytest.mark.parametrize(
    ("backend", "public"), [("embedded", True), ("cluster", False)], indirect=["backend"]
)
def test_each_route_answers_each_role_by_the_blinding_table(arena, public):
    values = populate(arena, public=public)
    found = routes(arena)
    for stage in stages(arena, values):
        of_api, of_pages = rules.rules(public, stage), rules.page_rules(public)
        assert {*of_api, *of_pages} == {(method, path.removeprefix(API)) for method, path in found}
        for role in ("organizer", "alpha"):  # so that workers make what is made on demand
            for method, path in found:
                method == "GET" and call(arena, role, method, path, values)
        arena.work()
        secrets, met = secrets_of(arena, public, stage), dict.fromkeys(EVERYONE, "")
        with without_effect(arena):
            for method, path in found:
                allowed = of_pages.get((method, path), of_api.get((method, path.removeprefix(API))))
                for role in EVERYONE:
                    answer = call(arena, role, method, path, values)
                    heard = answer.status_code not in (401, 403, 404)
                    assert answer.status_code < 500
                    assert heard == (role in allowed), (
                        stage,
                        method,
                        path,
                        role,
                        answer.text[-300:],
                    )
                    met[role] += re.sub(r"\d{4}-\d\d-\d\dT[\d:.+]+", "", answer.text)
            for role, name in ((role, name) for role in EVERYONE for name in FILES):
                answer = call(
                    arena, role, "GET", f"{API}{rules.C}/files/{{name}}", values, name=name
                )
                assert role == "organizer" or name == "test.csv" or not answer.is_success
                met[role] += answer.text
        for secret, allowed in secrets.items():
            seen = {
                role
                for role, text in met.items()
                if re.search(rf"(?<![\d.]){re.escape(secret)}", text)
            }
            # The site's own figures may happen to hold the same three decimals.
            assert seen - (SITE if len(secret) == 5 else set()) == allowed, (stage, secret)


def test_only_organizers_get_hidden_files_and_analyses_and_each_look_is_audited(arena):
    values, base = populate(arena), f"{API}/challenges/trial"
    secrets = ["test_outcomes.csv", "mapping.csv", "challenge.yaml"]
    asks = [
        *(f"/files/{name}" for name in secrets),
        "/files?hidden=true",
        "/leaderboard?analyses=true",
    ]
    for _ in stages(arena, values):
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
            paths = [path for method, path in routes(arena) if method == "GET"]
            files = f"{API}{rules.C}/files/{{name}}"
            for stage in stages(arena, values):
                texts += [call(arena, "alpha", "GET", path, values).text for path in paths]
                for name in ("test.csv", "sample_submission.csv", "dictionary.csv"):
                    texts.append(call(arena, "alpha", "GET", files, values, name=name).text)
                if stage == "closed":
                    break
            # The hash of the outcomes is salted, and so as random as an id.
            hashed = arena.alpha.challenge("trial")["versions"][0]["outcomes_hash"]
            random = rf"{hashed}|st_\w+|\b[0-9a-f]{{16}}\b|\d{{4}}-\d\d-\d\d[T ][\d:.+]+"
            seen.append(re.sub(random, "", "\n".join(texts)))
    assert seen[0] == seen[1]
    assert "flipped" in seen[0] and "MRN-" not in seen[0]
