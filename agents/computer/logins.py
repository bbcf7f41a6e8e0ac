"""Saves and loads a seat's browser cookies, as one secret in the vault.

The secret is bound to no host, so no tool can send it.
"""

import hashlib
from typing import Any

import orjson

from agents.computer.models import Options
from agents.models import Seat
from agents.secrets import manage
from agents.states import Actor
from audit.transaction import transactional
from vault import changes, store
from vault.bindings import Bindings
from vault.masterkey import MasterKey


def secret_name(seat: Seat) -> str:
    # A seat's name may be too long to fit whole.
    return f"logins.{seat.name[:40]}.{hashlib.sha256(seat.name.encode()).hexdigest()[:16]}"


def are_kept(seat: Seat) -> bool:
    return Options.objects.filter(seat_id=seat.id, keep_logins=True).exists()


def load(seat: Seat) -> list[Any]:
    name = secret_name(seat)
    return list(orjson.loads(store.reveal_locally(name))) if are_kept(seat) and manage.find(name) else []


def save(seat: Seat, cookies: list[Any]) -> None:
    replace(changes.writing_key(), seat, cookies)


@transactional
def forget(seat: Seat, actor: Actor) -> None:
    if manage.find(secret_name(seat)):
        manage.delete(secret_name(seat), actor, unmask=True)


@transactional
def replace(key: MasterKey, seat: Seat, cookies: list[Any]) -> None:
    # Earlier versions are of no use, and each would weigh on the redactor.
    forget(seat, Actor.CONSOLE)
    if cookies and are_kept(seat):
        value = orjson.dumps(cookies).decode()
        manage.put(key, secret_name(seat), value, Bindings(seats=(seat.name,)), Actor.CONSOLE)
