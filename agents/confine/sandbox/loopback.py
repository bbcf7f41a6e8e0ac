"""A network that has nothing but loopback, and that several sandboxes share.

It holds no process. It lasts while this object does, and while a sandbox that has joined it runs.
"""

import os
import weakref
from subprocess import PIPE, STDOUT, Popen

from agents.confine.sandbox.process import NotStarted
from agents.confine.sandbox.view import SYSTEM_PATH

_MAKE = ["bwrap", "--unshare-user", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
_REPORT = ["sh", "-c", "echo $$; read -r _"]


class SharedLoopback:
    def __init__(self) -> None:
        """May raise `NotStarted`."""
        # The command that runs what follows it in this network.
        self.entrance: tuple[str, ...] = ("nsenter", "--preserve-credentials")
        with Popen([*_MAKE, *_REPORT], stdin=PIPE, stdout=PIPE, stderr=STDOUT, env={"PATH": SYSTEM_PATH}) as maker:
            assert maker.stdout
            if not (said := maker.stdout.readline().decode(errors="replace").strip()).isdigit():
                raise NotStarted(said)
            for kind in ("user", "net"):
                held = os.open(f"/proc/{said}/ns/{kind}", os.O_RDONLY)
                weakref.finalize(self, os.close, held)
                # Named by path, so that no sandbox inherits the descriptor.
                self.entrance += (f"--{kind}=/proc/{os.getpid()}/fd/{held}",)
