"""The console in a real browser."""

import re
import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.support.consoles import PATIENCE_SECONDS


@contextmanager
def chromium(*preferred):
    program = next(filter(None, map(shutil.which, (*preferred, "chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "Chromium is not on PATH. `make system` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class Browsers:
    def __init__(self, chromium):
        self.chromium, self.errors, self._profiles, self._expected = chromium, [], [], []

    def fresh(self, **options):
        """A page in a profile of its own."""
        profile = self.chromium.new_context(**options)
        profile.set_default_timeout(PATIENCE_SECONDS * 1000)
        profile.on("console", lambda message: message.type == "error" and self._note(message.text))
        profile.on("weberror", lambda error: self._note(str(error.error)))
        self._profiles.append(profile)
        return profile.new_page()

    def signed_in(self, console, **options):
        page = self.fresh(**options)
        entered = page.context.request.get(link := console.link(), max_redirects=0)
        page.root = link.partition("/signin/")[0] + entered.headers["location"]
        return page

    def expect_error(self, pattern):
        self._expected.append(pattern)

    def close(self):
        while self._profiles:
            self._profiles.pop().close()

    def _note(self, error):
        if not any(re.search(pattern, error) for pattern in self._expected):
            self.errors.append(error)


def visit(page, path=""):
    """Open one of the console's pages, and wait until it is live."""
    page.goto(page.root + path.lstrip("/"))
    page.locator("html[data-connected]").wait_for()
    return page


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page):
    page.locator("#confirm .primary").click()


def assert_accessible(page):
    """In light and in dark, axe-core finds nothing serious."""
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious] == []
