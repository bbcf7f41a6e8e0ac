"""Gives a single command its way to the hosts that it named, for as long as it runs."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from agents.confine.egress.gateway import Gateway
from agents.confine.egress.hosts import Host, loopback_ports
from agents.confine.egress.proxy import Proxy
from agents.confine.sandbox.bridge import bridge, with_proxy
from agents.confine.sandbox.mirrors import operator_mirrors
from agents.confine.sandbox.network_setup import network_files, network_variables
from agents.confine.sandbox.view import PROXY_PORT, View
from agents.tools.base import Context


@contextmanager
def networked(
    view: View, hosts: Sequence[Host], context: Context, *, remotes: Sequence[str], pushed: list[tuple[str, str]]
) -> Iterator[tuple[View, int, Proxy]]:
    """The view to run it in, the descriptor for its bridge, and its proxy.

    With `remotes`, the hosts are open only to git's requests for those. `pushed` gets each ref that a remote takes.
    """
    if context.gatekeeper is None:
        # A runner has no vault and no gate, so it only tunnels.
        proxy = Proxy(hosts, context.reach)
        with bridge(proxy) as channel:
            yield replace(view, environment=with_proxy(view.environment)), channel, proxy
        return
    keeper = context.gatekeeper(False)
    keeper.memory.update(stage=view.stage, remotes=remotes, pushed=pushed)
    gateway = Gateway(keeper, PROXY_PORT, context.data_folder)
    mirrors = operator_mirrors(context.redactor).among(host.name for host in hosts)
    view = replace(
        view,
        environment=network_variables(view.environment, keeper.secrets, mirrors, context.workspace),
        files={**view.files, **network_files(mirrors)},
    )
    local = (name for name in context.reach.private_hosts if name in map(str, hosts))
    with gateway.command(context.action, hosts), bridge(gateway, loopback_ports(local)) as channel:
        threading.Thread(target=gateway.watch, name="egress", daemon=True).start()
        yield view, channel, gateway
