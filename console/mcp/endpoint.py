"""The `/mcp` endpoint, which serves MCP over streamable HTTP to seats.

It is served outside Django, and a request is admitted in a single call on a thread.
"""

from concurrent.futures import Future

import orjson

from agents import ids
from agents.core.principal import Principal
from agents.errors import Problem
from agents.launch import mcp_relay
from agents.mcp_protocol import Code
from agents.models import Seat
from console.mcp import calls, catalogue, pending_call, requests, rpc
from console.mcp.calls import Admitted
from console.mcp.pending_call import PendingCall
from console.mcp.replies import Reply
from console.mcp.requests import Request
from console.mcp.rpc import Fault, Json
from console.web import bearer_auth, problems, run_hints
from console.web.exchange import Exchange
from console.web.threads import for_seat, in_thread, result_of

Answer = Json | Admitted


async def serve(exchange: Exchange) -> None:
    action_id, body = ids.new(), await exchange.body()
    if exchange.scope["method"] != "POST":
        # There are no sessions to end, and nothing is sent but in reply to a request.
        return await exchange.reply(405, headers={"Allow": "POST"})
    await pending_call.marks_written()
    client = PendingCall(exchange)
    with client.listening(action_id):
        try:
            request, started = await in_thread(_answer, exchange, body, action_id)
            answer: Answer = await result_of(started)
        except Fault as fault:
            request_id = await in_thread(requests.id_in, body)
            return await exchange.reply(fault.status, orjson.dumps(rpc.failure(request_id, fault)))
        if request.id is None:
            return await _acknowledge(request, exchange)
        reply = Reply(exchange, request)
        if not isinstance(answer, Admitted):
            return await reply.succeed(answer)
        try:
            await client.attend(answer, reply)
        except Exception as error:
            # The reply may have begun as a stream, so its status can no longer tell.
            await reply.fail(Fault(Code.INTERNAL_ERROR, problems.describe(error)["detail"]))


def _answer(exchange: Exchange, body: bytes, action_id: str) -> tuple[Request, Answer | Future[Answer]]:
    try:
        request = requests.read(body, exchange.headers)
    except Fault:
        _seat(exchange)
        raise
    if request.id is None:
        _seat(exchange)
        return request, {}
    if request.method != "tools/call":
        return request, catalogue.answer(request, _seat(exchange), launched=bool(mcp_relay.run_of(exchange.token)))
    tool, arguments = request.params.get("name"), request.params.get("arguments")
    announced = run_hints.claim(exchange.token, request.call_id, tool, arguments)
    run = exchange.headers.get(bearer_auth.RUN_HEADER, request.conversation or announced.run)
    principal = bearer_auth.require_seat(announced.token, run)
    return request, for_seat(principal.seat, _call, request, principal, exchange, action_id)


def _call(request: Request, principal: Principal, exchange: Exchange, action_id: str) -> Answer:
    try:
        return calls.admit(request, principal, exchange, action_id)
    except Problem as problem:
        return rpc.tool_error(problems.describe(problem)["detail"])


def _seat(exchange: Exchange) -> Seat:
    """The caller, for a message that must not start a run. The operator is refused as on any seat's route."""
    return bearer_auth.identify(exchange.token) or bearer_auth.require_seat(exchange.token, "").seat


async def _acknowledge(notification: Request, exchange: Exchange) -> None:
    request_id = notification.params.get("requestId")
    if notification.method == "notifications/cancelled" and rpc.is_id(request_id):
        await pending_call.cancel(exchange, request_id)
    await exchange.reply(202, headers={})
