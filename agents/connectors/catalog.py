"""An in-memory cache of every connector and what it offers, so that a tool call needs no query for them.

Each committed change to a connector invalidates the cache.
"""

import hashlib
import threading
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import orjson
from django.conf import settings

from agents.connectors import names
from agents.connectors.definitions import Kind
from agents.connectors.models import Connector
from agents.connectors.schemas import Schema
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.errors import NotFound
from agents.tools.base import Json
from audit.transaction import after_commit

NEEDS_TASKS = "It can only be run as an MCP task, which Seatwarden does not support."


class Access(StrEnum):
    READ = "read"
    WEB = "web"  # reads too, but from the open web, where its arguments could carry data out
    WRITE = "write"


class State(StrEnum):
    TRUSTED = "trusted"
    NEW = "new"
    CHANGED = "changed"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Entry:
    """One tool, prompt, resource or resource template. It has an offer, a pin or both."""

    connector: Connector
    name: str
    offer: Json
    pin: Json

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.offer or self.pin)

    @cached_property
    def subject(self) -> str:
        """What a request names: the name, URI or template."""
        return self.name.removeprefix(self.kind.entry_name(""))

    @cached_property
    def state(self) -> State:
        if not self.pin:
            return State.NEW
        if not self.offer:
            return State.WITHDRAWN
        return State.TRUSTED if self.offer["digest"] == self.pin["digest"] else State.CHANGED

    @property
    def held(self) -> bool:
        return self.state in (State.NEW, State.CHANGED)

    @property
    def declined(self) -> bool:
        return self.name in self.connector.declined

    @cached_property
    def access(self) -> Access:
        return Access(self.pin["access"]) if self.state is State.TRUSTED else self.unclassed

    @property
    def unclassed(self) -> Access:
        """Its access unless the operator says otherwise. A prompt or template that takes arguments may fetch them."""
        if self.kind is Kind.TOOL:
            return Access.WRITE
        takes_arguments = self.kind is Kind.TEMPLATE or (self.offer or self.pin)["definition"].get("arguments")
        return Access.WEB if takes_arguments else Access.READ

    @cached_property
    def alias(self) -> str:
        return str(self.pin.get("alias", ""))

    @cached_property
    def definition(self) -> Json:
        """As pinned, where it is."""
        return dict((self.pin or self.offer)["definition"])

    @cached_property
    def listed(self) -> Json:
        """The definition that agents see. Whether the tool only reads is the operator's word, not the upstream's."""
        hints = hints_of(self.definition) | {"readOnlyHint": self.access is not Access.WRITE}
        # The console runs no tasks, so a client must not ask for one.
        plain = {key: value for key, value in self.definition.items() if key != "execution"}
        return plain | {"name": self.alias, "annotations": hints}

    @cached_property
    def fault(self) -> str:
        """Why the tool cannot be called, if that is so."""
        if self.kind is not Kind.TOOL:
            return ""
        match self.definition:
            case {"execution": {"taskSupport": "required"}}:
                return NEEDS_TASKS
        return self.schema.fault and f"Its argument schema cannot be checked: {self.schema.fault}"

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.definition["inputSchema"])


@dataclass(frozen=True, eq=False)
class Catalog:
    connectors: dict[str, Connector]
    # The tools.
    by_name: dict[str, Entry]
    by_alias: dict[str, Entry]
    # The prompts, resources and resource templates.
    content: list[Entry]


_catalogs: dict[Path, Catalog] = {}
# Dropping waits for a load in progress, which may have read the rows from before the change.
_loading = threading.Lock()


def current() -> Catalog:
    if held := _catalogs.get(settings.HOME):
        return held
    with _loading:
        if settings.HOME not in _catalogs:
            _catalogs[settings.HOME] = _load()
        return _catalogs[settings.HOME]


def get(name: str) -> Connector:
    if connector := current().connectors.get(name):
        return connector
    raise missing(name)


def missing(name: str) -> NotFound:
    return NotFound(
        "no_such_connector", f"There is no connector called {name[:64]!r}. See `seatwarden connector list`."
    )


def entries(connector: Connector) -> list[Entry]:
    offered, pins = connector.offered, connector.pins
    return [Entry(connector, name, offered.get(name, {}), pins.get(name, {})) for name in offered | pins]


def kind_of(stored: Json) -> Kind:
    """Of an offer or a pin."""
    return Kind(stored.get("kind", Kind.TOOL))


def hints_of(definition: Json) -> Json:
    hints = definition.get("annotations")
    return hints if isinstance(hints, dict) else {}


def digest_of(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()


def changed() -> None:
    """Call it in the transaction that changes a connector's row, or the tools that the operator has added."""
    after_commit(_drop)
    pubsub.publish(Topic.CONNECTORS)


def _drop() -> None:
    with _loading:
        _catalogs.pop(settings.HOME, None)


def _load() -> Catalog:
    connectors = {connector.name: connector for connector in Connector.objects.order_by("name")}
    every = [entry for connector in connectors.values() for entry in entries(connector)]
    tools = {names.full(entry.connector.name, entry.name): entry for entry in every if entry.kind is Kind.TOOL}
    by_alias = {entry.alias: entry for entry in tools.values() if entry.pin}
    return Catalog(connectors, tools, by_alias, [entry for entry in every if entry.kind is not Kind.TOOL])
