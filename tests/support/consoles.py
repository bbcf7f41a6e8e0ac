"""The real product for tests: `seatwarden up` in a process of its own, driven as its users drive it."""

import itertools
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import httpx
from websockets.sync.client import connect

from console.local import operator_token

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "console"]
PATIENCE_SECONDS = 60
IN_MOTION = ("queued", "running")
MAX_RESERVED = 50

_reserved = deque()


def until(condition, every=0.01):
    """The first truthy value of a condition that gives no signal of its own."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(every)
        # Asking costs processor time that the awaited work needs, so a long wait asks less often.
        every = max(every, min(every * 1.3, 0.15))
    return value


def checked(reply):
    assert reply.is_success, f"{reply.status_code} {reply.text}"
    return reply.json() if reply.content else None


def base_environment():
    inherited = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    return inherited | {"PYTHONPATH": str(ROOT)}


def reserved_port():
    """A socket that is bound and never listens keeps the port from other tests while its server is down."""
    _reserved.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    if len(_reserved) > MAX_RESERVED:
        _reserved.popleft().close()
    return holder.getsockname()[1]


class Program:
    """Whatever runs as `self.process`."""

    stop_signal = signal.SIGTERM

    def stop(self):
        self.process.send_signal(self.stop_signal)
        try:
            self.process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            self.process.kill()

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Console(Program):
    """Under pytest it is a fork where that makes no difference, unless it is to start `afresh`."""

    # `tests/conftest.py` sets this. Benchmarks and fault trials have none.
    fork_servers = None

    def __init__(self, folder, key_file=True, workers=0, command=COMMAND, afresh=False, **environment):
        self.command, self.afresh = command, afresh
        self.folder, self.home, self.log = folder, folder / "home", folder / "console.log"
        self.environment = base_environment() | {"SEATWARDEN_HOME": str(self.home)} | environment
        self.environment["XDG_STATE_HOME"] = str(folder / "state")
        if key_file:
            (folder / "master.key").write_bytes(secrets.token_bytes(32))
            (folder / "master.key").chmod(0o600)
            self.environment["SEATWARDEN_KEY_FILE"] = str(folder / "master.key")
        self.port = 0
        self._numbers = itertools.count(1)
        self._clients = []
        self.workers = [Worker(self) for _ in range(workers)]

    def __enter__(self):
        self.start()
        for worker in self.workers:
            worker.launch()
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        self.stop()
        for client in self._clients:
            client.close()

    def start(self):
        self.launch()
        stored = Path(self.environment["SEATWARDEN_HOME"], operator_token.FILE)
        self.token = (stored.read_text() if stored.exists() else self.cli("token").stdout).strip()
        self.api = self.client(self.token)
        return self

    def launch(self):
        """Started again, it listens on the same port."""
        self.process = self.spawn(["up", "--port", str(self.port or reserved_port())])
        links = (re.search(r"(http://127\.0\.0\.1:(\d+))/signin/\S+", line) for line in self.process.stdout)
        found = next(filter(None, links), None)
        assert found, self.log.read_text()
        self.first_link, self.url, self.port = found[0], found[1], int(found[2])

    def spawn(self, arguments, input=""):
        """A command that keeps running, with its errors in the log."""
        may_fork = self.fork_servers and self.command == COMMAND and not self.afresh
        with self.log.open("a") as log:
            if may_fork and self.fork_servers.can_serve(self.environment):
                process = self.fork_servers.fork(arguments, self.environment, log)
            else:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "text": True}
                process = subprocess.Popen([*self.command, *arguments], env=self.environment, **pipes)
        with process.stdin:
            process.stdin.write(input)
        # `communicate` would flush it.
        process.stdin = None
        return process

    def stored_bytes(self):
        """All that is in the data folder. A running console's drafts come and go meanwhile."""
        stored = b""
        for folder, _, names in os.walk(self.home):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    stored += path.read_bytes() if path.is_file() else b""
        return stored

    def add_worker(self, *options, input=""):
        self.workers.append(Worker(self, *options))
        return self.workers[-1].launch(input)

    def reset(self):
        self.call("POST", "/resume")
        self.set_policy("")
        for seat in self.items("/seats"):
            self.call("POST", f"/seats/{seat['name']}/retire")

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=90, trust_env=False, verify=False)
        self._clients.append(client)
        return client

    def cli(self, *arguments, check=True, input="", **environment):
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.environment | environment,
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def call(self, method, path, body=None, **query):
        return checked(self.api.request(method, path, json=body, params=query))

    def items(self, path, **query):
        return self.call("GET", path, **query)["items"]

    def live(self, token=None, **options):
        """The operator's socket."""
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return connect(f"ws://127.0.0.1:{self.port}/live", additional_headers=headers, proxy=None, **options)

    def link(self):
        return self.url + self.call("POST", "/signin-links")["path"]

    def seat(self, files=None, **choices):
        name = choices.pop("name", f"seat{next(self._numbers)}")
        workspace = Path(choices.pop("workspace", self.folder / "work" / name))
        workspace.mkdir(parents=True, exist_ok=True)
        for path, content in (files or {}).items():
            (workspace / path).parent.mkdir(parents=True, exist_ok=True)
            (workspace / path).write_bytes(content.encode() if isinstance(content, str) else content)
        made = self.call("POST", "/seats", {"name": name, "workspace": str(workspace), **choices})
        return Seat(self, name, made["token"], workspace)

    def set_policy(self, toml):
        return self.call("PUT", "/policy", {"toml": toml})

    def card(self, action):
        """The action's card, once it has one."""
        return until(lambda: (reply := self.api.get(f"/approvals/{action['id']}")).is_success and reply.json())

    def answer(self, action, decision="approve", **fields):
        """The raw reply to an answer."""
        body = {"decision": decision, "digest": fields.pop("digest", None) or self.card(action)["digest"], **fields}
        return self.api.post(f"/approvals/{action['id']}", json=body)

    def approve(self, action, **fields):
        checked(self.answer(action, **fields))

    def events(self, action):
        """The action's audit events, oldest first."""
        return self.items("/audit", q=f"action:{action['id']}")[::-1]


class Worker:
    """`seatwarden worker`, in the console's environment and with the same log."""

    def __init__(self, console, *options):
        self.console, self.options = console, list(map(str, options))

    def launch(self, input=""):
        self.process = self.console.spawn(["worker", *self.options], input)
        with self.process.stdout:
            found = re.match(r"Worker (\w+) is ready", self.process.stdout.readline())
        assert found, self.console.log.read_text()
        self.name = found[1]
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Seat:
    def __init__(self, console, name, token, workspace):
        self.console, self.name, self.token, self.workspace = console, name, token, workspace
        self.api = console.client(token)

    def post(self, tool, args, wait=0, headers=None):
        """The raw reply to a call."""
        return self.api.post("/actions", json={"tool": tool, "args": args, "wait": wait}, headers=headers)

    def act(self, tool, headers=None, **args):
        """The action, once it has ended or needs the operator."""
        action = checked(self.post(tool, args, headers=headers))
        return self.at_rest(action) if action["status"] in IN_MOTION else action

    def at_rest(self, action):
        def read():
            now = checked(self.api.get(f"/actions/{action['id']}", params={"wait": 0.05}))
            return None if now["status"] in IN_MOTION else now

        return until(read)

    def wait(self, action):
        """The action once it has ended."""
        return checked(self.api.get(f"/actions/{action['id']}", params={"wait": PATIENCE_SECONDS}))

    def act_approved(self, tool, scope="once", **args):
        action = self.act(tool, **args)
        self.console.approve(action, scope=scope)
        return self.wait(action)
