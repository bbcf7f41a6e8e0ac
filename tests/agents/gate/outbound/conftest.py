import pytest

from tests.support.egress import READING, trusting_console
from tests.support.sites import Reply, site


@pytest.fixture(scope="module")
def _shared_console(tmp_path_factory):
    with trusting_console(tmp_path_factory.mktemp("console")) as console:
        yield console
        assert "Traceback" not in console.log.read_text()


@pytest.fixture
def host():
    with site({"*": Reply(b"hello")}, tls=True) as server:
        yield server


@pytest.fixture
def seat(console, host):
    return console.seat({"a.txt": "one\n"}, preset="draft", private_hosts=[host.host])


@pytest.fixture
def reading(console):
    """Every host that the floor allows is open for reading."""
    console.set_policy(READING)
