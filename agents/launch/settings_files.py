"""Parses, cleans and merges an agent program's JSON and TOML settings."""

import json
import re
import tomllib
from collections.abc import Sequence
from typing import Any

import tomlkit

from agents.json_comments import without_comments, without_trailing_commas
from vault.redactor import Redactor
from vault.secretfiles import text_of

Table = dict[str, Any]
ENDINGS = (".json", ".jsonc", ".toml")

_OUR_COMMAND = re.compile(r"""seatwarden['"]? (hook|mcp)\b""")


def decoded(data: bytes) -> str:
    """The text of a file as an editor saved it."""
    return text_of(data).removeprefix("\ufeff")


def parse(name: str, data: bytes | None) -> Table | None:
    """None if it is not a table of settings."""
    try:
        text = decoded(data or b"")
        found = tomllib.loads(text) if name.endswith(".toml") else _parse_json(text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def dump(name: str, table: Table) -> bytes:
    return (tomlkit.dumps(table) if name.endswith(".toml") else json.dumps(table, indent=2)).encode()


def cleaned(table: Table, leave_out: Sequence[str], redactor: Redactor) -> Table:
    """The operator's settings less the named ones, Seatwarden's own hooks, and each that holds a secret.

    A dotted name may end in an item of a list, as in `permissions.deny.Bash`.
    """

    def is_kept(place: str, name: str, value: Any) -> bool:
        if f"{place}{name}" in leave_out or _is_ours(value):
            return False
        return not isinstance(value, str) or redactor.data({name: value}) == {name: value}

    def clean(value: Any, place: str) -> Any:
        if isinstance(value, dict):
            return {name: clean(each, f"{place}{name}.") for name, each in value.items() if is_kept(place, name, each)}
        if isinstance(value, list):
            return [clean(each, place) for each in value if is_kept(place, each if isinstance(each, str) else "", each)]
        return value

    return dict(clean(table, ""))


def merged(under: Table, over: Table) -> Table:
    both = {
        name: merged(under[name], value)
        for name, value in over.items()
        if isinstance(value, dict) and isinstance(under.get(name), dict)
    }
    return under | over | both


def _is_ours(value: Any) -> bool:
    """One of Seatwarden's hooks, or a group of nothing else."""
    if not isinstance(value, dict):
        return False
    group = value.get("hooks")
    is_our_group = isinstance(group, list) and bool(group) and all(map(_is_ours, group))
    return is_our_group or bool(_OUR_COMMAND.search(str(value.get("command"))))


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return json.loads(without_comments(without_trailing_commas(text)))
