"""Implements `seatwarden up`: prepares the data folder and database, then runs the server and its services.

It works both for a first start and after an earlier process has stopped or crashed.
"""

import asyncio
import gc
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from django.db import DatabaseError

from agents.errors import Conflict
from console import boot
from console.local import data_folder, operator_token
from console.local.port import PORT
from console.server import memory
from console.storage import copies
from console.storage.lock import lock_data_folder
from vault.disk import write_durably
from vault.errors import VaultError

# Python's own figure would have it collect several times in each action.
OBJECTS_BETWEEN_COLLECTIONS = 10_000


def serve(port: int, on_ready: Callable[[int, str], None]) -> None:
    """Run until interrupted. `on_ready` is given the port and the path of a sign-in link."""
    folder = data_folder.create()
    with lock_data_folder(folder), ExitStack() as cleanup:
        (folder / PORT).unlink(missing_ok=True)
        copies.refuse_copy(folder)
        # Start-up makes mostly objects that stay, so collecting during it is wasted time.
        gc.disable()
        memory.economize()
        boot.setup()
        try:
            _prepare_data(folder)
            _listen(folder, port, on_ready, cleanup)
        except DatabaseError as error:
            message = f"The database of {folder} cannot be used ({error}). Run `seatwarden doctor` for what to do."
            raise Conflict("bad_database", message) from None


def _prepare_data(folder: Path) -> None:
    from django.conf import settings

    from agents.core import installation
    from audit import upkeep
    from console.storage import checks, migrate
    from vault import store

    if settings.REDIS_URL:
        from console.workers import redis_client

        redis_client.prepare()
    checks.check()
    # Migrating leaves much garbage, which would stay for good. Freezing all else first keeps its collection short.
    gc.freeze()
    migrate.bring_up_to_date()
    gc.collect()
    checks.adopt()
    copies.note_location(folder)
    store.start()
    upkeep.start()
    try:
        installation.set_operator_token(operator_token.read(folder) or operator_token.generate(folder))
    except VaultError:
        # The keyring is locked, as it is before the first login. The token's hash is all that serving needs.
        if not installation.current().operator_token_hash:
            raise


def _listen(folder: Path, port: int, on_ready: Callable[[int, str], None], cleanup: ExitStack) -> None:
    from console.server.listener import LoopbackServer  # isort: skip
    from agents.background import started
    from agents.computer import pool as computers
    from agents.core import own_ports
    from agents.drafts import upkeep as drafts
    from agents.fleet import attention, diff_sizes
    from agents.gate import connector_service as connectors
    from agents.launch import running as launched
    from agents.states import Actor
    from audit.events import EventName
    from audit.writer import record
    from console import asgi
    from console.chat import service as chat
    from console.live import push
    from console.web import signins, waiting
    from console.workers import compatibility
    from console.workers.embedded import EmbeddedWorker

    def on_listening(bound: int) -> None:
        own_ports.add(bound)
        payload = {"summary": "start the console", "version": version("seatwarden")}
        record(EventName.CONSOLE_STARTED, actor=Actor.CONSOLE, payload=payload)
        asgi.follow_notices()
        cleanup.callback(drafts.stop)
        for service in (push, chat, connectors, computers, launched, started, attention, diff_sizes, EmbeddedWorker()):
            service.start()
            cleanup.callback(service.stop)
        compatibility.post(bound)
        write_durably(folder / PORT, str(bound).encode())
        cleanup.callback((folder / PORT).unlink)
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        on_ready(bound, signins.new_link())

    async def on_closing() -> None:
        # The server still answers meanwhile, so an agent whose action ends in time gets its result.
        await asyncio.to_thread(cleanup.close)
        await waiting.end_all()

    server = LoopbackServer(asgi.application, port, on_listening, on_closing)
    server.run()
    if refusal := getattr(server.failure, "socketError", None):
        raise Conflict("cannot_listen", f"Cannot listen on port {port}: {refusal.strerror}. Pick another with --port.")
    if server.failure:
        raise server.failure
