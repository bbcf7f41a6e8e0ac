"""What the operator has opened to a seat beyond its workspace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from socket import socket


@dataclass(frozen=True)
class Reach:
    private_hosts: tuple[str, ...] = ()
    toolchains: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    # The main git folder of a linked worktree, as recorded when the seat was made.
    git_folder: str = ""
    # The operator's own outbound proxy, and the ports on this machine that no seat may reach.
    proxy: str = ""
    own_ports: tuple[int, ...] = ()
    # For the browser of a run in a draft: connects to a port in the draft, which then stands in for loopback.
    draft_ports: Callable[[int], socket] | None = None
