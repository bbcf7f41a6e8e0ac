"""Collects the facts about files that the console asks a hook for: real paths, contents, glob matches and trees.

It runs on the host's machine, and changes nothing.
"""

import binascii
import hashlib
import os
import stat
from itertools import islice

MAX_FILE_BYTES = 1_000_000
# With base64 and the call itself, this stays under the console's limit on a body.
ALL_FILES = 1_500_000
MAX_MATCHES = 500
MAX_TREE_FILES = 5000


def look(wanted: list[str], skip: list[str]) -> dict[str, dict[str, object]]:
    """An `agents.advice.file_facts.Seen` for each "LOOK:PATH", and for each path that a glob matches."""
    seen: dict[str, dict[str, object]] = {}
    room = ALL_FILES
    for key in wanted:
        how, _, path = key.partition(":")
        path = os.path.expanduser(path)
        found = seen[key] = _place(path)
        if how == "content" and found["kind"] == "file":
            with open(path, "rb") as file:
                found["state"] = hashlib.file_digest(file, "sha256").hexdigest()
                if (size := file.tell()) <= min(room, MAX_FILE_BYTES):
                    room -= size
                    found["data"] = binascii.b2a_base64(os.pread(file.fileno(), size, 0)).decode()
        elif how == "matches":
            found["names"] = names = _matches(path)
            seen |= {f"path:{name}": _place(name) for name in names or ()}
        elif how == "tree":
            found["names"] = _tree(os.path.realpath(path), skip)
    return seen


def _place(path: str) -> dict[str, object]:
    try:
        mode = os.stat(path).st_mode
        kind = "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "other"
    except OSError:
        kind = ""
    return {"real": os.path.realpath(path), "kind": kind}


def _matches(pattern: str) -> list[str] | None:
    import glob

    # Only * and ? are wildcards in what is asked, so a bracket belongs to some folder's name.
    return _if_few(list(islice(glob.iglob(pattern.replace("[", "[[]")), MAX_MATCHES + 1)), MAX_MATCHES)


def _tree(folder: str, skip: list[str]) -> list[str] | None:
    names: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in skip]
        names += (f"{parent}/{name}" for name in files)
        if len(names) > MAX_TREE_FILES:
            break
    return _if_few(names, MAX_TREE_FILES)


def _if_few(names: list[str], most: int) -> list[str] | None:
    return names if len(names) <= most and all(map(str.isprintable, names)) else None
