"""The WebSocket that carries a terminal between a draft and `seatwarden draft shell`. It takes the operator's token.

Binary messages are keys one way and output the other. The client sends `{"rows", "columns"}` as text, and the last
message from the console is `{"exit_code"}` or `{"error"}`.
"""

import asyncio
import json
import os
from contextlib import ExitStack, suppress

from agents.confine.sandbox.joined import SECONDS_BETWEEN_READS, Joined
from agents.confine.sandbox.process import READ_BYTES
from agents.core import installation
from agents.drafts import lifecycle, terminal
from agents.errors import Problem
from console.live.consumer import relay
from console.web import bearer_auth
from console.web.exchange import Exchange
from console.web.threads import in_thread

TICK_SECONDS = 0.1


async def serve_shell(exchange: Exchange, draft_id: str) -> None:
    token = exchange.token
    await in_thread(bearer_auth.require_operator, token)
    await exchange.receive()
    await exchange.send({"type": "websocket.accept"})
    held = ExitStack()
    try:
        shell = await in_thread(lambda: held.enter_context(terminal.shell_in(lifecycle.get(draft_id))))
        last: dict[str, object] = {"exit_code": await _carry(exchange, shell, token)}
    except Problem as problem:
        last = {"error": problem.message}
    finally:
        await in_thread(held.close)
    with suppress(Exception):  # the client may have gone
        await exchange.send({"type": "websocket.send", "text": json.dumps(last)})
        await exchange.send({"type": "websocket.close"})


async def _carry(exchange: Exchange, command: Joined, token: str) -> int | None:
    """The exit code, or None if the client went first."""
    os.set_blocking(command.stream, False)
    tasks = [asyncio.create_task(_send_output(exchange, command, token)), asyncio.create_task(_type(exchange, command))]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return command.poll()


async def _send_output(exchange: Exchange, command: Joined, token: str) -> None:
    loop, readable, checked_at = asyncio.get_running_loop(), asyncio.Event(), relay.signin_changes
    while True:
        if checked_at != relay.signin_changes:
            checked_at = relay.signin_changes
            if not await in_thread(installation.is_operator, token):
                raise Problem("no_valid_token", "The operator token has changed. Open the shell again.")
        has_ended = command.poll() is not None
        try:
            await exchange.send({"type": "websocket.send", "bytes": os.read(command.stream, READ_BYTES)})
            await asyncio.sleep(SECONDS_BETWEEN_READS / 5)
        except OSError as error:
            if has_ended:
                return
            readable.clear()
            # Any other error means that the terminal was closed, and the exit code is on its way.
            if isinstance(error, BlockingIOError):
                loop.add_reader(command.stream, readable.set)
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(readable.wait(), TICK_SECONDS)
            finally:
                loop.remove_reader(command.stream)


async def _type(exchange: Exchange, command: Joined) -> None:
    while (message := await exchange.receive())["type"] == "websocket.receive":
        if message.get("text"):
            with suppress(ValueError, KeyError, TypeError):
                size = json.loads(message["text"])
                terminal.resize(command, size["rows"], size["columns"])
        keys = message.get("bytes") or b""
        while keys and (keys := terminal.type_in(command, keys)):
            await asyncio.sleep(SECONDS_BETWEEN_READS)
