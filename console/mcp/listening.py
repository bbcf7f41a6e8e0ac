"""Serves `subscriptions/listen`, with which a client of revision 2026-07-28 opens its stream of notices.

Each resource that it names passes the gate as a subscription. Only those that succeed at once are acknowledged.
"""

import asyncio
from contextlib import suppress

import orjson
from pydantic import BaseModel, Field

from agents.errors import Invalid, Problem
from agents.gate import admission
from agents.mcp_protocol import SUBSCRIPTION_KEY, Code, Method
from agents.models import Action, Seat
from agents.states import Status
from console.mcp import content, streams, subscriptions
from console.mcp.replies import event
from console.mcp.requests import Request
from console.mcp.rpc import Fault
from console.web import bearer_auth, bodies, waiting
from console.web.exchange import Exchange
from console.web.threads import in_thread

METHOD = "subscriptions/listen"
MAX_RESOURCES = 100
SUBSCRIBE_SECONDS = 10


class _Filter(BaseModel):
    toolsListChanged: bool | None = None
    promptsListChanged: bool | None = None
    resourcesListChanged: bool | None = None
    resourceSubscriptions: list[str] | None = Field(None, max_length=MAX_RESOURCES)


class _Params(BaseModel):
    notifications: _Filter


async def serve(exchange: Exchange, request: Request, seat: Seat) -> None:
    try:
        wanted = bodies.validate(_Params, request.params).notifications
    except Invalid as problem:
        raise Fault(Code.INVALID_PARAMS, problem.message) from None
    lists = [name for name in streams.LISTS if getattr(wanted, f"{name}ListChanged")]
    owner, meta = object(), {SUBSCRIPTION_KEY: request.id}
    try:
        uris = list(dict.fromkeys(wanted.resourceSubscriptions or ()))
        granted = await asyncio.gather(*(_subscribe(exchange, seat, owner, uri) for uri in uris))
        watched = [uri for uri, is_granted in zip(uris, granted, strict=True) if is_granted]
        agreed = {f"{name}ListChanged": True for name in lists} | (
            {"resourceSubscriptions": watched} if watched else {}
        )
        said = streams.notification(
            "notifications/subscriptions/acknowledged", {"notifications": agreed, "_meta": meta}
        )
        await streams.Stream(exchange, seat, owner, lists, meta).serve(event(orjson.dumps(said)))
    finally:
        await in_thread(subscriptions.remove, owner)


async def _subscribe(exchange: Exchange, seat: Seat, owner: object, uri: str) -> bool:
    with suppress(Problem):
        action = await in_thread(_submit, exchange, uri)
        action = await waiting.wait_for(action.id, seat, 0 if action.pending else SUBSCRIBE_SECONDS)
        await waiting.deliver(action, exchange)
        if action.status == Status.SUCCEEDED:
            subscriptions.add(owner, uri, action)
            return True
    return False


def _submit(exchange: Exchange, uri: str) -> Action:
    principal = bearer_auth.require_seat(exchange.token, exchange.headers.get(bearer_auth.RUN_HEADER, ""))
    return admission.submit(principal, content.call_of(Method.SUBSCRIBE, {"uri": uri}, principal.seat.name))
