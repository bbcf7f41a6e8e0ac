"""Finds the commits of a draft, in its own repository and in the submodules and other repositories inside it.

A repository is named by its *tree*: the prefix of its working tree, which is "" for the workspace's own. All paths that
are returned here are relative to the workspace.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agents.confine.changes import lacks_room
from agents.confine.draft import history
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.history import Commit, Edit
from agents.confine.draft.plumbing import GitRefused, lines
from agents.confine.draft.store import Store
from agents.confine.draft.walking import tree_of
from agents.confine.git_layout import is_object_id
from agents.errors import Conflict

MAX_REFS_NAMED = 10


class Heads(NamedTuple):
    """The commit that the base has in one repository, and the one that the draft has checked out there."""

    base: str
    head: str


@dataclass(frozen=True)
class Found:
    # By tree, for each repository in which the two differ.
    heads: dict[str, Heads] = field(default_factory=dict)
    # Each tells of work that cannot land as it stands.
    notes: list[str] = field(default_factory=list)


def find(store: Store, known: Mapping[str, str]) -> Found:
    """Bring the new commits into `store.git`. A git folder that cannot be read is no reason to hold back the rest."""
    found = Found()
    for tree, base in sorted(known.items(), reverse=True):
        where = f" in {tree.rstrip('/')}" if tree else ""
        try:
            own = GitFolder.of(store.upper, tree, is_draft=True)
            if own is None and tree:
                continue
            if own is None or (base and not own.head):
                raise GitRefused("rev-parse", "HEAD names no commit")
            if own.head != base:
                history.fetch(store, own.head, base, tree)
            new, is_busy = _new(store, tree, Heads(base, own.head)), own.is_busy
        except (GitRefused, OSError) as error:
            # The commits are sound, and a review without them would land their changes as uncommitted work.
            if error.lacks_room if isinstance(error, GitRefused) else lacks_room(error):
                message = "The draft's commits could not be read, since the data folder's disk is full. Make room."
                raise Conflict("unreadable_draft", message) from error
            cause = error.complaint if isinstance(error, GitRefused) else error.strerror
            found.notes.append(f"The draft's commits{where} cannot be read ({cause}), so only its files can land.")
            continue
        # With no commit of its own, a draft that has gone back in history differs only in its files.
        if new or (own.head != base and store.origin.is_submodule(tree)):
            found.heads[tree] = Heads(base, own.head)
        elif own.head != base:
            found.notes.append(f"The agent has gone back to an earlier commit{where}. Landing removes none of yours.")
        if is_busy:
            found.notes.append(f"The agent has left a merge, rebase or bisection unfinished{where}.")
        if others := ", ".join(_elsewhere(store, tree, own, base, new)[:MAX_REFS_NAMED]):
            found.notes.append(f"Only the commit that is checked out{where} lands, and not {others}.")
    return found


def listed(store: Store, heads: Mapping[str, Heads]) -> list[Commit]:
    """Those of inner repositories come first, and within one repository the oldest."""
    return [
        replace(commit, tree=tree, edits=list(_within(tree, commit.edits))) if tree else commit
        for tree in sorted(heads, reverse=True)
        for commit in _new(store, tree, heads[tree])
    ]


def total(store: Store, heads: Mapping[str, Heads]) -> list[Edit]:
    """The sum of the commits, which differs from their edits where history was rewritten or merged."""
    return [edit for tree, pair in heads.items() for edit in _within(tree, history.total(store.git, *pair))]


def stored_at(store: Store, heads: Mapping[str, str], paths: Iterable[str]) -> dict[str, str]:
    """The blob that these commits have at each path, or "". A path that git cannot be asked about is left out."""
    trees = {path: tree_of(path, heads) for path in paths if "\n" not in path and "\r" not in path}
    asked = {path: f"{heads[tree]}:{path.removeprefix(tree)}" for path, tree in trees.items() if heads.get(tree)}
    if not asked:
        return {}
    printed = store.git.run("cat-file", "--buffer", "--batch-check=%(objectname)", given=lines(asked.values()))
    answers = zip(asked, os.fsdecode(printed).split("\n"), strict=False)
    return {path: name if is_object_id(name) else "" for path, name in answers}


def _new(store: Store, tree: str, heads: Heads) -> list[Commit]:
    if heads.base == heads.head:
        return []
    # A submodule that is moved to another release brings no commits if the workspace has that release already.
    refs = store.origin.refs_in(tree) if store.origin.is_submodule(tree) else {}
    released = store.git.sizes(filter(is_object_id, refs.values())) if refs else {}
    return history.commits(store.git, heads.head, heads.base, *sorted(released))


def _elsewhere(store: Store, tree: str, own: GitFolder, base: str, new: list[Commit]) -> list[str]:
    """The branches, tags and stashes that the agent has made or moved, and that lead to something else."""
    earlier, landing = store.origin.refs_in(tree), {own.head, *(commit.id for commit in new)}
    return [
        name.removeprefix("refs/")
        for name, value in sorted(own.repository.refs.items())
        if name.startswith(("refs/heads/", "refs/tags/", "refs/stash"))
        and value not in (earlier.get(name), base)
        and not (name.startswith("refs/heads/") and value in landing)
    ]


def _within(tree: str, edits: list[Edit]) -> Iterator[Edit]:
    return (edit._replace(path=tree + edit.path) if tree else edit for edit in edits)
