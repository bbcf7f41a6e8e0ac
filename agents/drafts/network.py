"""The way out of one live draft: its egress proxy, and the ports at which the seat's local services appear.

It lasts as long as the draft's sandbox, so a program that outlives its command keeps its network.
"""

import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from django.conf import settings

from agents.confine.egress.gatekeeper import Gatekeeper
from agents.confine.egress.gateway import Gateway
from agents.confine.egress.hosts import Host, loopback_ports
from agents.confine.sandbox.lasting import LastingSandbox
from agents.confine.sandbox.mirrors import Mirrors
from agents.confine.sandbox.network_setup import network_variables
from agents.confine.sandbox.view import PROXY_PORT
from agents.errors import Failed
from agents.tools.base import Context

# Loopback is the draft's own. The seat's private hosts there have listeners inside.
LOOPBACK_NAMES = "localhost,127.0.0.1,::1"

_ADDRESSES = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))


class DraftNetwork:
    def __init__(self, sandbox: LastingSandbox, folder: Path, mirrors: Mirrors) -> None:
        self._sandbox, self._folder, self._mirrors = sandbox, folder, mirrors
        self._gateway: Gateway | None = None
        self._listeners: dict[int, list[socket.socket]] = {}
        self._lock = threading.Lock()
        self._closed = False

    @property
    def ports(self) -> set[int]:
        """Those inside that are the proxy's, and not a program's."""
        return set(self._listeners)

    def variables(self, context: Context) -> dict[str, str]:
        """For a command of the context's run, which from now on answers for all of the draft's connections."""
        assert context.gatekeeper
        return self.variables_of(context.run, partial(context.gatekeeper, True))

    def variables_of(self, run: str, new_keeper: Callable[[], Gatekeeper]) -> dict[str, str]:
        """The same, for a program that no action started."""
        secrets, view = self._serving(run, new_keeper).keeper.secrets, self._sandbox.view
        return network_variables(view.environment, secrets, self._mirrors, view.overlays[0].folder, LOOPBACK_NAMES)

    @contextmanager
    def command(self, context: Context, hosts: Sequence[Host]) -> Iterator[dict[str, str]]:
        """Open the hosts that a command names. The dictionary gets those that were refused, when the block ends."""
        assert context.gatekeeper
        gateway, refused = self._serving(context.run, partial(context.gatekeeper, True)), dict[str, str]()
        with gateway.command(context.action, hosts):
            yield refused
        refused |= gateway.take_refused()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._gateway:
                self._gateway.stop()
                self._gateway.keeper.record_traffic(at_once=True)

    def _serving(self, run: str, new_keeper: Callable[[], Gatekeeper]) -> Gateway:
        with self._lock:
            if self._closed:
                raise Failed("sandbox_ended", "The draft's sandbox has just ended. Run the command again.")
            if self._gateway is None or self._gateway.keeper.run != run:
                keeper = new_keeper()
                keeper.memory["draft"] = self._folder
                if self._gateway is None:
                    self._gateway = Gateway(keeper, PROXY_PORT, settings.HOME)
                    threading.Thread(target=self._gateway.watch, name="egress", daemon=True).start()
                self._gateway.keeper.record_traffic(at_once=True)
                self._gateway.keeper = keeper
            wanted = {PROXY_PORT, *loopback_ports(self._gateway.keeper.reach.private_hosts)}
            for port in self.ports - wanted:
                for listener in self._listeners.pop(port):
                    self._gateway.stop_listening(listener)
            for port in wanted - self.ports:
                self._listen(self._gateway, port)
            return self._gateway

    def _listen(self, gateway: Gateway, port: int) -> None:
        """A port that one of the draft's own programs has taken stays that program's."""
        for family, address in _ADDRESSES:
            with suppress(OSError, Failed), self._sandbox.new_socket(family) as unbound:
                unbound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                unbound.bind((address, port))
                unbound.listen()
                self._listeners.setdefault(port, []).append(listener := unbound.dup())
                threading.Thread(target=gateway.run, args=(listener,), name="egress", daemon=True).start()
