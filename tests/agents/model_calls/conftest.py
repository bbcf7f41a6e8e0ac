import json
import shlex
from itertools import count

import pytest

from tests.support import launches
from tests.support.consoles import until
from tests.support.hooks import repository
from tests.support.models import ModelServer

KEY = "sk-test-7f3a9c1e5b2d8046aa"
ENV_VALUE = "Zq8vN2xLw4Rt7Yb1"
# It runs each line that it is sent, and then prints that line's number.
SHELL = 'stty -echo -icanon; echo ready; n=0; while read -r line; do eval "$line"; echo; echo "done $((++n))."; done'


class Agent:
    """A launched shell, which stands for an agent program."""

    def __init__(self, console, folder):
        self.console, self._numbers = console, count(1)
        self.launch = launches.start(console, folder, SHELL)
        self.run, self.seat = self.launch["run"], self.launch["seat"]
        launches.shown(console, self.launch, "ready")

    def begin(self, command):
        self._number = next(self._numbers)
        self.console.call("POST", f"/launches/{self.launch['id']}/input", {"text": f"clear; {command}"})

    def output(self):
        ending = f"done {self._number}."
        return launches.shown(self.console, self.launch, ending).partition(ending)[0].strip()

    def do(self, command):
        self.begin(command)
        return self.output()

    def events(self):
        """The payloads of its model calls, oldest first."""
        found = self.console.items("/audit", q=f"run:{self.run} event:model.called")
        return [event["payload"] for event in reversed(found)]

    def messages(self):
        return [(each["role"], each["tool"], each["text"]) for each in self.console.items(f"/runs/{self.run}/messages")]

    def cards(self):
        return self.console.items("/approvals", seat=self.seat)

    def card(self, tool):
        (card,) = until(self.cards)
        assert card["tool"] == tool, card
        return card


def post(url, body, header='"x-api-key: $ANTHROPIC_API_KEY"', options="-o /dev/null"):
    """A command that prints the reply's status."""
    return f"curl -sSN {options} -w '%{{http_code}}' -H {header} --data-binary {shlex.quote(json.dumps(body))} '{url}'"


def ask(text="Fix it.", model="claude-sonnet-4-5", **fields):
    return {"model": model, "max_tokens": 100, "messages": [{"role": "user", "content": text}], **fields}


def store_key(console, server, name="ANTHROPIC_API_KEY", value=KEY):
    console.call("PUT", f"/secrets/{name}", {"value": value, "hosts": [f"127.0.0.1:{server.server_port}"]})


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def project(tmp_path):
    folder = repository(tmp_path / "project")
    (folder / ".env").write_text(f"DATABASE_PASSWORD={ENV_VALUE}\n")
    return folder


@pytest.fixture
def agent(console, model, project):
    store_key(console, model)
    agent = Agent(console, project)
    yield agent
    console.call("POST", f"/runs/{agent.run}/end")
    assert "Traceback" not in console.log.read_text()
