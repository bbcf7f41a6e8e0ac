import itertools

import pytest

from tests.support.computers import ACT_FREELY, html, succeeded
from tests.support.consoles import Console, until
from tests.support.sites import site


class Browsing:
    """One seat whose browser stays open from test to test. It may open `site`; `listed` is private and unapproved."""

    def __init__(self, console, site, listed):
        self.console, self.site, self.listed = console, site, listed
        self.seat = console.seat(private_hosts=[site.host, listed.host])
        self.act = self.seat.act
        self._numbers = itertools.count()

    def set_policy(self, toml=ACT_FREELY):
        allowed = f'[[rule]]\nname = "site"\ndecision = "allow"\ntool = "browser.open"\nmatch = ["{self.site.url}/*"]\n'
        self.console.set_policy(allowed + toml)

    def serve(self, reply):
        path = f"/page{next(self._numbers)}"
        self.site.routes[path] = html(reply) if isinstance(reply, str) else reply
        return self.site.url + path

    def show(self, body):
        opened = self.act("browser.open", url=self.serve(body))
        succeeded(opened)
        return opened

    def wait_for_note(self, action, words):
        """A note comes with the action that caused it, or with a later one if the page was slow."""
        results = itertools.chain([action["result"]], iter(lambda: succeeded(self.act("browser.read")), None))
        until(lambda: any(words in note for note in next(results)["notes"]))

    def requested(self, url):
        return any(self.site.url + seen.target == url for seen in self.site.requests)


@pytest.fixture(scope="package")
def _browsing(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("console")) as console, site() as own, site({"*": html("listed")}) as listed:
        yield Browsing(console, own, listed)


@pytest.fixture
def browsing(_browsing):
    _browsing.set_policy()
    return _browsing
