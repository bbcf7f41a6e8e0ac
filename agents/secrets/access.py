"""Gives one action access to the stored secrets that its seat may use, and audits each use."""

from dataclasses import dataclass

from agents.core import lifecycle
from agents.errors import Refused
from agents.models import Action, Seat
from agents.secrets import manage
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from vault import changes, store
from vault.errors import VaultError


@dataclass(frozen=True)
class SeatSecrets:
    action: Action
    # The action's own seat, and those that delegated its run. A secret must serve them all.
    seats: tuple[Seat, ...]

    def check(self, name: str, host: str, port: int) -> None:
        self._value(name, host, port)

    def reveal(self, name: str, host: str, port: int) -> str:
        value = self._value(name, host, port)
        self._record_use(name, f"{host}:{port}")
        return value

    def usable(self) -> dict[str, tuple[str, ...]]:
        own, *above = ({secret.name: secret.hosts for secret in store.listing(seat.name)} for seat in self.seats)
        return {name: hosts for name, hosts in own.items() if hosts and all(name in theirs for theirs in above)}

    def exists(self, name: str) -> bool:
        return manage.find(name) is not None

    def _value(self, name: str, host: str, port: int) -> str:
        try:
            values = [store.reveal(name, seat=seat.name, host=host, port=port) for seat in self.seats]
        except VaultError as error:
            raise Refused(error.code, error.message) from error
        return values[0]

    @transactional
    def _record_use(self, name: str, destination: str) -> None:
        changes.mark_used(name)
        payload = {"summary": f"send the secret {name} to {destination}", "name": name}
        lifecycle.note(self.action, EventName.SECRET_USED, Actor.CONSOLE, payload)
