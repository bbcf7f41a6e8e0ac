"""The interface for the audit's database-specific SQL. Only the implementation in use is imported."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol, cast

from django.db import connection

from audit.query import Query

# An event's seq, and its words.
Entries = list[tuple[int, str]]


class Engine(Protocol):
    INSTALL_TRIGGERS: Sequence[str]
    REMOVE_TRIGGERS: Sequence[str]
    CREATE_INDEX: Sequence[str]
    EMPTY_INDEX: str

    def triggers_intact(self) -> bool:
        """A trigger too many counts like one too few: it could swallow inserts."""

    def expression(self, query: Query) -> str:
        """The query as the index takes it, or nothing if every event matches. Typed text is only ever inside quotes.

        A phrase's last word, if no event holds it, is taken as the start of one, so half an id finds its action.
        """

    def matches(self, expression: str, first: int, last: int, limit: int, order: str) -> list[int]:
        """The seqs from `first` to `last` that match, in the order ASC or DESC."""

    def replace(self, old: Entries, new: Entries) -> None:
        """Take entries out of the index, and put others in."""

    def purge(self) -> bool:
        """Clear what was erased out of the database's files. False if another program's reading holds that up."""


def engine() -> Engine:
    return cast(Engine, import_module(f"audit.engines.{connection.vendor}"))
