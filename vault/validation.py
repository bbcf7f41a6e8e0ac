"""Validates a secret's name and value before it is stored. No error message repeats the value."""

import re

from vault.errors import BadInput
from vault.redactor import masks

MAX_VALUE_LENGTH = 65_536
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")

# U+FFFD is what a decoder leaves of bytes that were not text.
_NOT_TEXT = re.compile("[\0\ud800-\udfff\ufffd]")


def check_secret(name: str, value: str) -> None:
    if not NAME.fullmatch(name):
        raise BadInput(
            "bad_name", "A secret's name is up to 64 letters, digits, _, . or -, such as GITHUB_TOKEN. Rename it."
        )
    if not value.strip():
        raise BadInput("bad_value", f"The value of {name} is empty. Give it one.")
    if len(value) > MAX_VALUE_LENGTH:
        raise BadInput("bad_value", f"The value of {name} is over {MAX_VALUE_LENGTH:,} characters. Store only the key.")
    if _NOT_TEXT.search(value):
        raise BadInput("bad_value", f"The value of {name} is not text. Store it as base64.")
    if masks(value):
        raise BadInput("bad_value", f"The value of {name} holds a mask. Copy it from its source, not from a result.")
