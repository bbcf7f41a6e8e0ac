"""The WebSocket that carries a terminal in a draft to `seatwarden launch`, `attach` and `draft shell`.

It takes the operator's token. Binary messages are keys one way, and the other way output, after one byte that is 1, or
2 for errors. Text messages are JSON. The client sends `{"rows", "columns"}`, `{"shown": bytes}`, `{"signal": name}` and
`{"end_input": true}`. The console sends `{"typed": bytes}`, `{"cards": count}` when the number of a launched program's
waiting cards changes, and last `{"exit_code"}` or `{"error"}`. Each side waits for the other's count of bytes before it
sends much more.
"""

import asyncio
import json
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial

from agents.confine.sandbox.joined import SECONDS_BETWEEN_READS
from agents.core import installation
from agents.drafts import lifecycle, operator_shell
from agents.drafts.terminal import Size, Terminal, Viewer
from agents.errors import Problem
from agents.gate import approvals
from agents.launch import running
from console.live.consumer import relay
from console.web import bearer_auth
from console.web.exchange import Exchange
from console.web.threads import in_thread

TICK_SECONDS = 0.25
SECONDS_BETWEEN_COUNTS = 1
SIGNALS = {each.name: each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)}


async def serve_shell(exchange: Exchange, draft_id: str) -> None:
    await _serve(exchange, lambda: operator_shell.shell_in(lifecycle.get(draft_id)))


async def serve_launch(exchange: Exchange, launch_id: str) -> None:
    await _serve(exchange, partial(running.terminal_of, launch_id), launch_id)


async def _serve(exchange: Exchange, opened: Callable[[], AbstractContextManager[Terminal]], launch: str = "") -> None:
    await in_thread(bearer_auth.require_operator, exchange.token)
    await exchange.receive()
    await exchange.send({"type": "websocket.accept"})
    held = ExitStack()
    try:
        terminal = await in_thread(lambda: held.enter_context(opened()))
        await _carry(exchange, terminal, launch)
        last: dict[str, object] = {"exit_code": terminal.exit_code}
    except Problem as problem:
        last = {"error": problem.message}
    finally:
        await in_thread(held.close)
    with suppress(Exception):  # the client may have gone
        await _tell(exchange, last)
        await exchange.send({"type": "websocket.close"})


async def _carry(exchange: Exchange, terminal: Terminal, launch: str) -> None:
    """Until the program ends or the client goes."""
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    keys: asyncio.Queue[bytes | None] = asyncio.Queue()

    def wake() -> None:
        with suppress(RuntimeError):  # the console is closing
            loop.call_soon_threadsafe(woken.set)

    with terminal.watched(wake) as viewer:
        if viewer.parts:
            loop.run_in_executor(None, terminal.redraw)
        steps = (
            _send_output(exchange, terminal, viewer, woken),
            _receive(exchange, terminal, viewer, keys),
            _type(exchange, terminal, keys),
            *([_count_cards(exchange, launch)] if launch else []),
        )
        tasks = list(map(asyncio.create_task, steps))
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            terminal.end_input()


async def _send_output(exchange: Exchange, terminal: Terminal, viewer: Viewer, woken: asyncio.Event) -> None:
    checked_at = relay.signin_changes
    while True:
        if checked_at != relay.signin_changes:
            checked_at = relay.signin_changes
            if not await in_thread(installation.is_operator, exchange.token):
                raise Problem("no_valid_token", "The operator token has changed. Run the command again.")
        woken.clear()
        has_ended = terminal.exit_code is not None
        while viewer.parts:
            await exchange.send({"type": "websocket.send", "bytes": viewer.parts.popleft()})
        if has_ended:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(woken.wait(), TICK_SECONDS)


async def _count_cards(exchange: Exchange, launch: str) -> None:
    told = 0
    while True:
        await asyncio.sleep(SECONDS_BETWEEN_COUNTS)
        if (count := await in_thread(approvals.pending().filter(run__launch=launch).count)) != told:
            await _tell(exchange, {"cards": (told := count)})


async def _receive(exchange: Exchange, terminal: Terminal, viewer: Viewer, keys: asyncio.Queue[bytes | None]) -> None:
    while (message := await exchange.receive())["type"] == "websocket.receive":
        if message.get("bytes"):
            keys.put_nowait(message["bytes"])
            continue
        with suppress(ValueError, TypeError):
            match json.loads(message.get("text") or ""):
                case {"shown": int(count)}:
                    terminal.note_shown(viewer, count)
                case {"rows": int(rows), "columns": int(columns)} if rows and columns:
                    terminal.resize(Size(rows, columns))
                case {"signal": str(name)} if name in SIGNALS and terminal.exit_code is None:
                    await in_thread(terminal.command.terminate, SIGNALS[name])
                case {"end_input": True}:
                    keys.put_nowait(None)


async def _type(exchange: Exchange, terminal: Terminal, keys: asyncio.Queue[bytes | None]) -> None:
    """Apart from `_receive`, so that a program that does not read holds up no other message."""
    while True:
        if (rest := await keys.get()) is None:
            terminal.end_input()
            continue
        count = len(rest)
        while rest := terminal.type(rest):
            await asyncio.sleep(SECONDS_BETWEEN_READS)
        await _tell(exchange, {"typed": count})


async def _tell(exchange: Exchange, message: dict[str, object]) -> None:
    await exchange.send({"type": "websocket.send", "text": json.dumps(message)})
