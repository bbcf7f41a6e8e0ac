"""Reads the end of a program's output: its last line, and whether that line asks for an answer.

It looks at a few kilobytes and draws no screen, so it costs the same however much the program prints.
"""

import re

from vault.redactor import Redactor

MAX_TAIL_BYTES = 4096
MAX_LINE_LENGTH = 200

_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)")
_CONTROL = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_WORD = re.compile(r"\w")
# How a line ends when the cursor waits after it: "Name: ", "[y/N] ", "> ".
_PROMPT_ENDS = ("?", ":", ">", "]", ")", "$", "#")


def plain_text(tail: bytes, *, is_cut: bool) -> str:
    """A first line that was cut is left out, since it may hold a part of a secret that no redactor would know."""
    text = _CONTROL.sub(" ", _SEQUENCE.sub("", tail.decode(errors="replace")))
    return re.sub(r"\A[^\r\n]*", "", text) if is_cut else text


def last_line(text: str, redactor: Redactor) -> str:
    lines = (line for line in reversed(redactor.text(text).splitlines()) if _WORD.search(line))
    return " ".join(next(lines, "").split())[:MAX_LINE_LENGTH]


def is_prompt(text: str) -> bool:
    unfinished = re.split(r"[\r\n]", text)[-1].rstrip()
    return unfinished.endswith(_PROMPT_ENDS) or text.rstrip().endswith("?")
