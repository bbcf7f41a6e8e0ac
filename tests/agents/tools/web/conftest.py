import pytest

from agents.confine.reach import Reach
from tests.agents.confine.egress.conftest import closed_network
from tests.support.contexts import make_context

__all__ = ["closed_network"]


@pytest.fixture
def context(tmp_path):
    """Makes the context of a seat that has the given sites as its private hosts."""

    def make(*sites, **overrides):
        reach = Reach(private_hosts=tuple(server.host for server in sites))
        return make_context(tmp_path / "work", tmp_path / "data", **({"reach": reach} | overrides))

    return make
