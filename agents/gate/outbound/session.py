"""The gate's side of one sandbox's egress proxy, for one run.

A host is open if the running command named it or, in a draft, once `net.connect` has opened it. A command that was
judged only for git's use of the workspace's remotes needs `net.connect` for all else. A secret is swapped in only for a
host that it is bound to, and its first use there is audited before it leaves.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.conf import settings

from agents.confine.egress.addresses import check_without_dns
from agents.confine.egress.exchange import Exchange, Sending
from agents.confine.egress.forwarding import Traffic
from agents.confine.egress.gatekeeper import Access
from agents.confine.egress.hosts import Host
from agents.confine.egress.messages import Headers, Request
from agents.confine.egress.proxy import not_named
from agents.confine.egress.swapping import NO_SECRETS, BoundSecrets
from agents.confine.egress.urls import Url
from agents.confine.reach import Reach
from agents.core import actions, personal_data, runs, traffic, workspace_secrets
from agents.errors import Problem, Refused, TooMany, Uncertain
from agents.gate.outbound import lost_reads, sending
from agents.gate.outbound.cards import Patience
from agents.gate.outbound.open_hosts import OpenHosts
from agents.gate.outbound.provider_requests import ProviderRequests
from agents.gate.outbound.run_access import RunAccess
from agents.gate.outbound.threads import with_database
from agents.models import Action
from agents.secrets import access
from agents.tools.network import sending as web_request
from agents.tools.network.claims import Answered, Claim, Watcher
from agents.tools.proxied import HANDLERS
from agents.tools.shell.own_remotes import is_gits_request
from vault import store
from vault.redactor import Redactor

RECORD_SECONDS = 2


class Session:
    def __init__(self, run: str, *, live: bool) -> None:
        """In a `live` sandbox, a host that no command has named is put to the gate. Otherwise it is refused."""
        self.run = run
        self.memory: dict[str, Any] = {}
        self.live = live
        self._run_access = with_database(RunAccess, run)
        self._refreshing = threading.Lock()
        self._hosts = OpenHosts(self.run_access)
        is_launched = runs.is_launched(self._run_access.principal.run)
        self._providers = ProviderRequests(run, self.run_access) if is_launched else None
        # The hosts that each running command has named, by the id of its action.
        self._named: dict[str, Sequence[Host]] = {}
        self._traffic: dict[Host, Traffic] = {}
        self._recorded_at = 0.0
        self._secrets_used: set[tuple[str, str, Host]] = set()
        self._recording = threading.Lock()

    def run_access(self) -> RunAccess:
        with self._refreshing:
            if not self._run_access.is_current:
                self._run_access = with_database(RunAccess, self.run)
            return self._run_access

    @property
    def reach(self) -> Reach:
        return self.run_access().reach

    @property
    def secrets(self) -> Mapping[str, tuple[str, ...]]:
        return self.run_access().secrets

    @contextmanager
    def command(self, action: str, hosts: Sequence[Host]) -> Iterator[None]:
        started, self._named[action] = time.monotonic(), hosts
        try:
            yield
        finally:
            del self._named[action]
            self._hosts.end_command(started)

    def is_named(self, host: Host) -> bool:
        return bool(self._naming(host))

    def has_secret(self, host: Host) -> bool:
        """A model provider counts as having one, and so does a host that is open only to git. Both must be read."""
        is_provider = self._providers and self._providers.at(host)
        return bool(self.run_access().secret_names(host) or is_provider or self._remotes)

    def screen(self, host: Host) -> None:
        run_access = self.run_access()
        if self.is_named(host):
            _require_active(run_access)
            check_without_dns(host, run_access.reach)
        elif self._providers and self._providers.is_reachable(host):
            return
        elif not self.live or run_access.principal.run.ended or run_access.connection(host, Access.READ).problem:
            self.opener(host, Access.READ, lambda: False)

    def open(self, host: Host, access: Access, client_left: Callable[[], bool]) -> None:
        self.opener(host, access, client_left)

    def opener(self, host: Host, kind: Access, client_left: Callable[[], bool], *, wait: bool = True) -> str:
        """Open the host, and give the id of the action that answers for it."""
        run_access = self.run_access()
        if (action := self._naming(host)) and self._naming_opens(host, kind):
            _require_active(run_access)
            return action
        if not (self.live or action):
            raise not_named(host)
        if run_access.principal.run.ended:
            _require_active(run_access)
        return self._hosts.open(host, kind, Patience(client_left), wait=wait).id

    def opener_for(self, url: Url, client_left: Callable[[], bool]) -> str:
        """The same, for one request."""
        if is_gits_request(url, self._remotes) and (action := self._naming(url.endpoint)):
            _require_active(self.run_access())
            return action
        return self.opener(url.endpoint, Access.READ, client_left)

    def offer_tunnel(self, host: Host, *, ask: bool) -> bool:
        with suppress(Refused, TooMany):
            if ask or ((self.live or self.is_named(host)) and self._hosts.is_ready(host, Access.TUNNEL)):
                return bool(self.opener(host, Access.TUNNEL, lambda: False, wait=False))
        return False

    def stays_open(self, host: Host, access: Access) -> bool:
        run_access = self.run_access()
        if run_access.barred:
            return False
        if self.is_named(host) and (access is Access.READ or self._naming_opens(host, access)):
            return True
        if access is Access.READ:
            # Each request is judged by itself, so only a denial ends one that is under way.
            return not run_access.connection(host, access).problem
        return self._hosts.stays_open(host, access)

    def handle(self, request: Request, exchange: Exchange) -> None:
        host, origin = request.url.endpoint, _Origin(self, request, exchange)
        self.screen(host)
        try:
            claims = (handler(request, origin) for handler in HANDLERS)
            claim = self._providers.claim(request, origin, exchange.client_left) if self._providers else None
            claim = claim or next(filter(None, claims), None) or web_request.claim(request, origin)
        except Answered as refusal:
            exchange.answer(refusal.answer)
            raise
        failure = None
        try:
            self._carry_out(claim, claim.request or request, origin, exchange)
        except Problem as problem:
            failure = problem
            raise
        finally:
            claim.watcher.close(failure)
            if failure and claim.refusal and not exchange.has_answered:
                exchange.answer(claim.refusal(failure))

    def traffic(self, host: Host) -> Traffic:
        return self._traffic.setdefault(host, Traffic())

    def record_traffic(self, *, at_once: bool = False) -> None:
        with self._recording:
            if at_once or time.monotonic() - self._recorded_at > RECORD_SECONDS:
                taken = ((str(host), counted.take()) for host, counted in list(self._traffic.items()))
                if counts := {host: numbers for host, numbers in taken if any(numbers)}:
                    with_database(traffic.add, self.run, counts)
                    self._recorded_at = time.monotonic()

    def secrets_for(self, request: Request) -> BoundSecrets:
        return self.run_access().bound_secrets(request.url.endpoint) if request.url.is_secure else NO_SECRETS

    def prepare(
        self, request: Request, action: str, watcher: Watcher, plain: bool, cancelled: threading.Event | None = None
    ) -> Sending:
        """The last checks before a request leaves. `action` is the one that answers for it."""
        run_access, host, secrets = self.run_access(), request.url.endpoint, self.secrets_for(request)
        _require_active(run_access)
        if name := store.redactor().stored_name([request.target, str(request.url), *request.headers]):
            raise Refused("secret_in_request", f"The request holds the secret {name}. Use the variable ${name}.")
        for name in secrets.used_in(request.headers):
            with self._recording:
                if (action, name, host) not in self._secrets_used:
                    with_database(_record_use, action, run_access, name, host)
                    self._secrets_used.add((action, name, host))
        return Sending(run_access.reach, secrets, self.traffic(host), watcher, plain, cancelled)

    def _carry_out(self, claim: Claim, request: Request, origin: "_Origin", exchange: Exchange) -> None:
        if claim.needs_connect:
            origin.connect()
        if not claim.tool:
            self._read(claim, request, origin, exchange)
            return

        def send(action: Action, watcher: Watcher, cancelled: threading.Event) -> None:
            claim.watcher.begin()
            exchange.forward(request, self.prepare(request, action.id, watcher, claim.plain_reply, cancelled))

        # A command that named the host taints its run when it ends, once its own changes have been judged.
        source = str(request.url.host) if self.live else ""
        sending.carry_out(self.run_access, claim, source, Patience(exchange.client_left), send)

    def _read(self, claim: Claim, request: Request, origin: "_Origin", exchange: Exchange) -> None:
        claim.watcher.begin()
        prepared = self.prepare(request, origin.action, claim.watcher, claim.plain_reply)
        try:
            exchange.forward(request, prepared)
        except Uncertain as problem:
            # A model call keeps its own record, and a reply that nobody waited for was not lost.
            lost = problem.code == "reply_lost" and claim.needs_connect and not exchange.client_left()
            if lost and prepared.secrets.used_in(request.headers):
                args = web_request.claim_of(request, origin).args
                with_database(lost_reads.record, self.run_access(), request.url, args, origin.action)
            raise

    @property
    def _remotes(self) -> Sequence[str]:
        """If there are any, the named hosts are open only to git's requests for them."""
        remotes: Sequence[str] = self.memory.get("remotes", ())
        return remotes

    def _naming_opens(self, host: Host, access: Access) -> bool:
        """Sending to a host with a secret asks, and a tunnel would be a way around that."""
        return not self._remotes and (access is not Access.TUNNEL or not self.has_secret(host))

    def _naming(self, host: Host) -> str:
        named = list(self._named.items())
        return next((action for action, hosts in named if any(each.covers(host) for each in hosts)), "")


