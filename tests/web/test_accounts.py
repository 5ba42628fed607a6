"""Passwords, links, mail and OIDC, against a real SMTP server and a real provider on loopback."""

import email
import email.policy
import re

import httpx
import pytest
from aiosmtpd.controller import Controller

from survarena import Client, ServerError
from tests.arena import Arena
from tests.processes import free_port, run, wait_until
from tests.web.people import PASSWORD
from tests.web.provider import Provider, new_key

AT = "/challenges/trial"


class Browser(httpx.Client):
    def __init__(self, arena):
        super().__init__(base_url=arena.url, headers={"Origin": arena.url}, follow_redirects=True)
        arena.callback(self.close)

    def form(self, path, **fields):
        return self.post(path, data=fields)

    @property
    def user(self):
        found = re.search(r'href="/account">(.*?)<', self.get("/").text)
        return found and found[1]


def signed_up(arena, address):
    (browser := Browser(arena)).form("/sign-up", email=address, password=PASSWORD)
    return browser


@pytest.fixture
def mailing(tmp_path):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            self.append((envelope.rcpt_tos, message))
            return "250 OK"

        def take(self, address):
            [found, *_] = wait_until(lambda: [m for m in self if m[0] == [address]], 10)
            self.remove(found)
            return found[1]

        def link(self, address):
            return self.take(address).get_content().split()[-1]

    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    settings = {"smtp_url": f"smtp://127.0.0.1:{server.port}", "mail_from": "arena@example.org"}
    with Arena(tmp_path, **settings) as arena:
        arena.inbox = inbox
        yield arena
    server.stop()


def test_a_password_signs_in_from_a_browser_and_the_command_line(embedded):
    assert (
        "12 characters"
        in Browser(embedded).form("/sign-up", email="a@b.org", password="short").text
    )
    first, second = signed_up(embedded, "Ann@Example.org"), Browser(embedded)
    assert second.form("/sign-in", email="ann@example.org", password="x").status_code == 401
    answer = second.form(
        "/sign-in", email="ann@example.org", password=PASSWORD, next="//evil.invalid"
    )
    assert (first.user, second.user, str(answer.url)) == (
        *["ann@example.org"] * 2,
        f"{embedded.url}/",
    )
    login = "login", embedded.url, "--email", "ann@example.org"
    assert (
        "Signed in as ann"
        in run(
            *login,
            input=f"{PASSWORD}\n",
            start_new_session=True,
            env={"XDG_CONFIG_HOME": str(embedded.folder)},
        ).stdout
    )
    assert first.form("/account/password", password=PASSWORD * 2).status_code == 401
    first.form("/account/password", current=PASSWORD, password=PASSWORD * 2)
    assert (first.user, second.user) == ("ann@example.org", None)
    stolen = dict(first.cookies)
    first.form("/sign-out")
    second.cookies.update(stolen)
    assert second.user is None
    stored = b"".join(path.read_bytes() for path in embedded.folder.glob("home/survarena.db*"))
    assert b"$argon2id$" in stored and PASSWORD.encode() not in stored


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://evil.invalid"},
        {"Origin": "null"},
        {"Origin": ""},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://evil.invalid", "Authorization": "Basic YTpi"},
    ],
)
def test_a_form_from_elsewhere_is_refused(embedded, headers):
    browser = signed_up(embedded, "ann@example.org")
    for path in ("/me/tokens", "/sign-out", "/sign-in"):
        assert browser.post(path, data={"name": "x"}, headers=headers).status_code == 403
    answer = browser.form("/me/tokens", name="x")
    assert "sa_" in answer.text and "unsafe" not in answer.headers["content-security-policy"]


def test_guessing_and_flooding_are_cut_short(tmp_path):
    with Arena(tmp_path, uploads_per_minute=3, requests_per_minute=60) as arena:
        browser = signed_up(arena.open(), "ann@example.org")
        guesses = [
            Browser(arena).form("/sign-in", email="ann@example.org", password=str(n))
            for n in range(11)
        ]
        assert [answer.status_code for answer in guesses] == [401] * 10 + [429]
        predictions = arena.predictions()
        for _ in range(3):
            arena.alpha.submit("trial", predictions, "x", dry_run=True)
        with pytest.raises(ServerError, match="too many uploads"):
            arena.alpha.submit("trial", predictions, "x")
        assert [browser.get("/").status_code for _ in range(61)][-1] == 429
        assert arena.organizer.whoami()


def test_sign_up_and_reset_go_by_mail(mailing):
    browser = signed_up(mailing, "ann@example.org")
    assert browser.user is None
    link = mailing.inbox.link("ann@example.org")
    assert browser.get(link).is_success and browser.form(link, password=PASSWORD).is_success
    assert (
        browser.user == "ann@example.org"
        and browser.form(link, password=PASSWORD).status_code == 404
    )
    other = Browser(mailing)
    answer = other.post(
        "/reset",
        data={"email": "ann@example.org"},
        headers={"Host": "evil.invalid"},
        follow_redirects=False,
    )
    assert answer.status_code == 303
    link = mailing.inbox.link("ann@example.org")
    assert link.startswith(mailing.url)
    other.form(link, password=PASSWORD[::-1])
    assert (browser.user, other.user) == (None, "ann@example.org")
    assert [other.form("/reset", email="ann@example.org").status_code for _ in range(4)][-1] == 429


