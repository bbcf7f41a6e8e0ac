"""Finds the files that a prompt attaches with `@path`, which a host reads without a tool call.

Codex attaches none: its `@` only completes a path.
"""

import os
import re

# The host's tool for reading a file. Each attachment is judged as a call of it.
READ_TOOLS = {"claude-code": "Read", "gemini": "read_file"}

_MENTION = re.compile(r"""(?<![A-Za-z0-9_])@(?:"([^"]+)"|(\S+))""")
# Gemini's hook gets the prompt with the files in it, each under a heading with the path that its search found.
_HEADING = re.compile(r"^Content from @(.+):$", re.MULTILINE)


def of(host: str, prompt: str, folder: str) -> list[str]:
    """Their full paths. A word that names no file, such as `@types/node`, attaches nothing."""
    names = _HEADING.findall(prompt) if host == "gemini" else _mentioned(prompt)
    paths = (os.path.normpath(os.path.join(folder, os.path.expanduser(name))) for name in names if "\0" not in name)
    return list(filter(os.path.isfile, dict.fromkeys(paths)))


def _mentioned(prompt: str) -> list[str]:
    """Each with and without the range of lines, as in `#L3-9`, and the punctuation that may follow it."""
    names = []
    for quoted, plain in _MENTION.findall(prompt):
        name = quoted or plain
        bare = name.partition("#")[0].strip()
        names += [name, bare, re.sub(r"(?<=\w)\W+\Z", "", bare, flags=re.ASCII)]
    return names
