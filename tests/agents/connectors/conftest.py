import pytest

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import ALLOW_ALL, Connector, Program, Site, remove_all


@pytest.fixture
def script(tmp_path):
    script = Script(tmp_path)
    script.offer("echo")
    return script


@pytest.fixture
def site(script):
    site = Site(script)
    yield site
    site.stop()


@pytest.fixture
def program(script):
    return Program(script)


@pytest.fixture(params=["stdio", "json", "events"])
def upstream(request):
    """The script on each transport."""
    if request.param == "stdio":
        return request.getfixturevalue("program")
    site = request.getfixturevalue("site")
    site.streams = request.param == "events"
    return site


@pytest.fixture
def connect(console):
    """Adds a connector to the shared console, whose policy then allows every trusted tool."""
    console.set_policy(ALLOW_ALL)
    yield lambda choices, **more: Connector(console, choices | more)
    remove_all(console)
