"""Makes model calls from inside a launched program's draft, and reads what became of them."""

import json
import shlex
from itertools import count

from tests.support import launches
from tests.support.consoles import until

KEY = "sk-test-7f3a9c1e5b2d8046aa"
TOOLS = [{"name": "Bash", "input_schema": {}}]
# It runs each line that it is sent, and then prints that line's number.
SHELL = 'stty -echo -icanon; echo ready; n=0; while read -r line; do eval "$line"; echo; echo "done $((++n))."; done'


class Agent:
    """A launched shell, which stands for an agent program."""

    def __init__(self, console, folder):
        self.console, self._numbers = console, count(1)
        self.launch = launches.start(console, folder, SHELL, terminal={"columns": 500})
        self.run, self.seat = self.launch["run"], self.launch["seat"]
        launches.shown(console, self.launch, "ready")

    def begin(self, command):
        self._number = next(self._numbers)
        self.console.call(
            "POST", f"/launches/{self.launch['id']}/input", {"keys": f"echo 'begun {self._number}.'; {command}\r"}
        )

    def output(self):
        ending = f"done {self._number}."
        screen = launches.shown(self.console, self.launch, ending)
        return screen.partition(ending)[0].rpartition(f"begun {self._number}.")[2].strip()

    def do(self, command):
        self.begin(command)
        return self.output()

    def state(self):
        run = self.console.call("GET", f"/runs/{self.run}")
        return run["status"], run["reason"]

    def spent(self):
        return self.console.call("GET", f"/runs/{self.run}")["spent"]

    def set_budget(self, **budgets):
        self.console.call("PATCH", f"/seats/{self.seat}/profile", budgets)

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


def store_key(console, host, name="ANTHROPIC_API_KEY", value=KEY):
    console.call("PUT", f"/secrets/{name}", {"value": value, "hosts": [host.removeprefix("http://")]})


def answering(text, *results, **fields):
    """A request in Anthropic's format whose history has a reply, and then these results and this text."""
    blocks = [{"type": "tool_result", "tool_use_id": call, "content": result} for call, result in results]
    history = [{"role": "user", "content": "Fix it."}, {"role": "assistant", "content": "Looking."}]
    latest = {"role": "user", "content": blocks + ([{"type": "text", "text": text}] if text else [])}
    return ask(messages=[*history, latest], tools=TOOLS, **fields)
