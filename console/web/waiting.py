"""Lets a request wait for an action to end.

A waiter is a future on the event loop, and holds no thread or database connection.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TypeVar

from agents.core import actions
from agents.core.pubsub import Notice, Topic
from agents.errors import NotFound
from agents.models import Action, Seat
from console.web import bearer_auth
from console.web.exchange import Exchange
from console.web.threads import in_thread

K = TypeVar("K")
V = TypeVar("V")

_waiters: dict[str, set[asyncio.Future[Action]]] = {}
_followers: dict[str, set[tuple[asyncio.AbstractEventLoop, Callable[[str], None]]]] = {}


def on_notice(notice: Notice) -> None:
    action = notice.action
    if action and notice.topic is Topic.OUTPUT:
        for loop, take in list(_followers.get(action.id, ())):
            loop.call_soon_threadsafe(take, notice.text)
    elif action and action.answered:
        for waiter in list(_waiters.get(action.id, ())):
            waiter.get_loop().call_soon_threadsafe(_resolve, waiter, action)


def awaited() -> list[str]:
    """The ids of the actions for which someone waits."""
    return list(_waiters)


@contextmanager
def listening(action_id: str) -> Iterator[asyncio.Future[Action]]:
    """Entered before the action is read or made, so that its end cannot fall between the read and the wait."""
    waiter: asyncio.Future[Action] = asyncio.get_running_loop().create_future()
    with registered_in(_waiters, action_id, waiter):
        yield waiter


def following(action_id: str, take: Callable[[str], None]) -> AbstractContextManager[None]:
    """Hand over the action's output as it appears, on the event loop."""
    return registered_in(_followers, action_id, (asyncio.get_running_loop(), take))


@contextmanager
def registered_in(groups: dict[K, set[V]], key: K, member: V) -> Iterator[None]:
    groups.setdefault(key, set()).add(member)
    try:
        yield
    finally:
        groups[key].discard(member)
        if not groups[key]:
            del groups[key]


async def outcome(action: Action, waiter: asyncio.Future[Action], seconds: float) -> Action:
    """The action once it has ended, or as it stands when the time runs out."""
    if action.answered:
        return action
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            ended = await waiter
        # The worker's copy may be older than the mark that says that a retry is expected.
        if ended.awaited or not action.awaited:
            return ended
    return await in_thread(actions.get, action.id)


async def wait_for(action_id: str, seat: Seat | None, seconds: float) -> Action:
    """Wait for an action that exists already; given a seat, only if it is that seat's."""
    with listening(action_id) as waiter:
        action = await in_thread(actions.get, action_id, seat)
        return await outcome(action, waiter, seconds) if seconds else action


async def end_all() -> None:
    """End every wait with the action as it stands."""
    for action_id in awaited():
        with suppress(NotFound):
            action = await in_thread(actions.get, action_id)
            for waiter in _waiters.get(action_id, ()):
                _resolve(waiter, action)


async def deliver(action: Action, exchange: Exchange) -> None:
    """To be called just before a seat is sent an action that it may have waited for."""
    if action.expires:
        # It was put to the operator, so the wait may have been long enough for the seat's token to be rotated.
        await in_thread(bearer_auth.identify, exchange.token)
    # An agent that has hung up will retry, and must find the same action again.
    if action.awaited and action.finished and not await exchange.client_left():
        await in_thread(actions.mark_delivered, action)


def _resolve(waiter: asyncio.Future[Action], action: Action) -> None:
    if not waiter.done():
        waiter.set_result(action)
