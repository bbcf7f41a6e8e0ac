"""Model calls, made from inside a launched program's draft."""

import threading

import pytest

from tests.agents.model_calls.conftest import KEY, ask, post
from tests.support.consoles import until
from tests.support.models import Say

TOOLS = [{"name": "Bash", "input_schema": {}}]


def test_a_call_streams_with_the_real_key_and_is_recorded_with_its_cost_and_tool_calls(agent, model):
    hold = threading.Event()
    model.script = lambda asked: Say("Looking.", (("Bash", {"command": "pytest -q"}),), (1000, 200), hold)
    agent.begin(post(f"{model.url}/v1/messages?beta=true", ask(tools=TOOLS), options=""))
    until(lambda: "Looking." in agent.console.call("GET", f"/launches/{agent.launch['id']}/screen")["text"])
    assert agent.events() == []
    hold.set()
    assert agent.output().endswith("200")

    (event,) = agent.events()
    assert model.requests[0].headers["x-api-key"] == KEY
    assert event["summary"] == "ask anthropic/claude-sonnet-4-5, which calls Bash: pytest -q"
    assert (event["tokens"], event["cost"], event["read"]) == (1200, pytest.approx(0.006), True)
    assert event["calls"] == [{"id": "call_0_0", "tool": "Bash", "args": {"command": "pytest -q"}}]
    assert agent.cards() == []
