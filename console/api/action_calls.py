"""The two long-polling REST routes on which an agent submits an action and waits for one.

They are served outside Django, whose handler would hold a thread for each waiting request.
"""

from concurrent.futures import Future
from urllib.parse import parse_qsl

import orjson

from agents import ids
from agents.core import runs
from agents.errors import Invalid
from agents.gate import admission
from agents.models import Action
from console.web import bearer_auth, bodies, waiting
from console.web.exchange import Exchange
from console.web.masking import masked_for
from console.web.schemas import ActionIn, Wait, action_reply
from console.web.threads import for_seat, in_thread, result_of

MAX_KEY_LENGTH = 255


async def submit(exchange: Exchange) -> None:
    action_id, body = ids.new(), await exchange.body()
    with waiting.listening(action_id) as waiter:
        submitted, seconds = await in_thread(_submit, exchange, body, action_id)
        action: Action = await result_of(submitted)
        if action.id == action_id:
            action = await waiting.outcome(action, waiter, seconds)
        else:
            action = await waiting.wait_for(action.id, action.seat, seconds)
            await _pass_taint(action, exchange)
    await waiting.deliver(action, exchange)
    await exchange.reply(200, orjson.dumps(await masked_for(action.seat, action_reply(action))))


async def read(exchange: Exchange, action_id: str) -> None:
    await exchange.body()
    seat = await in_thread(bearer_auth.identify, exchange.token)
    seconds = bodies.validate(Wait, dict(parse_qsl(exchange.scope["query_string"].decode()))).wait
    action = await waiting.wait_for(action_id, seat, seconds)
    if seat:
        await _pass_taint(action, exchange)
        await waiting.deliver(action, exchange)
    await exchange.reply(200, orjson.dumps(await masked_for(seat, action_reply(action))))


async def _pass_taint(action: Action, exchange: Exchange) -> None:
    """An id or an idempotency key is the seat's, so any of its runs can ask for the result."""
    if action.result is not None:
        await in_thread(runs.pass_taint, action, exchange.headers.get(bearer_auth.RUN_HEADER, ""))


def _submit(exchange: Exchange, body: bytes, action_id: str) -> tuple[Action | Future[Action], float]:
    principal = bearer_auth.require_seat(exchange.token, exchange.headers.get(bearer_auth.RUN_HEADER, ""))
    sent = bodies.validate(ActionIn, bodies.parse(body))
    key = exchange.headers.get("idempotency-key") or None
    if key and len(key) > MAX_KEY_LENGTH:
        raise Invalid("bad_key", f"Idempotency-Key: use at most {MAX_KEY_LENGTH} characters.")
    return for_seat(
        principal.seat, admission.submit, principal, admission.Call(sent.tool, sent.args, key, action_id)
    ), sent.wait
