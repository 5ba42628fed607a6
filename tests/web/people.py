"""A person at a browser, whose every page is checked for access, width and assets."""

import os
import re
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PASSWORD = "correct horse battery staple"
# Set it to a folder to keep a screenshot of each page that is inspected.
SHOTS = os.environ.get("SCREENSHOTS")


class Person:
    def __init__(self, browser, url, **options):
        self.page, self.url = browser(viewport={"width": 1200, "height": 800}, **options), url
        self.page.set_default_timeout(20_000)
        self.hosts = set()
        self.page.on("request", lambda request: self.hosts.add(request.url.split("/")[2]))

    def go(self, path):
        self.page.goto(self.url + path if path.startswith("/") else path)
        return self

    def fill(self, **fields):
        """By label, with _ for a space. A path is a file, and True a tick."""
        for label, value in fields.items():
            name = re.compile(rf"^\s*{re.escape(label.replace('_', ' '))}(?!\w)")
            field = self.page.get_by_label(name).locator("visible=true").first
            if isinstance(value, Path):
                field.set_input_files(value)
            elif value is True:
                field.check()
            elif field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(label=value)
            else:
                field.fill(value)
        return self

    def press(self, name):
        """With the keyboard."""
        self.page.get_by_role("button", name=name, exact=True).first.press("Enter")
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0, timeout=60_000)
        return self

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()
        self.page.wait_for_load_state()
        return self

    def unfold(self, text):
        self.page.locator("summary", has_text=text).first.press("Enter")
        return self

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text, timeout=60_000, use_inner_text=True)
        return self

    @property
    def secret(self):
        return self.page.locator(".secret").inner_text()

    def download(self, name):
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name=name, exact=True).first.click()
        return download.value.path()

    def inspect(self, name):
        for width in (375, 1200):
            self.page.set_viewport_size({"width": width, "height": 500})
            if SHOTS:
                self.page.screenshot(path=f"{SHOTS}/{name}-{width}.png", full_page=True)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, name
        found = Axe().run(self.page, options={"resultTypes": ["violations"], "preload": False})
        serious = [
            v for v in found.response["violations"] if v["impact"] in ("serious", "critical")
        ]
        assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == [], name
        assert self.hosts == {self.url.split("/")[2]}
        return self

    def sign_up(self, email):
        self.fill(**{"E-mail address": email, "New password": PASSWORD})
        return self.press("Create the account")
