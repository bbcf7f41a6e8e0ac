"""Translates exceptions to HTTP error responses, as RFC 9457 problem details."""

import logging
from http import HTTPStatus
from typing import Any

from django.db import DatabaseError

from agents.errors import Conflict, Invalid, NotFound, Problem, TooMany
from audit.errors import AuditError, BadSearch
from vault import store
from vault.errors import BadInput, UnknownSecret, VaultError

logger = logging.getLogger(__name__)

CONTENT_TYPE = "application/problem+json"
# The errors whose message is written for the person who caused them.
EXPECTED = (Problem, AuditError, VaultError)

_STATUSES = {
    Invalid: 422,
    BadSearch: 422,
    NotFound: 404,
    Conflict: 409,
    TooMany: 429,
    BadInput: 422,
    UnknownSecret: 404,
}


class HttpProblem(Problem):
    """An error that only HTTP has."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(code, message)
        self.status = status


def no_token() -> HttpProblem:
    return HttpProblem(401, "no_valid_token", "No valid token. Send one as `Authorization: Bearer TOKEN`.")


def describe(error: Exception) -> dict[str, Any]:
    if isinstance(error, EXPECTED):
        status = error.status if isinstance(error, HttpProblem) else _STATUSES.get(type(error), 409)
        code, detail = error.code, store.redactor().text(error.message)
    else:
        logger.error("A request failed", exc_info=error)
        status, code, detail = 500, "internal", "Something broke in the console. Its log has the cause."
        if isinstance(error, DatabaseError):
            status, code, detail = 503, "database", "The database cannot be written. Run `seatwarden doctor`."
    return {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}


def headers(status: int) -> dict[str, str]:
    return {"Content-Type": CONTENT_TYPE} | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
