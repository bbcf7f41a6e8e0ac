"""The interface through which a sandbox's proxy asks the gate what may pass."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Protocol

from agents.confine.egress.hosts import Host
from agents.confine.reach import Reach

if TYPE_CHECKING:
    # Most actions are offline, and need not load an HTTP parser.
    from agents.confine.egress.exchange import Exchange
    from agents.confine.egress.forwarding import Traffic
    from agents.confine.egress.messages import Request


class Access(StrEnum):
    """What a `net.connect` action opens."""

    READ = "read"  # HTTP that the proxy reads, so that sending gets a card of its own
    SERVICE = "service"  # any protocol, to a private host on loopback that has no secret
    TUNNEL = "tunnel"  # any protocol, to a host that would otherwise be read


class Gatekeeper(Protocol):
    """Decides for one sandbox in one run. Any thread may call it."""

    @property
    def run(self) -> str: ...

    @property
    def reach(self) -> Reach: ...

    @property
    def secrets(self) -> Mapping[str, tuple[str, ...]]:
        """The hosts of each secret that the seat may use, by name."""

    @property
    def memory(self) -> dict[str, Any]:
        """What the handlers of requests are told of the sandbox, and keep between requests."""

    def command(self, action: str, hosts: Sequence[Host]) -> AbstractContextManager[None]:
        """While a command runs, the hosts that it named are open, and an approval for once holds."""

    def is_named(self, host: Host) -> bool: ...

    def has_secret(self, host: Host) -> bool: ...

    def screen(self, host: Host) -> None:
        """Raise `Refused` if the host is closed whatever the client turns out to want. It raises no card."""

    def open(self, host: Host, access: Access, client_left: Callable[[], bool]) -> None:
        """Return once the host is open. It waits for a card if there is one, and raises `Refused` otherwise."""

    def offer_tunnel(self, host: Host, *, ask: bool) -> bool:
        """Whether a tunnel is open. If not, `ask` raises a card for one, which nobody waits for."""

    def stays_open(self, host: Host, access: Access) -> bool:
        """Whether a connection that was let through may go on."""

    def handle(self, request: "Request", exchange: "Exchange") -> None:
        """Judge an intercepted request, and forward or answer it. A `Problem` becomes the client's refusal."""

    def traffic(self, host: Host) -> "Traffic": ...

    def record_traffic(self, *, at_once: bool = False) -> None: ...
