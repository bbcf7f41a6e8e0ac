"""Finds the lines that an edit replaces."""

import hashlib
import io

from agents.tools.files.diffs import common_ends
from agents.tools.splice import Splice


def between(identity: bytes, old: bytes, new: bytes) -> Splice:
    """The splice that makes `new` of `old`. `identity` stands for all else that an approval is bound to in the file."""
    old_lines, new_lines = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    head, tail = common_ends(old_lines, new_lines)
    added = new_lines[head : len(new_lines) - tail]
    return Splice(
        _hash(identity, old), _hash(identity, new), head, len(old_lines) - tail, len(added), _hash(b"", b"".join(added))
    )


def _hash(identity: bytes, data: bytes) -> str:
    return hashlib.sha256(hashlib.sha256(identity).digest() + data).hexdigest()
