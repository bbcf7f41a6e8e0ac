"""Finds which hosts are model providers for a launched run.

They are those of the known services, of the providers that the operator has set up, and any host that a secret with
the usual name of a provider's key is bound to.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from agents.confine.egress.hosts import Host, parse_host, parse_private_host
from agents.confine.egress.messages import Request
from agents.confine.egress.urls import parse_url
from agents.core import runs
from agents.core.lineage import Lineage
from agents.crews import providers
from agents.crews.models import Kind, Provider
from agents.errors import Problem
from agents.model_calls.services import BY_HOST, BY_KEY, GATEWAY_ROUTES, Route, Service
from agents.policy.decisions import METHOD_OVERRIDES
from agents.secrets import access


@dataclass(frozen=True)
class Endpoint:
    # Gives the name and the prices. It is not stored unless the operator set it up.
    provider: Provider
    routes: tuple[Route, ...]
    # The operator set it up with no key, so it has no accounts to tell apart.
    keyless: bool = False
    # The known service whose sign-ins hold here.
    service: str = ""
    # Whether a sign-in here is paid by the month. None if that depends on the sign-in.
    subscription: bool | None = None

    def route(self, request: Request) -> tuple[Route, re.Match[str]] | None:
        if any(map(request.header, METHOD_OVERRIDES)):
            return None
        matches = ((route, route.match(request.method, request.url.path)) for route in self.routes)
        return next(((route, match) for route, match in matches if match), None)


class Endpoints:
    def __init__(self, secrets: Mapping[str, tuple[str, ...]], own_keys: Iterable[str] = ()) -> None:
        """`secrets` has the hosts of each secret that the seat may use, and `own_keys` those in the program's entry."""
        self._set_up: dict[Host, Provider] = {}
        for provider in providers.listed().exclude(kind=Kind.CODEX):
            if not provider.secret or provider.secret in secrets:
                self._set_up.setdefault(parse_url(provider.url).endpoint, provider)
        keys = {name: Service(name, "", {}, (name,)) for name in own_keys} | BY_KEY
        self._bound = {parse_host(host): keys[name] for name in secrets if name in keys for host in secrets[name]}

    @property
    def private_hosts(self) -> tuple[str, ...]:
        """Those that may be on a private address. A secret's binding opens only a port on loopback."""
        return tuple(_allowed((*self._set_up, *(host for host in self._bound if host.is_loopback))))

    def at(self, host: Host) -> Endpoint | None:
        set_up = self._set_up.get(host)
        if service := BY_HOST.get(host.name):
            subscription = host.name in service.subscription_hosts if service.subscription_hosts else None
            provider = set_up or _provider_of(service)
            return Endpoint(provider, service.hosts[host.name], service=service.name, subscription=subscription)
        service = self._bound.get(host) or self._bound.get(replace(host, port=None))
        if service and not service.url:
            service = replace(service, name=host.name, url=f"https://{host}")
        if set_up:
            return Endpoint(set_up, GATEWAY_ROUTES, keyless=not (set_up.secret or service))
        return Endpoint(_provider_of(service), GATEWAY_ROUTES) if service else None


def private_hosts(line: Lineage) -> tuple[str, ...]:
    """The providers that a run may reach although they are on a private address. Only a launched run has any."""
    return Endpoints(access.usable_by(line.seats)).private_hosts if runs.is_launched(line.runs[0]) else ()


def _provider_of(service: Service) -> Provider:
    return Provider(name=service.name, kind=service.kind.value, url=service.url)


def _allowed(hosts: tuple[Host, ...]) -> Iterator[str]:
    for host in hosts:
        if host.name not in BY_HOST:
            with suppress(Problem):
                yield str(parse_private_host(str(host)))
