"""Validates the input of a page's form with the same checks as a REST request's body."""

from collections.abc import Mapping

import orjson

from console.web import bodies
from console.web.bodies import M


def checked(shape: type[M], fields: Mapping[str, object]) -> M:
    return bodies.validate(shape, bodies.parse(orjson.dumps(fields)))


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
