"""The runner's server (`seatwarden runner serve`), which offers one folder over TLS to its paired console."""

import queue
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import filelock
from websockets.sync.server import serve as websocket_server

from agents.confine import workspaces
from agents.confine.sandbox import toolchains
from agents.confine.sandbox.availability import obstacle
from agents.errors import Conflict
from agents.runner.connection import ConsoleConnection
from agents.runner.identity import Identity
from agents.runner.ledger import Ledger
from agents.runner.messages import MAX_MESSAGE_BYTES, RunnerOptions
from agents.runner.orders import Orders
from agents.runner.pairing import CODE_SECONDS, PairingCode
from agents.runner.sockets import PING_SECONDS, PONG_SECONDS, limit_sending
from agents.runner.steps import StepExecutor

LOOK_SECONDS = 0.05
# For a step that was told to stop to send its reply.
REPLY_SECONDS = 10


def serve(
    offer: RunnerOptions,
    readable: Sequence[str],
    address: tuple[str, int],
    data_folder: Path,
    pair: bool,
    drain_seconds: float,
    tell: Callable[[str], None],
) -> None:
    """Run until interrupted. A runner that has no console offers a code; with `pair`, so does one that has."""
    offer = offer.model_copy(update={"root": str(workspaces.check(offer.root, data_folder))})
    folders = tuple(toolchains.validate_folder(each, [data_folder]) for each in readable)
    if offer.shell and (found := obstacle(data_folder)):
        raise Conflict("no_sandbox", f"{found.reason} {found.fix}")
    folder = data_folder / "runner"
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(filelock.FileLock(folder / "lock", timeout=0))
        except filelock.Timeout:
            message = f"A runner is already serving from {data_folder}. Give this one a SEATWARDEN_HOME of its own."
            raise Conflict("already_running", message) from None
        listener = cleanup.enter_context(_listener(*address))
        # The connections that it accepts inherit this.
        limit_sending(listener)
        port = listener.getsockname()[1]
        identity = Identity(folder)
        ledger = cleanup.enter_context(closing(Ledger(folder / "ledger.sqlite3", identity.key)))
        orders = Orders(identity, ledger, StepExecutor(offer, data_folder, folder, folders, port), tell)
        invitation = PairingCode() if pair or not identity.bond.active else None
        server = websocket_server(
            lambda connection: ConsoleConnection(connection, orders, invitation, identity.certificate).hold(),
            sock=listener,
            ssl=identity.tls(),
            origins=[None],
            compression=None,
            server_header=None,
            max_size=MAX_MESSAGE_BYTES,
            ping_interval=PING_SECONDS,
            ping_timeout=PONG_SECONDS,
            close_timeout=1,
        )
        signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda received, _: signals.put(received))
        threading.Thread(target=server.serve_forever, name="accept").start()
        if invitation:
            tell(f"Pairing code: {invitation.code}. It works once, within {CODE_SECONDS // 60} minutes.")
            tell(f"On the console's machine: seatwarden runner pair NAME THIS_MACHINE:{port} {invitation.code}")
        tell(f"Serving {offer.root} on {address[0]}, port {port}.")
        signals.get()
        orders.hands.draining = True
        if orders.hands.are_busy():
            tell(f"The runner is draining, for up to {drain_seconds} s. Signal it again to stop what is running.")
        _wait_while(lambda: orders.hands.are_busy() and signals.empty(), drain_seconds)
        orders.hands.stop_all()
        _wait_while(orders.hands.are_busy, REPLY_SECONDS)
        server.shutdown()


def _wait_while(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while condition() and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)


def _listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        message = f"Cannot listen on {host}, port {port}: {error.strerror}. Pick others with --host and --port."
        raise Conflict("cannot_listen", message) from None