def test_mail_is_plain_text_and_reaches_only_its_reader(mailing):
    title = "<b>x</b> =?utf-8?q?=0D=0ABcc:_eve@example.org?= é"
    mailing.open(title=title)
    assert "awaits your approval" in mailing.inbox.take("organizer@example.org").get_content()
    assert mailing.inbox.take("alpha@example.org")["Subject"].startswith("Approved: <b>x</b>")
    assert mailing.alpha.invite("trial", "alpha", "new@example.org")["link"] is None
    message = mailing.inbox.take("new@example.org")
    assert message.get_content_type() == "text/plain" and message["Bcc"] is None
    assert title in message.get_content()
    (browser := Browser(mailing)).form(message.get_content().split()[-1], password=PASSWORD)
    mailing.organizer.announce("trial", "Some\r\n.\r\nnews")
    assert "news" in mailing.inbox.take("alpha@example.org").get_content()
    assert browser.get(f"{AT}/files/train.csv").status_code == 403
    mailing.organizer.approve_team("trial", "alpha")
    assert mailing.inbox.take("new@example.org")["Subject"].startswith("Approved")
    assert browser.get(f"{AT}/files/train.csv").is_success


def test_without_mail_a_link_proves_nothing_and_opens_no_account(embedded):
    embedded.open()
    link = embedded.alpha.invite("trial", "alpha", "organizer@example.org")["link"]
    thief = Browser(embedded)
    assert thief.form(link, password=PASSWORD).status_code == 401
    thief.form(
        embedded.alpha.invite("trial", "alpha", "famous@example.org")["link"], password=PASSWORD
    )
    [team] = embedded.organizer.teams("trial")
    assert team["people"][1] == {"email": thief.user, "verified": False, "state": "awaits approval"}
    with pytest.raises(ServerError, match="invite the address instead"):
        embedded.organizer.add_organizer("trial", "famous@example.org")
    link = run("admin", "reset-link", thief.user, "--home", embedded.folder / "home").stdout
    (owner := Browser(embedded)).form(
        link[link.index("/tickets") :].strip(), password=PASSWORD[::-1]
    )
    assert (thief.user, owner.user) == (None, "famous@example.org")


def test_joining_takes_the_team_an_organizer_and_the_agreement(arena):
    arena.open(agreement="Be careful.")
    new, data = arena.user("new"), arena.folder / "data"

    def refused(why):
        with pytest.raises(ServerError, match=why):
            new.download("trial", data)

    assert new.join_team("trial", "ALPHA")["members"] == []
    arena.organizer.approve_team("trial", "alpha")
    refused("yet to accept")
    arena.alpha.accept_member("trial", "alpha", "new@example.org")
    refused("awaits an organizer")
    arena.organizer.approve_team("trial", "alpha")
    refused("first accept")
    new.accept_agreement("trial", 1)
    assert new.download("trial", data)
    arena.organizer.set_agreement("trial", "Be very careful.")
    with pytest.raises(ServerError, match="not the present version"):
        new.accept_agreement("trial", 1)
    with pytest.raises(ServerError, match="first accept"):
        new.submit("trial", arena.predictions(), "x")
    new.accept_agreement("trial", 2)
    with pytest.raises(ServerError, match="only an organizer"):
        new.remove_member("trial", "alpha", "new@example.org")
    arena.organizer.disqualify_team("trial", "alpha", "Shared the data.")
    refused("disqualified: Shared the data")
    arena.organizer.disqualify_team("trial", "alpha", "A mistake.", undo=True)
    arena.organizer.remove_member("trial", "alpha", "new@example.org")
    refused("no such challenge")


@pytest.fixture
def federated(tmp_path):
    client = {"oidc_client_id": "arena", "oidc_client_secret": "secret"}
    with Provider() as provider, Arena(tmp_path, oidc_issuer=provider.url, **client) as arena:

        def sign_in(sub, **claims):
            provider.claims = {"sub": sub} | claims
            (browser := Browser(arena)).get("/oidc/start")
            return browser.user

        yield arena, provider, sign_in


def test_oidc_links_an_address_only_when_the_provider_vouches_for_it(federated):
    arena, provider, sign_in = federated
    squatter = signed_up(arena, "ann@example.org")
    assert sign_in("eve", email="ann@example.org", email_verified=False) is None
    assert sign_in("ann", email="Ann@example.org", email_verified=True) == "ann@example.org"
    assert squatter.user is None
    assert sign_in("ann", email="married@example.org") == "ann@example.org"
    assert sign_in("heir", email="ann@example.org", email_verified=True) is None
    assert sign_in("bob") is None
    provider.user_info = {"email": "bob@example.org", "sub": "eve"}
    assert sign_in("bob") is None
    provider.user_info = {"email": "bob@example.org"}
    assert sign_in("bob") == "bob@example.org"


def test_oidc_takes_no_token_that_is_not_for_this_sign_in(federated):
    arena, provider, sign_in = federated
    for wrong in ({"iss": "http://127.0.0.1:1"}, {"aud": "other"}, {"nonce": "old"}, {"exp": 1}):
        assert sign_in("ann", email="ann@example.org", **wrong) is None
    provider.signing_key = new_key()
    assert sign_in("ann", email="ann@example.org") is None
    provider.signing_key, starter, link = provider.key, Browser(arena), "/oidc/start?next=/account"
    for _ in range(2):
        link = starter.get(link, follow_redirects=False).headers["location"]
    assert Browser(arena).get(link).status_code == 401  # its state belongs to another browser
    assert starter.get(link).url.path == "/account" and starter.user == "ann@example.org"


def test_a_revoked_token_stops_working(embedded):
    browser = signed_up(embedded, "ann@example.org")
    token = re.search(r"sa_\w+", browser.form("/me/tokens", name="laptop").text)[0]
    with Client(embedded.url, token) as client:
        [listed] = client.ask("GET", "me", "tokens")["tokens"]
        browser.form(f"/me/tokens/{listed['id']}/revoke")
        with pytest.raises(ServerError, match="not valid"):
            client.whoami()
