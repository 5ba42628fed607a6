import io
import zipfile
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pandas as pd
import pytest
from sqlalchemy import event

import survarena
from survarena import ServerError
from tests import cohorts
from tests.sites import hospital
from tests.web.people import Person

AT = "/challenges/trial"
# No slash, which names may not hold.
MARKUP = "=1+1 <img src=x onerror=alert(1)> $\\frac$ {{7*7}}"


def signed_in(browser, arena, name):
    person = Person(browser, arena.url).go("/sign-in").unfold("Use a token")
    return person.fill(API_token=arena.tokens[name]).press("Continue")


def test_the_forest_plot_draws_the_published_intervals(embedded, browser):
    embedded.open()
    embedded.alpha.submit("trial", embedded.predictions(noise=0), "good")
    embedded.alpha.submit("trial", embedded.predictions(noise=50), "noise")
    embedded.finish()
    page = signed_in(browser, embedded, "alpha").go(f"{AT}/leaderboard").page
    board = embedded.alpha.leaderboard("trial").to_dict()
    rows, ticks = (page.locator(s).all() for s in ("table.ranks tbody tr", "thead .forest text"))
    (x0, v0), (x1, v1) = ((float(t.get_attribute("x")), float(t.text_content())) for t in ticks[:2])
    assert len(rows) == 3
    for row, entry in zip(rows, board["entries"], strict=True):
        found = entry["metrics"]["auroc"]
        assert entry["name"] in row.inner_text() and f"{found['value']:.3f}" in row.inner_text()
        ends = row.locator(".interval").get_attribute("d").removeprefix("M").split(" 22H")
        drawn = [v0 + (float(x) - x0) * (v1 - v0) / (x1 - x0) for x in ends]
        assert drawn == pytest.approx([found["low"], found["high"]], abs=0.001)
    [worse] = (c for c in board["comparisons"] if (c["entry"], c["metric"]) == ("noise", "auroc"))
    assert page.locator("td.worse").inner_text().startswith(f"▼ {worse['difference']:+.3f}")


def test_markup_and_formulas_stay_text_everywhere(embedded, browser):
    frame = cohorts.table(900).replace({"sex": {"F": MARKUP}})
    links = "[a](javascript:alert(1)) ![b](http://example.invalid/b.png) <script>alert(1)</script>"
    words = dict.fromkeys(("title", "endpoint", "origin"), MARKUP)
    embedded.open(frame, description=f"{MARKUP} {links}", **words)
    organizer, member = embedded.organizer, embedded.user("member")
    member.create_team("trial", MARKUP)
    organizer.approve_team("trial", MARKUP)
    id = member.submit("trial", embedded.predictions(), MARKUP)["id"]
    other = member.submit("trial", embedded.predictions(1), "other")["id"]
    member.describe(id, ["emr"], MARKUP, 'https://example.org/"onmouseover=alert(1)')
    organizer.disqualify(other, MARKUP)
    organizer.announce("trial", MARKUP + links)
    organizer.set_agreement("trial", MARKUP + links)
    organizer.correct_challenge("trial", embedded.folder / "source" / "challenge.yaml", MARKUP)
    embedded.finish()
    patients = hospital.table().replace({"sex": {"F": MARKUP}})
    hospital.asked(embedded, MARKUP, ["clinical"], frame=patients, origin=f"at {MARKUP}").validate()
    embedded.keep_working()

    person = signed_in(browser, embedded, "organizer")
    managing = ("teams", "submissions", "sites", "audit", "settings")
    for path in (
        *(
            "/",
            AT,
            f"{AT}/leaderboard",
            f"{AT}/entries/{id}",
            f"{AT}/validation",
            f"/submissions/{id}",
        ),
        f"{AT}/compare?first={id}&second={id}",
        *(f"{AT}/manage/{part}" for part in managing),
    ):
        person.go(path).sees(MARKUP)
        assert (
            person.page.locator("img, main script, [onmouseover], a[href^=javascript]").count() == 0
        )
    assert len(person.hosts) == 1

    tables = {"board": embedded.as_user("alpha", "GET", f"/api/v1{AT}/leaderboard.csv").content}
    with zipfile.ZipFile(organizer.report("trial", embedded.folder / "report.zip")) as archive:
        tables |= {name: archive.read(name) for name in archive.namelist() if name.endswith(".csv")}
        for name in ("table-1", "figure-2", "figure-5", "cohort"):
            drawing = ElementTree.fromstring(archive.read(f"{name}.svg"))
            assert any(MARKUP[:25] in text for text in drawing.itertext()), name
            assert not any(part.tag.endswith("img") for part in drawing.iter())
    for content in tables.values():
        cells = pd.read_csv(io.BytesIO(content), dtype=str, header=None).stack().dropna()
        assert not cells.str.startswith("=").any()
    assert f"'{MARKUP}".encode() in tables["board"]
    assert (
        survarena.verify(organizer.export("trial", embedded.folder / "all.zip"))["problems"] == []
    )


def test_the_cookie_opens_no_api_route(embedded):
    embedded.open()
    cookie = {"Cookie": f"survarena_token={embedded.tokens['organizer']}"}
    assert embedded.http.get(AT, headers=cookie).is_success
    assert embedded.http.post(f"/api/v1{AT}/phases/final/close", headers=cookie).status_code == 401


def test_a_public_validation_phase_shows_the_ladder(embedded):
    embedded.open(validation=True, public=True)
    assert "No entry has been scored yet" in embedded.http.get(f"{AT}/leaderboard").text
    sent = embedded.alpha.submit("trial", embedded.predictions(split="validation"), "secret-name")
    embedded.work()
    text = embedded.http.get(f"{AT}/leaderboard").text
    assert f"<td>{embedded.alpha.submission(sent['id'])['shown_score']:.2f}</td>" in text
    assert "secret-name" not in text and "Brier" not in text


def test_queries_do_not_grow_with_entries_or_teams(embedded):
    embedded.open(validation=True)
    queries, counts = [], []
    engine = embedded.installation.database.engine
    event.listen(engine, "before_cursor_execute", lambda *arguments: queries.append(arguments[2]))
    paths = [
        f"{api}{AT}/{end}" for api in ("", "/api/v1") for end in ("leaderboard", "leaderboard.csv")
    ]
    paths += [AT, f"{AT}/manage", f"{AT}/manage/teams", f"{AT}/manage/submissions", f"{AT}/team"]
    for teams in (range(1), range(1, 6)):
        for number in teams:
            predictions = embedded.predictions(number, split="validation")
            embedded.team(f"team{number}").submit("trial", predictions, "x")
        embedded.work()
        queries.clear()
        for role in ("alpha", "organizer"):
            for path in paths:
                embedded.as_user(role, "GET", path)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_phase_opens_by_the_clock(embedded, monkeypatch):
    start = datetime.now(UTC) + timedelta(days=1)
    embedded.open(phases=[{"name": "final", "split": "test", "opens_at": start.isoformat()}])
    assert [path.name for path in embedded.alpha.download("trial", embedded.folder / "a")] == [
        "challenge.json"
    ]
    with pytest.raises(ServerError, match="opens at"):
        embedded.alpha.submit("trial", embedded.predictions(), "early")
    with pytest.raises(ServerError, match="still open"):
        embedded.organizer.publish("trial")
    monkeypatch.setattr("survarena_server.challenges.models.now", lambda: start)
    assert embedded.alpha.submit("trial", embedded.predictions(), "in time")["status"] == "queued"
