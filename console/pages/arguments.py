"""Converts an action's arguments to form fields and back, so that the operator can edit them.

A field that the operator does not change keeps exactly the value that the agent sent.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from agents.errors import Invalid
from agents.models import Action
from agents.tools.base import Json
from console.web import bodies
from console.web.problems import HttpProblem

MAX_ROWS = 14
# A browser turns every line end in a field into a line feed.
_LINE_END = re.compile(r"\r\n?")


@dataclass(frozen=True)
class Field:
    label: str
    text: str
    is_json: bool

    @property
    def name(self) -> str:
        return f"args.{self.label}"

    @property
    def rows(self) -> int:
        return min(self.text.count("\n") + 1 + len(self.text) // 100, MAX_ROWS)


def fields(action: Action) -> list[Field]:
    return [
        Field(label, value, False)
        if isinstance(value, str)
        else Field(label, json.dumps(value, indent=2, ensure_ascii=False), True)
        for label, value in action.args.items()
    ]


def edited(action: Action, form: Mapping[str, str]) -> Json:
    args = dict(action.exact_args or {})
    for field in fields(action):
        typed = _LINE_END.sub("\n", form.get(field.name, field.text))
        if typed != _LINE_END.sub("\n", field.text):
            args[field.label] = _value(field, typed)
    return args


def _value(field: Field, typed: str) -> object:
    if not field.is_json:
        return typed.replace("\n", "\r\n") if "\r\n" in field.text else typed
    try:
        return bodies.parse(typed.encode())
    except HttpProblem:
        raise Invalid("bad_arguments", f'{field.name}: write it as JSON, such as 30, true or ["a", "b"].') from None
