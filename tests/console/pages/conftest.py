import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import Browsers, chromium
from tests.support.consoles import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


# Playwright keeps an event loop running on this thread, beside which Django refuses to query. So it is stopped
# before any test outside this package runs.
@pytest.fixture(scope="package")
def _chromium():
    # The same engine, without the cost of a browser window for each profile.
    with chromium("chromium-headless-shell") as launched:
        yield launched


@pytest.fixture
def browsers(_chromium):
    made = Browsers(_chromium)
    yield made
    made.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A test fails if one of its pages logs an error, which a breach of the CSP does too.

    The pages are closed before any fixture ends, since they would complain of a console that is being stopped.
    """
    yield
    if browsers := item.funcargs.get("browsers"):
        browsers.close()
        assert browsers.errors == []


@pytest.fixture
def page(browsers, console):
    """A page that is signed in to the shared console."""
    return browsers.signed_in(console)
