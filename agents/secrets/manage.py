"""Stores, rebinds and deletes secrets in the vault.

Each change commits together with its audit event. No event holds a secret's value, only its length.

Finding the master key can be slow, so `store` and `rebind` fetch it before their transaction. A caller with its own
transaction fetches `vault.changes.writing_key()` first, and calls `put` inside the transaction.
"""

from collections.abc import Iterable

from agents.core import lifecycle, pubsub
from agents.core.pubsub import Topic
from agents.core.seats import require_known
from agents.models import Action
from agents.secrets import exposure_check
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import changes
from vault.bindings import Bindings
from vault.masterkey import MasterKey
from vault.store import Secret, listing, unknown
from vault.validation import check_secret


def get(name: str) -> Secret:
    if secret := find(name):
        return secret
    raise unknown(name)


def find(name: str) -> Secret | None:
    return next((secret for secret in listing() if secret.name == name), None)


def store(
    name: str,
    value: str,
    hosts: Iterable[str] | None = None,
    seats: Iterable[str] | None = None,
    actor: Actor = Actor.OPERATOR,
) -> Secret:
    """Store a secret, or a new version of it. Hosts or seats that are left out stay as they were."""
    # Checked first, so that a mistake does not leave a master key behind in the keyring.
    check_secret(name, value)
    bindings = _merged(name, hosts, seats)
    secret = put(changes.writing_key(), name, value, bindings, actor)
    exposure_check.begin()
    return secret


def rebind(name: str, hosts: Iterable[str] | None = None, seats: Iterable[str] | None = None) -> Secret:
    """Change where a secret may go, or who may send it. What is left out stays as it was."""
    before = get(name)
    bindings = _merged(name, hosts, seats)
    return _rebind(changes.writing_key(), name, bindings) if bindings else before


@transactional
def put(
    key: MasterKey,
    name: str,
    value: str,
    bindings: Bindings | None,
    actor: Actor = Actor.OPERATOR,
    action: Action | None = None,
) -> Secret:
    """`action` is the agent's request that the value answers."""
    is_first = not changes.has_key()
    secret = changes.put(key, name, value, bindings)
    if is_first:
        note(EventName.VAULT_CREATED, "set up the vault", actor, source=key.source.value)
    verb = "store" if secret.version == 1 else "rotate"
    note(EventName.SECRET_SET, f"{verb} the secret {name}", actor, action, **_facts(secret), length=len(value))
    return secret


@transactional
def delete(name: str, actor: Actor = Actor.OPERATOR, *, unmask: bool = False) -> None:
    changes.delete(name, unmask=unmask)
    note(EventName.SECRET_DELETED, f"delete the secret {name}", actor, name=name, unmask=unmask)


def note(
    event: EventName, summary: str, actor: Actor = Actor.OPERATOR, action: Action | None = None, /, **details: object
) -> None:
    payload = {"summary": summary, **details}
    if action:
        lifecycle.note(action, event, actor, payload)
    else:
        record(event, actor=actor, payload=payload)
    pubsub.publish(Topic.VAULT)


@transactional
def _rebind(key: MasterKey, name: str, bindings: Bindings) -> Secret:
    secret = changes.rebind(key, name, bindings)
    note(EventName.SECRET_REBOUND, f"rebind the secret {name}", **_facts(secret))
    return secret


def _merged(name: str, hosts: Iterable[str] | None, seats: Iterable[str] | None) -> Bindings | None:
    """Naming only new hosts must not open a secret to every seat."""
    if hosts is None and seats is None:
        return None
    before = find(name) or Bindings()
    bindings = Bindings.parse(before.hosts if hosts is None else hosts, before.seats if seats is None else seats)
    # A seat that has retired since must not stand in the way of other changes.
    require_known(set(bindings.seats) - set(before.seats))
    return bindings


def _facts(secret: Secret) -> dict[str, object]:
    return {"name": secret.name, "version": secret.version, "hosts": secret.hosts, "seats": secret.seats}
