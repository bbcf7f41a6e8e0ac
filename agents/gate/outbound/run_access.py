"""A snapshot of what a run may do on the network, so that a request to an open host costs no query.

It is out of date at once when this process changes a seat, grant, rule or secret, and after half a second otherwise.
"""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from agents import ids
from agents.confine.egress.gatekeeper import Access
from agents.confine.egress.hosts import Host
from agents.confine.egress.swapping import NO_SECRETS, BoundSecrets
from agents.core import lineage, principal, pubsub
from agents.core.pubsub import Notice, Topic
from agents.gate import evaluation, situation
from agents.gate.evaluation import Evaluation
from agents.gate.outbound.threads import with_database
from agents.secrets import access
from agents.tools.base import Json
from agents.tools.network import connect
from vault.bindings import bound_to

T = TypeVar("T")

MAX_AGE_SECONDS = 0.5

_last_change = 0.0


class RunAccess:
    def __init__(self, run_id: str) -> None:
        """It queries the database."""
        self._read_at = time.monotonic()
        self.principal = principal.of_run(run_id)
        line = lineage.of(self.principal.run)
        self.seats = line.seats
        self.reach = situation.reach_of(self.principal, line)
        self.secrets = access.usable_by(line.seats)
        self.barred = self.principal.barred or line.barred or ("The run has ended." if line.runs[0].ended else "")
        self._known: dict[object, Any] = {}
        self._reading = threading.Lock()

    @property
    def is_current(self) -> bool:
        return self._read_at > max(_last_change, time.monotonic() - MAX_AGE_SECONDS)

    def evaluate(self, tool: str, args: Json) -> Evaluation:
        """It queries the database."""
        return evaluation.evaluate(evaluation.new_proxied_action(self.principal, tool, args, ids.new()), self.principal)

    def connection(self, host: Host, kind: Access) -> Evaluation:
        """What the gate makes of opening the host."""
        return self._once((host, kind), lambda: self.evaluate(connect.TOOL.name, connect_args(host, kind)))

    def secret_names(self, host: Host) -> list[str]:
        return bound_to(self.secrets, host.name, host.ports)

    def bound_secrets(self, host: Host) -> BoundSecrets:
        def read() -> BoundSecrets:
            values = {name: access.value_for(self.seats, name, host.name, host.ports[0]) for name in names}
            return BoundSecrets(values)

        if host in self._known:
            known: BoundSecrets = self._known[host]
            return known
        if names := self.secret_names(host):
            return self._once(host, read)
        self._known[host] = NO_SECRETS
        return NO_SECRETS

    def _once(self, key: object, read: Callable[[], T]) -> T:
        if key not in self._known:
            # Parallel requests all find it missing at the same moment.
            with self._reading:
                if key not in self._known:
                    self._known[key] = with_database(read)
        known: T = self._known[key]
        return known


def connect_args(host: Host, kind: Access) -> Json:
    return {"host": str(host), "access": kind.value}


def _note_change(notice: Notice) -> None:
    global _last_change
    if notice.topic in (Topic.SEATS, Topic.POLICY, Topic.VAULT):
        _last_change = time.monotonic()


pubsub.listeners.append(_note_change)
