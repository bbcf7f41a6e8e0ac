"""Reads a workspace as a draft may see it: without tool caches, credentials, or the paths that a rule hides.

Making a draft and updating one both read the workspace through this module.
"""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from agents.confine import floor
from agents.confine.credentials.names import may_hold_credentials, suspects_among
from agents.confine.draft import secret_files
from agents.confine.draft.blobs import MAX_TEXT_BYTES, read_blocks
from agents.confine.draft.bounded import MAX_HASHED_BYTES
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.layer_parts import Part
from agents.confine.draft.secret_files import Treatment
from agents.confine.draft.walking import Generated, Listing, folders_of, lies_in, named, walk
from agents.confine.rehearsal.git import blob_name
from agents.confine.rehearsal.hidden import for_commands
from vault.redactor import Redactor

BY_RULE = "A rule hides it."
UNREADABLE = "It could not be read."
TOO_LARGE = "It is too large to take from another draft."

# Tools rename these, which an overlay refuses for a folder of a lower layer.
_CACHES_AMONG_DEPENDENCIES = frozenset({".cache", ".vite", ".vite-temp", ".vitest"})


@dataclass(frozen=True)
class Sight:
    """What the draft's seat may see."""

    # Whether a rule denies `files.read` of a path. None when no rule could.
    hidden: Callable[[str], bool] | None = None
    redactor: Redactor = field(default_factory=Redactor)
    # The names of env settings whose real values are let in.
    let_in: Collection[str] = ()


class Item(NamedTuple):
    path: str
    status: os.stat_result
    # Whether it can land, unlike build output and env files.
    is_source: bool
    # A link's target or a file's bytes. For a large file, a descriptor that is open until the next item is asked for.
    content: str | bytes | int = b""


# Takes a folder's prefix, the names of files in it, and whether they are source.
TakePlain = Callable[[str, list[str], bool], None]


