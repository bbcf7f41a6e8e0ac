import sys

import pytest

from tests.console.mcp import upstream
from tests.console.mcp.peers import Peer

ALLOW_SUITE = """
[[rule]]
name = "suite"
decision = "allow"
tool = "mcp.suite.*"
even_if_tainted = true
"""


@pytest.fixture
def peer(seat):
    return Peer(seat)


@pytest.fixture
def suite(console):
    """The test upstream as the trusted connector `suite`, with all its tools allowed."""
    console.call("POST", "/connectors", {"name": "suite", "command": [sys.executable, "-I", upstream.__file__]})
    console.call("POST", "/connectors/suite/trust")
    console.set_policy(ALLOW_SUITE)
    yield
    console.call("DELETE", "/connectors/suite")
