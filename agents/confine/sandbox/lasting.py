"""A sandbox that lasts from one command to the next, with its processes, files and ports.

It is started just as the sandbox of a single command is, and so has the same view. Commands join it through the holder.
When it is closed, or the console dies, no process or mount of it is left.
"""

import json
import os
import socket
import stat
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agents.confine import paths
from agents.confine.sandbox import holder
from agents.confine.sandbox.joined import Joined, Replies, SandboxEnded
from agents.confine.sandbox.process import SET_LIMITS, START_SECONDS, Bubblewrap, NotStarted
from agents.confine.sandbox.process_table import ProcessTable
from agents.confine.sandbox.stage import remove_tree
from agents.confine.sandbox.syscalls import seccomp_filter
from agents.confine.sandbox.view import HOME, View
from agents.confine.sandbox.watchdog import Limits

# Takes a Python, the holder's file and a descriptor, and then becomes the inner bubblewrap.
START_HOLDER = '"$1" -IS "$2" "$3" >/dev/null 2>&1 & shift 3; exec "$@"'
# The first process. It reaps orphans while it reads from a pipe that it holds both ends of, so it never returns.
INIT = r"""
control=$1
exec </dev/null {control}>&- 3<> <(:)
wait $!
printf '\0' || exit
while :; do read -r -u 3; done
"""
COMMAND = f'{SET_LIMITS}/bin/bash -c -- "$1" bash\nexit'


class LastingSandbox:
    def __init__(self, view: View) -> None:
        """May raise `NotStarted`."""
        self.view = view
        _clear_mount_points(view)
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._closing, self._ended = threading.Lock(), threading.Event()
        started: Future[None] = Future()
        self._keeper = threading.Thread(target=self._keep, args=(theirs, started), name="sandbox", daemon=True)
        self._keeper.start()
        started.result()

    @property
    def alive(self) -> bool:
        return not self._ended.is_set()

    def wait(self, seconds: float) -> bool:
        """Whether all of its processes have ended within this time."""
        return self._ended.wait(seconds)

    def kill(self) -> None:
        """End every process, and wait for that."""
        self._bubblewrap.kill()
        self._ended.wait()

    def close(self) -> None:
        """`kill`, and also wait until the overlay is unmounted, for which the kernel flushes the whole disk."""
        self.kill()
        self._keeper.join()

    def spawn(
        self,
        line: str,
        limits: Limits,
        variables: Mapping[str, str] | None = None,
        *,
        terminal: bool = False,
        errors_and_input: tuple[int, int] | None = None,
    ) -> Joined:
        """Start a bash line in the workspace. It writes to a pipe, or has a terminal of its own.

        With a pipe, `errors_and_input` are lent to it. Without them its errors join its output, and it reads nothing.
        """
        request = {
            "arguments": ["/bin/bash", "-c", COMMAND, "sandbox", line, *limits.for_ulimit()],
            "environment": {**self.view.environment, **(variables or {})},
            "folder": str(self.view.overlays[0].folder),
        }
        with ExitStack() as on_error, ExitStack() as lent:
            pipe = () if terminal else os.pipe()
            for stack, end in zip((on_error, lent), pipe, strict=False):
                stack.callback(os.close, end)
            replies = on_error.enter_context(self._ask(holder.SPAWN, *pipe[1:], *(errors_and_input or ())))
            replies.send(request)
            pid = replies.next()["pid"]
            on_error.pop_all()
        return Joined(self, pid, pipe[0] if pipe else replies.descriptors.pop(), replies)

    def new_socket(self, family: socket.AddressFamily = socket.AF_INET) -> socket.socket:
        """A TCP socket in the sandbox's network, which may listen there or connect to what does."""
        return socket.socket(fileno=self._descriptor(holder.SOCKET4 if family == socket.AF_INET else holder.SOCKET6))

    def connect(self, port: int, seconds: float) -> socket.socket:
        """A connection to a server inside, on either loopback address. Raises `OSError` if none listens."""
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with suppress(OSError, SandboxEnded), ExitStack() as on_error:
                connection = on_error.enter_context(self.new_socket(family))
                connection.settimeout(seconds)
                connection.connect((address, port))
                connection.settimeout(None)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                on_error.pop_all()
                return connection
        raise ConnectionRefusedError

    @contextmanager
    def files(self) -> Iterator[Path]:
        """The workspace as commands see it. Open paths under it with `confine.paths`, which follows no link.

        It is reached through a descriptor, so it never leads to the real workspace, and is of use only in the block.
        """
        folder = self._descriptor(holder.FOLDER)
        try:
            yield paths.DESCRIPTORS / str(folder)
        finally:
            os.close(folder)

    def _descriptor(self, kind: bytes) -> int:
        with self._ask(kind) as replies:
            replies.next()
            return replies.descriptors.pop()

    def _ask(self, kind: bytes, *descriptors: int) -> Replies:
        ours, theirs = socket.socketpair()
        # A failure shows as the end of the replies. The lock keeps the control socket's number from being reused.
        with theirs, suppress(OSError), self._closing:
            socket.send_fds(self._control, [kind], [theirs.fileno(), *descriptors])
        return Replies(ours)

    def _keep(self, theirs: socket.socket, started: "Future[None]") -> None:
        """Bubblewrap dies with the thread that started it, so this one lasts as long as the sandbox."""
        try:
            with ExitStack() as held:
                held.callback(self._end_holder)
                held.callback(self._ended.set)
                with theirs:
                    number = str(theirs.fileno())
                    through = ["sh", "-c", START_HOLDER, "sh", sys.executable, holder.__file__, number]
                    bubblewrap = Bubblewrap(self.view, [INIT, "sandbox", number], through=through, lent=theirs.fileno())
                    self._bubblewrap = held.enter_context(bubblewrap)
                bubblewrap.start()
                self.init = bubblewrap.init
                self.processes = ProcessTable(self.init)
                self._set_up_holder()
                started.set_result(None)
                bubblewrap.wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    def _set_up_holder(self) -> None:
        setup = {
            "init": self.init,
            "seccomp": seccomp_filter(os.uname().machine).hex(),
            "mount_point": str(self.view.overlays[0].mount_point),
        }
        self._control.settimeout(START_SECONDS)
        with suppress(OSError):
            self._control.send(json.dumps(setup).encode())
            if self._control.recv(holder.MAX_SETUP_BYTES):
                return
        raise NotStarted("the process that holds it ended at once")

    def _end_holder(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)
            self._control.recv(1)
        with self._closing:
            self._control.close()


def _clear_mount_points(view: View) -> None:
    """Remove what earlier commands left in the way of a mount. Bubblewrap would follow a link there to the outside."""
    folders = [
        *(overlay.folder for overlay in (*view.overlays, *view.stores)),
        *map(Path, view.toolchains),
        *view.borrowed,
    ]
    places = {**dict.fromkeys(folders, stat.S_IFDIR), **dict.fromkeys(map(Path, view.files), stat.S_IFREG)}
    for inside, kept in (("/tmp", view.temporary), (HOME, view.home)):
        for place, kind in places.items():
            if kept and place.is_relative_to(inside):
                _clear_way(kept, place.relative_to(inside).parts, kind)


def _clear_way(found: Path, names: tuple[str, ...], last_kind: int) -> None:
    for depth, name in enumerate(names, start=1):
        found.chmod(0o700)
        found /= name
        if not os.path.lexists(found):
            return
        if (kind := stat.S_IFMT(found.lstat().st_mode)) != stat.S_IFDIR:
            found.unlink()
            return
        if depth == len(names) and kind != last_kind:
            remove_tree(found)
