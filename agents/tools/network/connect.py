"""The `net.connect` action, which the egress proxy raises when a program in a draft first reaches for a host.

It opens the host and sends nothing. A grant or saved rule for reading never opens a tunnel.
"""

from dataclasses import replace
from typing import Literal

from pydantic import Field, field_validator

from agents.confine.egress.addresses import check_without_dns
from agents.confine.egress.gatekeeper import Access
from agents.confine.egress.hosts import Host, host_touch, parse_host
from agents.errors import Invalid
from agents.policy.touches import Effect, Touch
from agents.states import CONNECT_LANE
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview
from vault import forges
from vault.bindings import bound_to

_UNREAD = "Anything can be sent, with no review and no undo."


class ConnectArguments(Arguments):
    host: str = Field(description="As host:port. With no port it is 443.")
    access: Literal["read", "service", "tunnel"] = "read"

    @field_validator("host")
    @classmethod
    def _with_port(cls, text: str) -> str:
        try:
            host = parse_host(text)
        except Invalid as problem:
            raise ValueError(problem.message) from None
        return str(Host(host.name, host.port or 443))


class Connect(Tool[ConnectArguments]):
    name = "net.connect"
    description = "Raised by the proxy when a program in a draft reaches for a host."
    arguments = ConnectArguments
    lane = CONNECT_LANE

    def resolve(self, args: ConnectArguments, context: Context) -> Resolution:
        host, access = parse_host(args.host), Access(args.access)
        check_without_dns(host, context.reach)
        usable = context.secrets.usable() if access is Access.READ else {}
        secrets = {each: bound_to(usable, each.name, each.ports) for each in read_together(host)}
        record = {"host": args.host, "access": args.access, "secrets": secrets[host]}
        return Resolution((self._touch(host, access),), _preview(host, access, secrets), record=record)

    def act(self, args: ConnectArguments, resolution: Resolution, context: Context) -> Outcome:
        opened = {"host": args.host, "access": args.access}
        return Outcome(opened, record=opened, source=args.host)

    def _touch(self, host: Host, access: Access) -> Touch:
        touch = replace(host_touch(self.name, host), scope=f"net-{access}:{host}")
        if access is Access.TUNNEL:
            # A rule that allows a host would otherwise let any program get around the cards for sending.
            return replace(touch, opaque=True)
        if access is Access.READ:
            touch = replace(touch, shared_scope=f"net-{access}:{' and '.join(map(str, read_together(host)))}")
        # What goes to a local service stays on this machine, so taint does not ask about it again.
        return replace(touch, effect=Effect.FETCH if access is Access.READ else Effect.SEND, outward=False)


def read_together(host: Host) -> tuple[Host, ...]:
    """The hosts that one grant or saved rule for reading covers: a forge and its API, or else the host alone."""
    return tuple(Host(name, host.port) for name in forges.same_forge(host.name))


def _preview(host: Host, access: Access, secrets: dict[Host, list[str]]) -> Preview:
    if access is Access.SERVICE:
        warning = f"The proxy does not read this connection, so it can do all that the service allows. {_UNREAD}"
        return Preview(f"connect to the local service at {host}", warnings=(warning,))
    if access is Access.TUNNEL:
        facts = (Passage("Why", "A program brings its own certificates, or does not speak HTTP."),)
        return Preview(f"open a tunnel to {host}", (f"The proxy cannot read a tunnel. {_UNREAD}",), facts)
    covers = Passage("Covers", "Downloads, fetches and queries. Each push or other request to send asks by itself.")
    others = (Passage("If kept", f"It also covers {each}, of the same forge.") for each in secrets if each != host)
    sent = (Passage("Secret", f"{name}, sent to {each}") for each, names in secrets.items() for name in names)
    with_secrets = f" with {', '.join(secrets[host])}" if secrets[host] else ""
    return Preview(f"read from {host}{with_secrets}", facts=(covers, *others, *sent))


TOOL = Connect()
