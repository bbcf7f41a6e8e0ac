"""Django model fields that store JSON.

The columns are plain text, because PostgreSQL's own JSON type cannot hold a NUL character.
"""

import base64
import json
import threading
from typing import Any
from weakref import WeakValueDictionary

import orjson
import zstandard
from django.db import models

from vault import store
from vault.redactor import Redactor

MAX_UNPACKED_BYTES = 1 << 19
# No JSON begins with this.
PACKED = "~"


class Document(models.Field):
    """With `packed`, a large value is stored compressed, since every change to a row copies all of it several times."""

    def __init__(self, *, packed: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._packed = packed

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        if value is None:
            return None
        document = orjson.dumps(value)
        if self._packed and len(document) > MAX_UNPACKED_BYTES:
            return PACKED + base64.b64encode(zstandard.compress(document, level=1)).decode()
        return document.decode()

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else parsed(value)


class RedactedDocument(Document):
    """Redacted again whenever it is read, so that a value stored in the vault today is masked in yesterday's rows."""

    def from_db_value(self, value: str | None, *_: object) -> Any:
        if value is None:
            return None
        redactor = store.redactor()
        return _shared(value, redactor) if value.startswith(PACKED) else redactor.data(orjson.loads(value))


class _Shared(dict[str, Any]):
    """A plain dict cannot be referred to weakly."""


_reading = threading.Lock()
_in_use: WeakValueDictionary[tuple[str, Redactor], _Shared] = WeakValueDictionary()


def _shared(stored: str, redactor: Redactor) -> _Shared:
    """One copy of a large card for its worker, its agent and the operator together. None of them may alter it."""
    with _reading:
        if (found := _in_use.get((stored, redactor))) is None:
            found = _in_use[stored, redactor] = _Shared(redactor.data(parsed(stored)))
        return found


def json_of(stored: str) -> str:
    """A column's JSON, for those who read it as text."""
    if not stored.startswith(PACKED):
        return stored
    return zstandard.decompress(base64.b64decode(stored.removeprefix(PACKED))).decode()


def parsed(stored: str) -> Any:
    # Besides the result, orjson needs about twice the text's size in memory.
    return json.loads(json_of(stored)) if stored.startswith(PACKED) else orjson.loads(stored)


def plain(value: object) -> Any:
    """Dataclasses, enums and tuples as the dicts, strings and lists that a document gives back."""
    return orjson.loads(orjson.dumps(value))
