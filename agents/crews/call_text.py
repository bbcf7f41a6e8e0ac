"""Puts the arguments of an outside program's tool call into words, for a transcript or a line in the audit."""

import re

import orjson

MAX_SUBJECT_LENGTH = 120
PATCHED_PATH = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)

_SUBJECTS = ("command", "cmd", "commands", "file_path", "filePath", "path", "pattern", "url", "query", "description")


def subject_of(args: object) -> str:
    """The argument that says most, on one line. They must have been redacted, since it may be cut."""
    if isinstance(args, dict):
        args = next(filter(None, (*map(args.get, _SUBJECTS), *args.values())), "")
    text = as_words(args)
    return one_line(", ".join(PATCHED_PATH.findall(text)) or text, MAX_SUBJECT_LENGTH)


def as_words(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: 4 * limit].split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
