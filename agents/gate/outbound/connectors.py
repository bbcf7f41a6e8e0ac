"""The gate's side of a confined connector's egress proxy.

The hosts that the connector was given are open. Any other raises a card in the run whose call the connector is
serving, and is refused between calls. A key is swapped in only for a host that it is bound to.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from agents.confine.egress.exchange import Exchange, Sending
from agents.confine.egress.forwarding import Traffic
from agents.confine.egress.gatekeeper import Access
from agents.confine.egress.hosts import Host, parse_host
from agents.confine.egress.messages import Request
from agents.confine.egress.swapping import BoundSecrets
from agents.confine.reach import Reach
from agents.connectors import catalog, credentials, launch
from agents.connectors.sandbox import choices, host_card
from agents.core import actions, own_ports
from agents.errors import Refused, TooMany
from agents.gate.outbound import cards
from agents.gate.outbound.cards import Patience
from agents.gate.outbound.run_access import MAX_AGE_SECONDS, RunAccess
from agents.gate.outbound.threads import with_database
from agents.models import Action, Installation
from agents.states import UNFINISHED, Status
from agents.tools.network.claims import Watcher
from vault import store
from vault.bindings import bound_to
from vault.placeholders import placeholder

MAX_SEARCHED_BYTES = 1 << 16


class _Allowance:
    """What the connector may reach just now. It queries the database."""

    def __init__(self, name: str) -> None:
        self.read_at, self.redactor = time.monotonic(), store.redactor()
        connector = catalog.current().connectors.get(name)
        installation = Installation.objects.get()
        self.barred = connector is None or installation.stopped
        approved = connector.approved_hosts if connector else []
        given = choices.given_hosts(connector) if connector else []
        self.hosts = [*given, *(parse_host(text) for text in approved if text != choices.ANY_HOST)]
        self.any_host = connector is not None and choices.ANY_HOST in connector.hosts
        # A name on a card is the server's choice, so it may not lead to a private address.
        private = [host for host in self.hosts if host.addresses]
        # A private host is dialled directly, which behind the operator's proxy would fail for a public one.
        private += [host for host in given if host.port or not installation.proxy]
        endpoints = dict.fromkeys(str(Host(host.name, port)) for host in private for port in host.ports)
        self.reach = Reach(tuple(endpoints), proxy=installation.proxy, own_ports=own_ports.current())
        names = launch.secret_names(connector) if connector and not connector.real_keys else []
        self.keys = {secret.name: secret for secret in store.listing() if secret.name in names} if names else {}
        self.values = {name: store.reveal_locally(name) for name in self.keys if not store.sealed()}
        self.finder = BoundSecrets(self.values)
        self.registries = [host for host in given if connector and host not in choices.named_hosts(connector)]

    def opens(self, host: Host, keys: Sequence[str] = ()) -> bool:
        is_open = any(each.covers(host) for each in self.hosts) or (self.any_host and not host.addresses)
        return is_open and not self.barred and set(keys) <= set(self.bound(host))

    def bound(self, host: Host) -> list[str]:
        return bound_to({name: self.keys[name].hosts for name in self.values}, host.name, host.ports)


class ConnectorKeeper:
    def __init__(self, name: str, closed: threading.Event) -> None:
        self.run, self._name = f"connector {name}", name
        self.memory: dict[str, Any] = {}
        # Set when the sandbox has ended, so that no connection goes on waiting for a card.
        self._ended = closed
        self._allowance = with_database(_Allowance, name)
        # One card at a time for a host, and after a no, none again during that call.
        self._turns: dict[Host, threading.Lock] = {}
        self._refusals: dict[Host, Refused] = {}
        self._call = ""
        self._keys_used: set[tuple[str, Host]] = set()

    @property
    def reach(self) -> Reach:
        return self._current().reach

    @property
    def secrets(self) -> Mapping[str, tuple[str, ...]]:
        return {name: secret.hosts for name, secret in self._current().keys.items()}

    def command(self, action: str, hosts: Sequence[Host]) -> AbstractContextManager[None]:
        return nullcontext()

    def is_named(self, host: Host) -> bool:
        """With no key to swap, nothing need be read, so every connection is a tunnel that `screen` decides on."""
        return not self.has_secret(host) or self._current().opens(host)

    def has_secret(self, host: Host) -> bool:
        """Also for a host that no key is bound to yet, so that its card can name the key that is meant for it."""
        allowance = self._current()
        is_registry = any(each.covers(host) for each in allowance.registries) and not allowance.bound(host)
        return bool(allowance.keys) and not is_registry

    def screen(self, host: Host) -> None:
        if not self.has_secret(host):
            self._require(host, (), lambda: False)

    def open(self, host: Host, access: Access, client_left: Callable[[], bool]) -> None:
        self._require(host, (), client_left)

    def offer_tunnel(self, host: Host, *, ask: bool) -> bool:
        if ask:
            with suppress(Refused, TooMany):
                self._require(host, (), lambda: False)
        return self._current().opens(host)

    def stays_open(self, host: Host, access: Access) -> bool:
        return self._current().opens(host)

    def handle(self, request: Request, exchange: Exchange) -> None:
        host, used = request.url.endpoint, self._current().finder.used_in(request.headers)
        if used and not request.url.is_secure:
            raise Refused("secret_without_tls", f"A key is not sent to {host} unencrypted. Give it an https URL.")
        elsewhere = request.target + request.body.read(MAX_SEARCHED_BYTES).decode("latin-1")
        if stray := next((name for name in self._current().keys if placeholder(name) in elsewhere), None):
            step = f"seatwarden connector change {self._name} --real-keys"
            raise Refused("key_not_in_header", f"It sends {stray} outside a header, so it needs the value: {step}")
        self._require(host, used, exchange.client_left)
        allowance = self._current()
        names = allowance.bound(host) if request.url.is_secure else []
        for name in used:
            if (name, host) not in self._keys_used:
                with_database(launch.record_key, name, f"send the secret {name} to {host} for connector {self._name}")
                self._keys_used.add((name, host))
        secrets = BoundSecrets({name: allowance.values[name] for name in names})
        exchange.forward(request, Sending(allowance.reach, secrets, Traffic(), Watcher()))

    def traffic(self, host: Host) -> Traffic:
        return Traffic()

    def record_traffic(self, *, at_once: bool = False) -> None:
        """Traffic is recorded by run, and a connector serves many."""

    def _current(self, *, afresh: bool = False) -> _Allowance:
        held = self._allowance
        if afresh or held.redactor is not store.redactor() or time.monotonic() - held.read_at > MAX_AGE_SECONDS:
            self._allowance = held = with_database(_Allowance, self._name)
        return held

    def _require(self, host: Host, keys: Sequence[str], client_left: Callable[[], bool]) -> None:
        """Return once the host is open for these keys, or raise `Refused`."""
        if self._current().opens(host, keys):
            return
        if not (call := with_database(_running_call, self._name)):
            if self._current(afresh=True).opens(host, keys):
                return
            raise self._closed(host, keys)
        if call.id != self._call:
            self._call, self._refusals, self._turns = call.id, {}, {}
        patience = Patience(lambda: self._ended.is_set() or client_left())
        with self._turns.setdefault(host, threading.Lock()):
            while not (allowance := self._current(afresh=True)).opens(host, keys):
                if refusal := self._refusals.get(host):
                    raise Refused(refusal.code, refusal.message)
                unbound = [name for name in keys if name not in allowance.bound(host)]
                # Binding a secret that seats share would let them send it there too.
                if allowance.barred or any(allowance.keys[name].seats != (credentials.NO_SEAT,) for name in unbound):
                    raise self._closed(host, keys)
                self._ask(call, host, unbound, patience)

    def _ask(self, call: Action, host: Host, keys: list[str], patience: Patience) -> None:
        patience.check(f"reach {host}")
        args = {"host": str(host), "connector": self._name, "secrets": keys}
        action = cards.submit(with_database(RunAccess, call.run_id), host_card.TOOL.name, args)
        action = cards.wait(action, UNFINISHED, patience)
        with_database(actions.mark_used, action)
        if action.status != Status.SUCCEEDED:
            self._refusals[host] = cards.refusal_of(action)

    def _closed(self, host: Host, keys: Sequence[str]) -> Refused:
        allowance = self._current()
        if allowance.barred:
            return Refused("paused", "The operator has stopped every seat. Wait until they resume.")
        if name := next((name for name in keys if name not in allowance.bound(host)), None):
            hosts = " ".join(f"--host {each}" for each in (*allowance.keys[name].hosts, host))
            step = f"seatwarden secret rebind {name} {hosts}"
            return Refused("host_not_bound", f"The secret {name} is not bound to {host}. To bind it: {step}")
        return host_card.not_given(self._name, host)


def _running_call(connector: str) -> Action | None:
    return Action.objects.filter(status=Status.RUNNING, lane=f"connector.{connector}").order_by("-id").first()
