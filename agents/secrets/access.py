"""Gives one action access to the stored secrets that its seat may use, and audits each use."""

from dataclasses import dataclass

from agents.core import lifecycle
from agents.errors import Refused
from agents.models import Action, Run, Seat
from agents.secrets import manage
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import changes, store
from vault.errors import VaultError


@dataclass(frozen=True)
class SeatSecrets:
    action: Action
    # The action's own seat, and those that delegated its run. A secret must serve them all.
    seats: tuple[Seat, ...]

    def check(self, name: str, host: str, port: int) -> None:
        value_for(self.seats, name, host, port)

    def reveal(self, name: str, host: str, port: int) -> str:
        value = value_for(self.seats, name, host, port)
        record_use(self.action, name, f"{host}:{port}")
        return value

    def usable(self) -> dict[str, tuple[str, ...]]:
        return usable_by(self.seats)

    def exists(self, name: str) -> bool:
        return manage.find(name) is not None


def usable_by(seats: tuple[Seat, ...]) -> dict[str, tuple[str, ...]]:
    own, *above = ({secret.name: secret.hosts for secret in store.listing(seat.name)} for seat in seats)
    return {name: hosts for name, hosts in own.items() if hosts and all(name in theirs for theirs in above)}


def value_for(seats: tuple[Seat, ...], name: str, host: str, port: int) -> str:
    """Whoever sends it must `record_use` first."""
    try:
        values = [store.reveal(name, seat=seat.name, host=host, port=port) for seat in seats]
    except VaultError as error:
        raise Refused(error.code, error.message) from error
    return values[0]


@transactional
def record_use(user: Action | Run, name: str, destination: str) -> None:
    changes.mark_used(name)
    payload = {"summary": f"send the secret {name} to {destination}", "name": name}
    if isinstance(user, Action):
        lifecycle.note(user, EventName.SECRET_USED, Actor.CONSOLE, payload)
    else:
        record(EventName.SECRET_USED, actor=Actor.CONSOLE, seat=user.seat.name, run=user.id, payload=payload)