class Snapshot:
    """What is found on the way is complete once `items` has been read to its end."""

    def __init__(self, root: Path, sight: Sight, *, is_draft: bool = False) -> None:
        self.root, self._sight, self._is_draft = root, sight, is_draft
        self.tracked: dict[str, bytes] = {}
        self._tracked_folders: set[str] = set()
        # By the prefix of their working trees.
        self.repositories: dict[str, GitFolder] = {}
        self.dependencies: list[str] = []
        self.builds: set[str] = set()
        self.withheld: dict[str, str] = {}
        self.committed_secrets: list[str] = []
        # The names that git would give to the credential files that are withheld.
        self.secret_blobs: set[str] = set()

    def items(self, *, with_builds: bool = True, take_plain: TakePlain | None = None) -> Iterator[Item]:
        """Each folder, and then the files and links in it.

        Files that a draft gets whatever they hold are not read if there is `take_plain`, which is given their names.
        """
        for listing in walk(self.root, unreadable=lambda path: self.withheld.setdefault(path, UNREADABLE)):
            prefix = listing.prefix
            if listing.holds(".git"):
                # A draft's git folder may be broken on purpose, and its files are wanted all the same.
                with suppress(OSError) if self._is_draft else nullcontext():
                    self._add_repository(prefix)
            listing.folders[:] = [name for name in listing.folders if self._enters(listing, name, with_builds)]
            yield Item(prefix.rstrip("/"), os.fstat(listing.descriptor), self._is_source(prefix))
            plain, suspects = [], suspects_among(prefix, [each.name for each in listing.others]) if take_plain else ()
            for entry in listing.others:
                if entry.name == ".git" or self._is_hidden(prefix + entry.name):
                    continue
                if take_plain and entry.is_file(follow_symlinks=False) and entry.name not in suspects:
                    plain.append(entry.name)
                else:
                    yield from self._read(listing, entry)
            if take_plain:
                take_plain(prefix, plain, self._is_source(prefix))

    def items_named(self, prefix: str, names: Collection[str]) -> Iterator[Item]:
        """Read files that `take_plain` was given after all."""
        for listing, entry in named(self.root, prefix, names):
            yield from self._read(listing, entry)

    def dependency_parts(self) -> list[Part]:
        hidden = for_commands(self.root, self._sight.hidden)
        environments = {f"{path}/" for path in self.dependencies if "env" in path.rpartition("/")[2].casefold()}

        def leaves_out(prefix: str, name: str) -> bool:
            # What lies at the top of a virtual environment is the operator's, and no package's.
            is_secret = prefix in environments and may_hold_credentials(name)
            is_unwanted = name == ".git" or (name in _CACHES_AMONG_DEPENDENCIES and prefix.endswith("node_modules/"))
            return is_secret or is_unwanted or bool(hidden and hidden(prefix + name))

        return [
            Part(self.root, path, path, leaves_out, self._is_draft, (hidden,)) for path in sorted(self.dependencies)
        ]

    def _add_repository(self, prefix: str) -> None:
        if found := GitFolder.of(self.root, prefix, is_draft=self._is_draft):
            # Refs are read before the files and the objects, so that all that they lead to is copied.
            _ = found.head
            tracked = {prefix + path: blob for path, blob in found.tracked.items()}
            self.repositories[prefix] = found
            self.tracked |= tracked
            self._tracked_folders |= folders_of(tracked)

    def _enters(self, listing: Listing, name: str, with_builds: bool) -> bool:
        path = listing.prefix + name
        if name == ".git" or self._is_hidden(path):
            return False
        if path in self._tracked_folders:
            return True
        if floor.is_credential_in(listing.prefix, name, is_folder=True):
            self.withheld[path] = Treatment.LEFT_OUT.value
            return False
        generated = listing.generated(name)
        if generated is Generated.DEPENDENCIES:
            self.dependencies.append(path)
        elif generated is Generated.BUILD:
            self.builds.add(path)
        return generated is None or (generated is Generated.BUILD and with_builds)

    def _is_hidden(self, path: str) -> bool:
        if is_hidden := bool(self._sight.hidden and self._sight.hidden(path)):
            self.withheld[path] = BY_RULE
        return is_hidden

    def _is_source(self, prefix: str) -> bool:
        return not (self.builds and lies_in(prefix, self.builds))

    def _read(self, listing: Listing, entry: os.DirEntry[str]) -> Iterator[Item]:
        try:
            yield from self._opened(listing, entry)
        except FileNotFoundError:
            pass
        except PermissionError:
            self.withheld[listing.prefix + entry.name] = UNREADABLE

    def _opened(self, listing: Listing, entry: os.DirEntry[str]) -> Iterator[Item]:
        path, is_source = listing.prefix + entry.name, self._is_source(listing.prefix)
        if entry.is_symlink():
            target = os.readlink(entry.name, dir_fd=listing.descriptor)
            yield Item(path, entry.stat(follow_symlinks=False), is_source, target)
        elif entry.is_file(follow_symlinks=False):
            file = os.open(entry.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=listing.descriptor)
            try:
                status = os.fstat(file)
                if self._is_draft and status.st_size > MAX_HASHED_BYTES:
                    self.withheld[path] = TOO_LARGE
                elif stat.S_ISREG(status.st_mode):
                    content = b"".join(read_blocks(file, status.st_size)) if status.st_size <= MAX_TEXT_BYTES else file
                    item = Item(path, status, is_source, content)
                    yield from self._sifted(item) if may_hold_credentials(path) else (item,)
            finally:
                os.close(file)

    def _sifted(self, item: Item) -> Iterator[Item]:
        treatment, data = Treatment.LEFT_OUT, b""
        if isinstance(item.content, bytes):
            staged, sight = self.tracked.get(item.path, b"").hex(), self._sight
            treatment, data = secret_files.sift(item.path, item.content, staged, sight.redactor, sight.let_in)
        if treatment is Treatment.COMMITTED:
            self.committed_secrets.append(item.path)
        elif treatment is not Treatment.ORDINARY:
            self.withheld[item.path] = treatment.value
            if isinstance(item.content, bytes):
                formats = {each.object_format for each in self.repositories.values()}
                self.secret_blobs.update(blob_name(item.content, each) for each in formats)
        if treatment is not Treatment.LEFT_OUT:
            yield item._replace(content=data, is_source=item.is_source and item.path not in self.withheld)
