"""The drafts that are in use in the console's process, each with at most one sandbox.

A sandbox starts when it is needed, and ends once it has been idle for a moment or has passed a limit. The draft's
files are kept either way.
"""

import logging
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from agents.confine.draft import hiding
from agents.confine.draft.landing import Target
from agents.confine.draft.store import Store
from agents.confine.reach import Reach
from agents.confine.sandbox.joined import Joined
from agents.confine.sandbox.lasting import LastingSandbox
from agents.confine.sandbox.mirrors import operator_mirrors
from agents.confine.sandbox.network_setup import network_files
from agents.confine.sandbox.process_table import Process
from agents.core import lineage, policy_versions, workspace_secrets
from agents.drafts import options
from agents.drafts.background import Background
from agents.drafts.models import Draft
from agents.drafts.monitor import Monitor
from agents.drafts.network import DraftNetwork
from agents.drafts.view import draft_view
from agents.errors import Failed
from agents.policy.rules import Policy

logger = logging.getLogger(__name__)

IDLE_SECONDS = 15
TICK_SECONDS = 0.25
CONNECT_SECONDS = 5
# A process may start another just before it is suspended.
FREEZING_ROUNDS = 5

_live: dict[str, "LiveDraft"] = {}
_changing = threading.Lock()


class LiveDraft:
    def __init__(self, draft: Draft) -> None:
        self.id = draft.id
        self.size = draft.size
        self.limits = options.DEFAULT_LIMITS
        self.last_active = time.monotonic()
        self.frozen = False
        # Whether it has had a sandbox since the sweep last found it without one.
        self.has_run = False
        self.background: dict[str, Background] = {}
        # The operator's shells, which a pause spares.
        self.shells: set[Joined] = set()
        # Why its processes were stopped: what the agent has not been told, and what the audit has not.
        self.untold: list[str] = []
        self.unrecorded: list[str] = []
        self._store = Store(draft.folder)
        self._sandbox: LastingSandbox | None = None
        self._network: DraftNetwork | None = None
        self._reach = Reach()
        self._policy: Policy | None = None
        # Those inside on which the console serves a launched program.
        self.own_ports: set[int] = set()
        self._users = 0
        self._lock = threading.RLock()

    @property
    def running(self) -> LastingSandbox | None:
        sandbox = self._sandbox
        return sandbox if sandbox and sandbox.alive else None

    def processes(self) -> list[Process]:
        return sandbox.processes.running() if (sandbox := self.running) else []

    def ports(self) -> list[int]:
        listening = sandbox.processes.ports() if (sandbox := self.running) else []
        return [port for port in listening if port not in self.network.ports | self.own_ports]

    @property
    def network(self) -> DraftNetwork:
        """That of the latest sandbox. Use it inside `sandbox`."""
        assert self._network
        return self._network

    @contextmanager
    def sandbox(self, draft: Draft, reach: Reach | None = None) -> Iterator[LastingSandbox]:
        """It is not idle during the block. `reach` has the seat's toolchains and variables, and is read if left out."""
        reach = Reach(toolchains=reach.toolchains, variables=reach.variables) if reach else _reach_of(draft)
        with self._lock:
            if reach != self._reach and not self._users and not self.processes():
                self.stop()
            self.follow_rules(draft)
            sandbox = self.running or self._start(draft, reach)
            self._users += 1
        try:
            yield sandbox
        finally:
            with self._lock:
                self._users -= 1
                self.last_active = time.monotonic()

    @contextmanager
    def files(self) -> Iterator[Path]:
        """For changing source files. No sandbox starts or ends meanwhile."""
        with self._lock:
            if sandbox := self.running:
                with sandbox.files() as root:
                    yield root
            else:
                self._await_unmount()
                yield self._store.upper

    def follow_rules(self, draft: Draft) -> None:
        """Take out the files that rules have come to hide."""
        policy = policy_versions.in_force()
        if policy is not self._policy:
            seats = lineage.of(draft.run).seats if draft.run else (draft.seat,)
            if hidden := policy.within(draft.workspace).hides(*(seat.name for seat in seats)):
                with self.files() as root:
                    hiding.take_out(Target(root, self._store), hidden)
            self._policy = policy

    def stop(self, cause: str = "") -> None:
        """End every process. With a cause, the agent and the audit are told."""
        with self._lock:
            if sandbox := self.running:
                if cause:
                    notice = f"The draft's processes were stopped, and its files kept, because {cause}"
                    self.untold = list(dict.fromkeys([*self.untold, notice]))
                    self.unrecorded.append(notice)
                sandbox.kill()
            self.frozen = False

    def stop_if_unused(self, seconds: float = 0) -> None:
        """End the sandbox if for so long nothing has used it or run in it."""
        with self._lock:
            if not self._users and time.monotonic() - self.last_active >= seconds and not self.processes():
                self.stop()

    def freeze(self) -> None:
        """Suspend its processes; its proxy cuts their connections. Call it repeatedly, since a timer can wake one."""
        if sandbox := self.running:
            self.frozen = True
            spared = {pid for shell in list(self.shells) for pid in sandbox.processes.tree(shell.pid)}
            for _ in range(FREEZING_ROUNDS):
                awake = {each.pid for each in sandbox.processes.running() if not each.suspended} - spared
                if not awake:
                    break
                sandbox.processes.send(signal.SIGSTOP, awake)

    def thaw(self) -> None:
        if self.frozen and (sandbox := self.running):
            self.frozen = False
            sandbox.processes.send(signal.SIGCONT, (each.pid for each in sandbox.processes.running()))

    def _await_unmount(self) -> None:
        if self._sandbox:
            self._sandbox.close()

    def _start(self, draft: Draft, reach: Reach) -> LastingSandbox:
        self._await_unmount()
        self.limits, self._reach, self.frozen = options.limits_of(draft.seat), reach, False
        # Read afresh, since an update may have given the draft other layers.
        self._store = store = Store(draft.folder)
        try:
            redactor = workspace_secrets.for_seat(draft.seat)
            view, mirrors = draft_view(store, draft.seat.name, reach, redactor), operator_mirrors(redactor)
            sandbox = LastingSandbox(replace(view, files={**view.files, **network_files(mirrors)}))
        except OSError as error:
            advice = "Ask the operator to check the data folder and its free space."
            raise Failed("no_sandbox", f"The draft's sandbox did not start ({error.strerror}). {advice}") from error
        self._network, self._sandbox = DraftNetwork(sandbox, draft.folder, mirrors), sandbox
        self.last_active, self.has_run = time.monotonic(), True
        watched = (sandbox, self._network, Monitor(store, self.size))
        threading.Thread(target=self._watch, args=watched, daemon=True).start()
        return sandbox

    def _watch(self, sandbox: LastingSandbox, network: DraftNetwork, monitor: Monitor) -> None:
        try:
            while not sandbox.wait(TICK_SECONDS):
                if self._users or sandbox.processes.has_any():
                    self.last_active = time.monotonic()
                cause = monitor.look(sandbox.processes, self.limits, self.last_active)
                self.size = monitor.size
                with self._lock:
                    if cause and sandbox is self._sandbox:
                        self.stop(cause)
                    self.stop_if_unused(IDLE_SECONDS)
            sandbox.close()
            with self._lock:
                self._sandbox = None if sandbox is self._sandbox else self._sandbox
            monitor.count()
            self.size = monitor.size
        except OSError:
            # Processes must not run on with nothing to hold them to their limits.
            if sandbox.alive:
                logger.exception("Draft %s could not be watched", self.id)
                sandbox.kill()
        finally:
            network.close()


