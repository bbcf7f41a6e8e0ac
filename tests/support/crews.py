"""Built-in runs for tests, against a scripted model."""

from tests.support.consoles import until

MODELS = {"openai": "gpt-4o", "anthropic": "claude-sonnet-4-5", "codex": "gpt-5.5"}


class Crews:
    def __init__(self, console, server, kind="openai", **provider):
        self.console, self.server = console, server
        self.provide(kind, **provider)

    def provide(self, kind, **provider):
        url = self.server.url if kind == "anthropic" else f"{self.server.url}/v1"
        self.console.call("PUT", "/providers/scripted", {"kind": kind, "url": url, **provider})
        self.model = f"scripted/{MODELS.get(kind, 'vendor/unlisted')}"

    def start(self, seat, script=None, task="Do the task.", **fields):
        self.server.script = script or self.server.script
        return self.console.call("POST", "/runs", {"seat": seat.name, "task": task, "model": self.model, **fields})

    def read(self, run):
        return self.console.call("GET", f"/runs/{run['id']}")

    def tell(self, run, verb, body=None):
        return self.console.call("POST", f"/runs/{run['id']}/{verb}", body)

    def reach(self, run, status):
        return until(lambda: (now := self.read(run))["status"] == status and now)

    def end_of(self, run):
        return until(lambda: (now := self.read(run))["ended"] and now)

    def finish(self, seat, script=None, **fields):
        return self.end_of(self.start(seat, script, **fields))

    def card(self, tool=None):
        """The oldest card, or the oldest for that tool, once there is one."""
        return until(lambda: next((c for c in self.console.items("/approvals") if tool in (None, c["tool"])), None))

    def cards(self, count):
        return until(lambda: len(cards := self.console.items("/approvals")) == count and cards)

    def children(self, run):
        return self.console.items(f"/runs/{run['id']}/crew")[1:]

    def messages(self, run, role):
        return [message for message in self.console.items(f"/runs/{run['id']}/messages") if message["role"] == role]

    def results(self, run):
        return [message["text"] for message in self.messages(run, "tool")]

    def profile(self, seat, **fields):
        return self.console.call("PATCH", f"/seats/{seat.name}/profile", fields)
