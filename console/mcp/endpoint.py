"""The `/mcp` endpoint, which serves MCP over streamable HTTP to seats.

It is served outside Django, and a request is admitted in a single call on a thread.
"""

from concurrent.futures import Future

import orjson

from agents import ids
from agents.core.principal import Principal
from agents.errors import Problem
from agents.launch import mcp_relay
from agents.mcp_protocol import STATELESS_REVISION, Code, Method
from agents.models import Seat
from console.mcp import calls, catalogue, content, listening, older_clients, pending_call, requests, rpc, streams
from console.mcp.calls import Admitted
from console.mcp.pending_call import PendingCall
from console.mcp.replies import EVENT_STREAM, Reply
from console.mcp.requests import Request
from console.mcp.rpc import Fault, Json
from console.web import bearer_auth, problems, run_hints
from console.web.exchange import Exchange
from console.web.threads import for_seat, in_thread, result_of

PATHS = ("/mcp", older_clients.SSE_PATH)

# A result, an action to wait for, or the seat whose stream of notices is to be opened.
Answer = Json | Admitted | Seat


async def serve(exchange: Exchange) -> None:
    if exchange.scope["path"] == older_clients.SSE_PATH:
        return await older_clients.serve_sse(exchange, _serve_post)
    if exchange.scope["method"] == "POST":
        return await _serve_post(exchange)
    await exchange.body()
    headers = exchange.headers
    listens = EVENT_STREAM in headers.get("accept", "") and headers.get(requests.REVISION_HEADER) != STATELESS_REVISION
    if exchange.scope["method"] != "GET" or not listens:
        # There are no sessions to end, and the newest revision opens its stream with a POST.
        return await exchange.reply(405, headers={"Allow": "POST"})
    seat = await in_thread(bearer_auth.caller, exchange.token)
    return await streams.Stream(exchange, seat, streams.owner_of(exchange, seat)).serve()


async def _serve_post(exchange: Exchange) -> None:
    body = await exchange.body()
    try:
        if body.lstrip().startswith(b"["):
            return await older_clients.serve_batch(exchange, body, _serve_post)
        return await _serve_message(exchange, body)
    except Fault as fault:
        request_id = await in_thread(requests.id_in, body)
        return await exchange.reply(fault.status, orjson.dumps(rpc.failure(request_id, fault)))


async def _serve_message(exchange: Exchange, body: bytes) -> None:
    action_id = ids.new()
    await pending_call.marks_written()
    client = PendingCall(exchange)
    with client.listening(action_id):
        request, started = await in_thread(_answer, exchange, body, action_id)
        answer: Answer = await result_of(started)
        if request.id is None:
            return await _acknowledge(request, exchange)
        reply = Reply(exchange, request)
        if isinstance(answer, dict):
            return await reply.succeed(answer)
        if isinstance(answer, Admitted):
            try:
                return await client.attend(answer, reply)
            except Fault as fault:
                return await reply.fail(fault)
            except Exception as error:
                # The reply may have begun as a stream, so its status can no longer tell.
                return await reply.fail(Fault(Code.INTERNAL_ERROR, problems.describe(error)["detail"]))
    return await listening.serve(exchange, request, answer)


def _answer(exchange: Exchange, body: bytes, action_id: str) -> tuple[Request, Answer | Future[Answer]]:
    try:
        request = requests.read(body, exchange.headers)
    except Fault:
        bearer_auth.caller(exchange.token)
        raise
    if request.id is None:
        bearer_auth.caller(exchange.token)
        return request, {}
    if request.method == "tools/call":
        tool, arguments = request.params.get("name"), request.params.get("arguments")
    elif request.method in content.JUDGED and not (request.stateless and request.method == Method.SUBSCRIBE):
        tool, arguments = request.method, {"uri": request.params.get("uri")}
    else:
        seat = bearer_auth.caller(exchange.token)
        if request.stateless and request.method == listening.METHOD:
            return request, seat
        launched = bool(mcp_relay.run_of(exchange.token))
        return request, catalogue.answer(request, seat, streams.owner_of(exchange, seat), launched=launched)
    announced = run_hints.claim(exchange.token, request.call_id, tool, arguments)
    run = exchange.headers.get(bearer_auth.RUN_HEADER, request.conversation or announced.run)
    principal = bearer_auth.require_seat(announced.token, run)
    return request, for_seat(principal.seat, _call, request, principal, exchange, action_id)


def _call(request: Request, principal: Principal, exchange: Exchange, action_id: str) -> Answer:
    if request.method != "tools/call":
        return calls.admit_content(request, principal, exchange, action_id)
    try:
        return calls.admit(request, principal, exchange, action_id)
    except Problem as problem:
        return rpc.tool_error(problems.describe(problem)["detail"])


async def _acknowledge(notification: Request, exchange: Exchange) -> None:
    request_id = notification.params.get("requestId")
    if notification.method == "notifications/cancelled" and rpc.is_id(request_id):
        await pending_call.cancel(exchange, request_id)
    await exchange.reply(202, headers={})
