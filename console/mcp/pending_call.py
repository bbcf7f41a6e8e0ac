"""Waits for the action of an MCP request, sends progress notifications, and handles cancellation.

However the client stops waiting, the same call sent again gets the same action.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from agents.connectors.names import parts
from agents.core import actions
from agents.mcp_protocol import Method
from agents.models import Action
from console.mcp import content, results, streams, subscriptions
from console.mcp.calls import Admitted
from console.mcp.replies import Reply
from console.mcp.rpc import Fault, Id
from console.web import bearer_auth, waiting
from console.web.exchange import Exchange
from console.web.masking import masked_for
from console.web.threads import in_thread

FIRST_REPORT_SECONDS = 1
REPORT_SECONDS = 3
# Output that comes faster than it can be sent is dropped, the oldest first.
OUTPUT_KEPT = 100

_attending: dict[tuple[str, str, Id | None], set["PendingCall"]] = {}
_marks: set[asyncio.Future[None]] = set()


async def marks_written() -> None:
    """Awaited before a call is admitted, so that a retry cannot overtake the mark that it must find."""
    if _marks:
        await asyncio.wait(_marks)


async def cancel(exchange: Exchange, request_id: Id) -> None:
    """Clients cancel when their own time runs out, and then retry. So the action goes on, to be joined."""
    for attendance in _attending.get(_key(exchange, request_id), ()):
        attendance.give_up()
    await marks_written()


class PendingCall:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._output: deque[str] = deque(maxlen=OUTPUT_KEPT)
        self._stirred = asyncio.Event()
        self._given_up = self._left = self._marked = False

    @contextmanager
    def listening(self, action_id: str) -> Iterator[None]:
        """Entered before the action is made, so that neither its end nor its first output is missed."""
        with ExitStack() as self._exits:
            self._listen(action_id)
            yield

    async def attend(self, admitted: Admitted, reply: Reply) -> None:
        self._admitted, action = admitted, admitted.action
        if not action.finished:
            if action.id != self._action_id:
                self._listen(action.id)
                action = await in_thread(actions.get, action.id)
            with waiting.registered_in(_attending, _key(self._exchange, reply.request.id), self):
                action = await self._wait(action, reply)
        if not action.finished:
            self._expect_retry()
            await marks_written()
        if not self._given_up:
            await waiting.deliver(action, self._exchange)
        request = reply.request
        if request.method == "tools/call":
            result = results.of_action(
                action, stateless=request.stateless, typed=admitted.typed, repeated=admitted.repeated
            )
        else:
            try:
                result = content.outcome(action, request)
            except Fault as fault:
                fault.error = await masked_for(action.seat, fault.error)
                raise
            if request.method == Method.SUBSCRIBE:
                subscriptions.add(streams.owner_of(self._exchange, action.seat), request.params["uri"], action)
        await reply.succeed(await masked_for(action.seat, result))

    def give_up(self) -> None:
        self._given_up = True
        self._expect_retry()

    def _listen(self, action_id: str) -> None:
        self._action_id = action_id
        self._ended = self._exits.enter_context(waiting.listening(action_id))
        self._ended.add_done_callback(lambda _: self._stirred.set())
        self._exits.enter_context(waiting.following(action_id, self._take))

    def _take(self, text: str) -> None:
        self._output.append(text)
        self._stirred.set()

    async def _wait(self, action: Action, reply: Reply) -> Action:
        watch = asyncio.create_task(self._watch_connection())
        deadline = time.monotonic() + self._admitted.seconds
        report_at = time.monotonic() + FIRST_REPORT_SECONDS
        try:
            # The client may have left while the call was being admitted.
            await asyncio.sleep(0)
            while not (action.finished or self._ended.done() or self._left) and time.monotonic() < deadline:
                await self._pause(min(deadline, report_at) - time.monotonic())
                await self._relay(action, reply)
                if time.monotonic() >= report_at:
                    report_at += REPORT_SECONDS
                    await self._report(action, reply)
        finally:
            watch.cancel()
        await self._relay(action, reply)
        return await waiting.outcome(action, self._ended, 0)

    async def _watch_connection(self) -> None:
        # The body has been read, so the only message that can still come is the disconnect.
        await self._exchange.receive()
        self._left = True
        self.give_up()
        self._stirred.set()

    async def _pause(self, seconds: float) -> None:
        alarm = asyncio.get_running_loop().call_later(seconds, self._stirred.set)
        await self._stirred.wait()
        self._stirred.clear()
        alarm.cancel()

    async def _relay(self, action: Action, reply: Reply) -> None:
        while self._output and reply.wants_progress and parts(action.tool)[0]:
            await reply.relay(await masked_for(action.seat, self._output.popleft().strip()))

    async def _report(self, action: Action, reply: Reply) -> None:
        if not reply.wants_progress:
            return
        if (await in_thread(actions.get, action.id)).pending:
            said = f"Waiting for the operator to approve: {action.summary}"
        else:
            last_line = "".join(self._output).rstrip().rpartition("\n")[2]
            said = last_line or f"Running: {action.summary}"
        await reply.report(await masked_for(action.seat, said))

    def _expect_retry(self) -> None:
        if self._admitted.once and not self._admitted.action.awaited and not self._marked:
            self._marked = True
            mark = asyncio.ensure_future(in_thread(actions.expect_retry, self._admitted.action.id))
            _marks.add(mark)
            mark.add_done_callback(_marks.discard)


def _key(exchange: Exchange, request_id: Id | None) -> tuple[str, str, Id | None]:
    return exchange.token, exchange.headers.get(bearer_auth.RUN_HEADER, ""), request_id