def of(draft: Draft) -> LiveDraft:
    with _changing:
        if draft.id not in _live:
            _live[draft.id] = LiveDraft(draft)
        _live[draft.id].last_active = time.monotonic()
        return _live[draft.id]


def find(draft_id: str) -> LiveDraft | None:
    return _live.get(draft_id)


def listed() -> list[LiveDraft]:
    return list(_live.values())


def files_of(draft: Draft) -> AbstractContextManager[Path]:
    return of(draft).files()


def stop(draft: Draft) -> None:
    if live := find(draft.id):
        live.stop()


def forget_unused(seconds: float) -> None:
    """Drop what is remembered of drafts that have had no sandbox for so long, such as the output of their programs."""
    with _changing:
        for live in listed():
            if not live.running and time.monotonic() - live.last_active > seconds:
                del _live[live.id]


def connect(draft_id: str, port: int) -> socket.socket:
    """A connection to a server inside the draft. It starts no sandbox."""
    with suppress(OSError):
        if (live := find(draft_id)) and (sandbox := live.running):
            return sandbox.connect(port, CONNECT_SECONDS)
    raise Failed("unreachable", f"Nothing listens on port {port} in the draft. Start a server there first.")


def _reach_of(draft: Draft) -> Reach:
    toolchains = lineage.of(draft.run).shared("toolchains") if draft.run else tuple(draft.seat.toolchains)
    return Reach(toolchains=toolchains, variables=draft.seat.variables)
