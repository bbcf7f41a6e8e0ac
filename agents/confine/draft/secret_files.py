"""Decides what a draft gets of a file that may hold credentials: the file, a version with placeholders, or nothing.

A secret enters a draft only if git has it already, or the operator let it in by name.
"""

import json
import re
from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from agents.confine import floor
from agents.confine.rehearsal.git import is_blob
from vault import dsn, envfile
from vault.placeholders import PLACEHOLDER_PREFIX, placeholder
from vault.redactor import Redactor
from vault.secretfiles import holds_no_secret, secret_values, text_of

_ENV_NAME = re.compile(r"\.env(?!rc)([\W_].*)?|.*\.env|\.flaskenv|\.dev\.vars", re.IGNORECASE | re.DOTALL)
_BARE = re.compile(r"[\w./:@,+=%${}-]*")


class Treatment(Enum):
    ORDINARY = ""
    COMMITTED = "It holds a secret that git has."
    PLACEHOLDERS = "It is an env file, which the draft has with placeholders for its secrets."
    LEFT_OUT = "It may hold credentials."


class Sifted(NamedTuple):
    treatment: Treatment
    data: bytes = b""


def sift(path: str, data: bytes, staged_blob: str, redactor: Redactor, let_in: Collection[str]) -> Sifted:
    """`staged_blob` is what git's index has for the path, or "" if it is not tracked."""
    text = text_of(data)
    secrets = [found.value for found in secret_values(path, text)]
    is_plain = bool(staged_blob) and holds_no_secret(path, data) if floor.is_credential(path) else not secrets
    if is_plain and not redactor.value_in(data):
        return Sifted(Treatment.ORDINARY, data)
    # Git may have changed the line ends when it checked the file out.
    if staged_blob and any(is_blob(each, staged_blob) for each in (data, data.replace(b"\r\n", b"\n"))):
        return Sifted(Treatment.COMMITTED, data)
    if _ENV_NAME.fullmatch(path.rpartition("/")[2]):
        return Sifted(Treatment.PLACEHOLDERS, _with_placeholders(text, secrets, redactor, let_in))
    return Sifted(Treatment.LEFT_OUT)


def _with_placeholders(text: str, secrets: Collection[str], redactor: Redactor, let_in: Collection[str]) -> bytes:
    """Comments and lines that cannot be parsed are dropped, since they often hold the values for another stage."""
    lines = ["# Secrets are replaced by placeholders in this draft. Changes to this file never land.\n"]
    for entry in envfile.entries(text.removeprefix("\ufeff"))[0]:
        value = entry.value
        if entry.name not in let_in:
            # A value that the vault holds gets the placeholder that the proxy swaps, whatever its name is here.
            name = (redactor.stored_name(value) or entry.name).partition("@")[0]
            value = _without_secret(name, value)
            if any(secret in value for secret in secrets) or redactor.value_in(value.encode(errors="replace")):
                value = placeholder(name)
        lines.append(f"{entry.name}={_quoted(value)}\n")
    return "".join(lines).encode(errors="replace")


def _without_secret(name: str, value: str) -> str:
    """An address keeps its form, so that a program can still parse it."""
    if dsn.is_address(value) and (inner := dsn.passwords(value) or dsn.keys(value)):
        scheme, separator, rest = value.partition("://")
        for secret in inner:
            rest = re.sub(rf"(?<![^:=/]){re.escape(secret)}(?![^@&;/?#\s])", placeholder(name), rest)
        return scheme + separator + rest if PLACEHOLDER_PREFIX in rest else placeholder(name)
    return placeholder(name) if envfile.is_secret(name, value) and not envfile.is_stand_in(value) else value


def _quoted(value: str) -> str:
    if _BARE.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False) if re.search(r"['\n]|\$\{", value) else f"'{value}'"
