"""Django model fields that store JSON.

The columns are plain text, because PostgreSQL's own JSON type cannot hold a NUL character.
"""

from typing import Any

import orjson
from django.db import models

from vault import store


class Document(models.Field):
    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else orjson.dumps(value).decode()

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else orjson.loads(value)


class RedactedDocument(Document):
    """Redacted again whenever it is read, so that a value stored in the vault today is masked in yesterday's rows."""

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else store.redactor().data(orjson.loads(value))


def plain(value: object) -> Any:
    """Dataclasses, enums and tuples as the dicts, strings and lists that a document gives back."""
    return orjson.loads(orjson.dumps(value))