@dataclass
class _Origin:
    session: Session
    request: Request
    exchange: Exchange
    # The action that opened the host, once `connect` has been called.
    action: str = ""
    data_folder: Path = field(default_factory=lambda: settings.HOME)

    @property
    def seat(self) -> str:
        return self.session.run_access().principal.seat.name

    @property
    def run(self) -> str:
        return self.session.run

    @property
    def workspace(self) -> Path:
        return self.session.run_access().principal.seat.workspace

    @property
    def reach(self) -> Reach:
        return self.session.reach

    @property
    def redactor(self) -> Redactor:
        seats = self.session.run_access().seats
        return workspace_secrets.for_seat(seats[0]).with_personal(personal_data.masker(*seats))

    @property
    def memory(self) -> dict[str, Any]:
        return self.session.memory

    def shown(self, headers: Headers) -> Headers:
        return self.session.secrets_for(self.request).shown(headers)

    def connect(self) -> None:
        if not self.action:
            self.action = self.session.opener_for(self.request.url, self.exchange.client_left)

    def read(self, request: Request, receive: Callable[[bytes], None]) -> int:
        if request.url.origin != self.request.url.origin:
            raise ValueError("A handler may read only from the host of the request that it was given.")
        self.connect()
        watcher = _Receiver(receive)
        self.exchange.fetch(request, self.session.prepare(request, self.action, watcher, plain=True))
        return watcher.status


class _Receiver(Watcher):
    def __init__(self, receive: Callable[[bytes], None]) -> None:
        self._receive = receive

    def data(self, chunk: bytes) -> None:
        self._receive(chunk)


def _require_active(run_access: RunAccess) -> None:
    if run_access.barred:
        raise Refused("paused", run_access.barred)


def _record_use(action_id: str, run_access: RunAccess, name: str, host: Host) -> None:
    access.record_use(actions.get(action_id) if action_id else run_access.principal.run, name, str(host))
