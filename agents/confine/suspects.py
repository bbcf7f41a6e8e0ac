"""Decides by content whether a file with a credential file's name is an ordinary file after all.

It is one only if it shows no secret, and git tracks it or the seat itself wrote these very bytes. An untracked file
that the operator wrote or changed therefore stays hidden, whatever it seems to hold.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from agents.confine import floor, paths, tracking
from agents.confine.credentials.stamps import stamp
from vault.envfile import MAX_BYTES
from vault.secretfiles import holds_no_secret

WRITTEN_FOLDER = "plain-files"
# Enough that an undo finds the earlier version still known.
MAX_VERSIONS = 64
# In place of a hash, for a file that a host's command made with content that no hook sees.
UNSEEN = "unseen"


@dataclass(frozen=True)
class Suspects:
    workspace: Path
    # Where the hashes of what the seat wrote are kept. Without it, only tracked files can be ordinary.
    seat_folder: Path | None = None
    # Whether the caller is an agent on hooks, which nothing confines.
    advised: bool = False

    def hides(self, path: str) -> bool:
        """Whether the floor keeps the file, as it is now, from the agent."""
        return floor.is_credential(path) and not self.is_ordinary(path)

    def is_ordinary(self, path: str) -> bool:
        """Whether the path has a suspect name, and yet is an ordinary file."""
        if not floor.is_credential(path):
            return False
        written = self._written(path)
        is_tracked = bool(tracking.blob_of(self.workspace, path))
        if not (is_tracked or written):
            return False
        digest = _digest_if_plain(self.workspace, path, stamp(f"{self.workspace}/{path}"))
        return bool(digest) and (is_tracked or digest in written or (self.advised and UNSEEN in written))

    def may_create(self, path: str) -> bool:
        """Whether a file with a suspect name may be made there, provided that it holds no secret."""
        if not floor.is_credential(path) or os.path.lexists(self.workspace / path):
            return False
        folder = path.rpartition("/")[0]
        return not floor.is_credential(f"{folder}/") or tracking.has_tracked_files(self.workspace, folder)

    def note_written(self, path: str, sha256: str) -> None:
        """Remember that the seat knows this content of the file. If that fails, the file merely stays hidden."""
        if floor.is_credential(path) and (record := self._record(path)):
            versions = [*(each for each in self._written(path) if each != sha256), sha256][-MAX_VERSIONS:]
            with suppress(OSError):
                record.parent.mkdir(0o700, parents=True, exist_ok=True)
                record.write_text("\n".join(versions))

    def _written(self, path: str) -> list[str]:
        with suppress(OSError):
            return record.read_text().split() if (record := self._record(path)) else []
        return []

    def _record(self, path: str) -> Path | None:
        name = hashlib.sha256(os.fsencode(self.workspace / path)).hexdigest()
        return self.seat_folder / WRITTEN_FOLDER / name if self.seat_folder else None


def read_small(workspace: Path, path: str) -> bytes | None:
    """The file's bytes, unless it is no regular file or is larger than any settings file."""
    try:
        with open(paths.open_file(workspace, path), "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError:
        return None
    return data if len(data) <= MAX_BYTES else None


@lru_cache(maxsize=4096)
def _digest_if_plain(workspace: Path, path: str, version: object) -> str:
    data = read_small(workspace, path)
    return hashlib.sha256(data).hexdigest() if data is not None and holds_no_secret(path, data) else ""
