"""Keyset pagination for the pages' lists, so that every page of a list costs the same to load."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

from console.web.schemas import page


@dataclass(frozen=True)
class Window:
    rows: list[Any]
    cursor: str
    next: str | None

    @classmethod
    def of(cls, request: HttpRequest, rows: QuerySet[Any], order: str, size: int) -> "Window":
        cursor = request.GET.get("cursor", "")
        found = page(rows, order, cursor, lambda row: row, size)
        return cls(found["items"], cursor, found["next"])
