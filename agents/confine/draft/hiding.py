"""Takes out of a draft the workspace's files that a rule has come to hide since the draft was made.

A file that the agent has written stays, so that none of its work is lost. The removal never lands.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from agents.confine.draft import base, bounded, git_copy, landing
from agents.confine.draft.base import Base
from agents.confine.draft.blobs import same, version_of
from agents.confine.draft.landing import Target
from agents.confine.draft.merging import with_folders
from agents.confine.draft.store import Store
from agents.confine.draft.walking import Generated, Listing, tree_of, walk
from agents.confine.entries import Entry
from agents.confine.gitdb.interpret import rewritten
from agents.confine.journal import Change


def take_out(draft: Target, hidden: Callable[[str], bool]) -> None:
    """`draft.root` is where the draft's files can be written."""
    store = draft.draft
    assert store
    if not (candidates := list(_hidden_files(store, hidden))):
        return
    with store.locked():
        current, removals = base.load(store), {}
        for path in candidates:
            with suppress(OSError):
                if (found := bounded.inspect(draft.root, path)) and _is_the_workspaces(store, current, path, found):
                    removals[path] = Change(draft.root, path, found, None)
        if removals:
            steps = [*with_folders(draft.root, removals)[0], *_index_changes(draft, list(removals))]
            steps.append(base.add_step(store, dict.fromkeys(removals), {}, is_landing=False))
            landing.apply_in_draft(store, steps)


def _hidden_files(store: Store, hidden: Callable[[str], bool]) -> Iterator[str]:
    hidden_folders: set[str] = set()
    for listing in walk(store.upper):
        is_hidden = listing.prefix in hidden_folders
        listing.folders[:] = [name for name in listing.folders if name != ".git" and not _is_installed(listing, name)]
        folders = (listing.prefix + name for name in listing.folders)
        hidden_folders.update(f"{path}/" for path in folders if is_hidden or hidden(path))
        files = (listing.prefix + entry.name for entry in listing.others)
        yield from (path for path in files if is_hidden or hidden(path))


def _is_installed(listing: Listing, name: str) -> bool:
    return listing.generated(name) is Generated.DEPENDENCIES


def _is_the_workspaces(store: Store, current: Base, path: str, found: Entry) -> bool:
    if version := current.version(path):
        return path not in current.landed and same(version, version_of(found))
    # The base does not list build output and env files.
    return os.lstat(store.upper / path).st_ctime_ns <= store.origin.made_ns


def _index_changes(draft: Target, paths: list[str]) -> Iterator[Change]:
    """So that the agent's next commit does not delete them. A broken git folder is no reason to keep the files."""
    assert draft.draft
    for tree in {tree_of(path, draft.draft.origin.inner) for path in paths}:
        with suppress(OSError):
            own = draft.git_folder(tree)
            names = (path.removeprefix(tree) for path in paths if path.startswith(tree))
            tracked = [name for name in names if own and name in own.tracked]
            if own and tracked and (index := git_copy.index_skipping(own, tracked, draft.draft.folder)):
                yield rewritten(own.repository, "index", index)
