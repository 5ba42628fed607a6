import pytest

from tests.arena import Arena

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def site(tmp_path):
    with Arena(tmp_path) as arena:
        yield arena


def sign_in(page, site, token):
    page.goto(f"{site.url}/sign-in")
    page.get_by_label("API token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_a_team_signs_in_and_sees_the_forest_plot_once_published(site, page):
    site.open(title=f"Trial {MARKUP}", description=MARKUP)
    site.alpha.submit("trial", site.predictions(noise=0), MARKUP)
    site.alpha.submit("trial", site.predictions(noise=50), "noise")
    site.work()
    page.goto(f"{site.url}/challenges/trial")
    assert page.get_by_role("heading").inner_text() == "Sign in"
    sign_in(page, site, "wrong")
    assert "not valid" in page.get_by_role("alert").inner_text()
    sign_in(page, site, site.tokens["alpha"])
    page.get_by_role("link", name=f"Trial {MARKUP}").click()
    assert page.get_by_text("Test results stay hidden").is_visible()

    site.finish()
    page.reload()
    entries = site.alpha.leaderboard("trial").to_dict()["entries"]
    rows = page.locator("table.ranks tbody tr").all()
    assert len(rows) == len(entries) == 3 and page.locator("img").count() == 0
    ticks = page.locator("thead .forest text").all()
    (x0, v0), (x1, v1) = ((float(t.get_attribute("x")), float(t.text_content())) for t in ticks[:2])
    for row, entry in zip(rows, entries, strict=True):
        found = entry["metrics"]["auroc"]
        assert entry["name"] in row.inner_text() and f"{found['value']:.3f}" in row.inner_text()
        ends = row.locator(".interval").get_attribute("d").removeprefix("M").split(" 22H")
        drawn = [v0 + (float(x) - x0) * (v1 - v0) / (x1 - x0) for x in ends]
        assert drawn == pytest.approx([found["low"], found["high"]], abs=0.001)
    assert page.get_by_text("▼ worse").count() == 1

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_role("button", name="Sign out").click()
    assert page.get_by_text("There is no challenge for you to see").is_visible()


def test_the_cookie_opens_no_api_route(site):
    site.open()
    cookie = {"Cookie": f"survarena_token={site.tokens['organizer']}"}
    assert site.http.get("/challenges/trial", headers=cookie).is_success
    assert (
        site.http.post("/api/v1/challenges/trial/phases/final/close", headers=cookie).status_code
        == 401
    )


def test_a_public_validation_phase_shows_the_ladder(site):
    site.open(validation=True, public=True)
    assert "No entry has been scored yet" in site.http.get("/challenges/trial").text
    sent = site.alpha.submit("trial", site.predictions(split="validation"), "secret-name")
    site.work()
    text = site.http.get("/challenges/trial").text
    assert f"<td>{site.alpha.submission(sent['id'])['shown_score']:.2f}</td>" in text
    assert "secret-name" not in text and "Brier" not in text
