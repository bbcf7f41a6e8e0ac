"""Django model fields that store JSON.

The columns are plain text, because PostgreSQL's own JSON type cannot hold a NUL character.
"""

import base64
import json
import re
import threading
from typing import Any
from weakref import WeakValueDictionary

import orjson
import zstandard
from django.db import models
from django.db.models.query_utils import DeferredAttribute

from vault import store
from vault.redactor import Redactor

MAX_UNPACKED_BYTES = 1 << 19
# No JSON begins with this.
PACKED = "~"
# The key, in a model's attributes, of its redacted documents that are unpacked only when they are first used.
KEPT_PACKED = "_kept_packed"
# How much of a packed document is searched for its first member.
BEGINNING_BYTES = 1 << 16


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


class _UnpackedOnUse(DeferredAttribute):
    def __get__(self, instance: Any, cls: Any = None) -> Any:
        name = self.field.attname
        if instance is not None and (stored := _still_packed(instance, name)):
            setattr(instance, name, _shared(stored, store.redactor()))
        return super().__get__(instance, cls)


class RedactedDocument(Document):
    """Redacted again whenever it is read, so that a value stored in the vault today is masked in yesterday's rows."""

    descriptor_class = _UnpackedOnUse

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


def _still_packed(instance: models.Model, name: str) -> str | None:
    return None if name in vars(instance) else vars(instance).get(KEPT_PACKED, {}).get(name)


def first_text(instance: models.Model, name: str, key: str) -> str:
    """The text under a key of a redacted document. If that key comes first, a packed document stays packed."""
    if stored := _still_packed(instance, name):
        with zstandard.ZstdDecompressor().stream_reader(_compressed(stored)) as reader:
            found = re.match(rb'\{"%b":"(?:[^"\\]|\\.)*+"' % key.encode(), reader.read(BEGINNING_BYTES))
        if found:
            return str(store.redactor().data(orjson.loads(found[0] + b"}"))[key])
    return str(getattr(instance, name)[key])


def _compressed(stored: str) -> bytes:
    return base64.b64decode(stored.removeprefix(PACKED))


def json_of(stored: str) -> str:
    """A column's JSON, for those who read it as text."""
    if not stored.startswith(PACKED):
        return stored
    return zstandard.decompress(_compressed(stored)).decode()


def parsed(stored: str) -> Any:
    # Besides the result, orjson needs about twice the text's size in memory.
    return json.loads(json_of(stored)) if stored.startswith(PACKED) else orjson.loads(stored)


def plain(value: object) -> Any:
    """Dataclasses, enums and tuples as the dicts, strings and lists that a document gives back."""
    return orjson.loads(orjson.dumps(value))
