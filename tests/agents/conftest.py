import pytest

from tests.support.crews import Crews


@pytest.fixture
def crews(console, model):
    return Crews(console, model)


@pytest.fixture(params=["openai", "anthropic"])
def wired(request, console, model):
    """`crews`, once in each wire format."""
    return Crews(console, model, request.param)
