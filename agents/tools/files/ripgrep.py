"""Uses ripgrep as a fast prefilter for `files.search`, to rule out files that cannot match.

It is given each file by name, and none of its output reaches an agent. It reads unredacted text, so it must keep every
file in which the search itself could find something; otherwise a missing result would reveal what a secret contains. It
is therefore given a pattern that matches at least as much as the original.
"""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

# Not PATH, which may name a folder that an agent can write to.
SYSTEM_FOLDERS = "/usr/bin:/usr/local/bin:/opt/homebrew/bin:/run/current-system/sw/bin"
_OPTIONS = ("--no-config", "--files-with-matches", "--null", "--crlf", "--no-messages", "--no-mmap")

_TOKEN = re.compile(
    r"""
      (?P<edge> \\[bB] | \$(?=.) )  # word edges differ between the two, and ripgrep 13 misses `$^`
    | (?P<same> \\[dwst.*+?()|\[\]{}^$\\] | \(\?(?:i\)|i?:) | \((?!\?) | \{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\}
              | \[(?:a-z|A-Z|0-9|a-f|A-F|\w)+\] | [^\\\[{(.\x00-\x1f\ufffd] )
    | (?P<any> \. | \\[DWS] | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\] )
    | \\(?P<punctuation> [ !"#%&',/:;<=>@_`~-] )
    """,
    re.VERBOSE | re.ASCII,
)
_ANY_CHARACTER = r"(?:.|(?-u:[\x80-\xff]))"


def widened(pattern: str) -> str | None:
    """The RE2 pattern in ripgrep's syntax, loosened wherever the two differ; None if it uses anything unusual."""
    pieces = []
    position = 0
    while position < len(pattern):
        token = _TOKEN.match(pattern, position)
        if token is None:
            return None
        pieces.append(token["same"] or token["punctuation"] or (_ANY_CHARACTER if token["any"] else "(?:)"))
        position = token.end()
    return "".join(pieces)


def candidates(root: Path, files: list[str], pattern: str, timeout: float) -> list[str]:
    """The files that may match: all of them, where ripgrep is absent or has no clear answer."""
    rg, wide = program(), widened(pattern)
    if rg and wide:
        with suppress(OSError, subprocess.TimeoutExpired):
            # Even after `--`, a lone dash would mean standard input.
            names = ["./-" if file == "-" else file for file in files]
            command = [rg, *_OPTIONS, f"--regexp={wide}", "--", *names]
            run = subprocess.run(command, cwd=root, env={}, input=b"", capture_output=True, timeout=timeout)
            if run.returncode in (0, 1):
                matching = set(os.fsdecode(run.stdout).split("\0"))
                return [file for file, name in zip(files, names, strict=True) if name in matching]
    return files


@cache
def program() -> str | None:
    return shutil.which("rg", path=SYSTEM_FOLDERS)
