"""Works out what a push does to each ref, from the objects in its quarantine.

Every object that is sent is accounted for: it belongs to a ref's commits, or the push is refused. An update counts as
a fast-forward only where the commits' hashes prove it.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from agents.confine.draft import history
from agents.confine.draft.history import Edit
from agents.confine.draft.plumbing import GitRefused, lines
from agents.confine.push.protocol import BRANCHES, Command, Malformed
from agents.confine.push.quarantine import Quarantine, Stored
from agents.errors import Refused

# How far the history between a ref's old and new commits is followed, beyond what is sent.
MAX_WALKED = 20_000
MAX_NESTED_TAGS = 5

_TAGGED = re.compile(rb"object ([0-9a-f]{40,64})\n")


@dataclass(frozen=True)
class Node:
    time: int
    tree: str
    parents: tuple[str, ...]


@dataclass
class Update:
    command: Command
    # The commit that the ref comes to, past any tags.
    tip: str = ""
    forced: bool = False
    # The commits that the ref gains and loses, children first. One that an earlier new ref has is left out.
    gained: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    # What `edits` is measured from, which is "" for a history that is all new.
    base: str = ""
    is_compared: bool = False
    edits: list[Edit] = field(default_factory=list)


@dataclass(frozen=True)
class Contents:
    updates: list[Update]
    sent: Mapping[str, Stored]
    # A path for each tree and blob that is sent.
    paths: Mapping[str, str]

    def of_type(self, kind: str) -> list[str]:
        return _of_type(self.sent, kind)


def read(git: Quarantine, commands: Iterable[Command], sent: Mapping[str, Stored]) -> Contents:
    """Raises `GitRefused` if something that the push builds on is missing."""
    updates = [Update(command) for command in sorted(commands, key=lambda each: not each.ref.startswith(BRANCHES))]
    tags = _peel(git, [update for update in updates if update.command.new], sent)
    graph = _nodes(git, _of_type(sent, "commit"))
    reached = _reach(graph, [update.tip for update in updates])
    paths = _paths(git, {graph[name].tree for name in reached}, sent)
    if sent.keys() - {*tags, *reached, *paths}:
        raise Malformed("its pack holds objects that none of its refs leads to")

    listed: set[str] = set()
    for update in updates:
        _trace(git, update, graph, listed)
        listed.update(update.gained)
    _choose_bases(git, updates, graph)
    compared = [update for update in updates if update.base or not sent.keys().isdisjoint(update.gained)]
    # Even a commit that is sent can lack trees, which the remote has in some other commit.
    git.borrow_trees({name for update in compared for name in (update.base, update.tip) if name})
    for update in compared:
        update.is_compared, update.edits = True, history.difference(git, update.base, update.tip)
    return Contents(updates, sent, paths)


def _peel(git: Quarantine, updates: list[Update], sent: Mapping[str, Stored]) -> set[str]:
    """Give each update its tip, and return the tags on the way there."""
    tags: set[str] = set()
    for update in updates:
        update.tip = update.command.new
    for _ in range(MAX_NESTED_TAGS):
        unsent = {update.tip for update in updates} - sent.keys()
        git.borrow(unsent)
        types = _types(git, unsent) | {each.tip: sent[each.tip].type for each in updates if each.tip in sent}
        if unsent - types.keys():
            raise GitRefused("cat-file", "a ref names an object that is missing")
        if not (updates := [update for update in updates if types[update.tip] != "commit"]):
            return tags
        texts = git.contents(update.tip for update in updates if types[update.tip] == "tag")
        tagged = {name: found[1].decode() for name, text in texts if (found := _TAGGED.match(text))}
        tags.update(tagged)
        for update in updates:
            update.tip = tagged.get(update.tip, update.tip)
    raise Refused("bad_push", f"{updates[0].command.ref} is neither a commit nor a tag of one. Push without it.")


def _trace(git: Quarantine, update: Update, sent: Mapping[str, Node], listed: Collection[str]) -> None:
    old, tip = update.command.old, update.tip
    if not tip:
        return
    if not old:
        update.gained = _reach(sent, [tip], avoiding=listed)
        return
    graph = dict(sent)
    if _boundary(graph, [tip]) != {old}:
        between = git.ask_lenders("rev-list", f"--max-count={MAX_WALKED}", f"{old}...{tip}", "--")
        git.borrow(set(between) - sent.keys())
        graph |= _nodes(git, _of_commits(git, between))
    update.gained = _reach(graph, [tip], avoiding={old})
    is_ahead = tip == old or any(old in graph[name].parents for name in update.gained)
    # Git lets nothing but --force move a tag.
    update.forced = not is_ahead or update.command.ref.startswith("refs/tags/")
    if is_ahead:
        update.base = old
    else:
        update.lost = _reach(graph, [old], avoiding=set(update.gained))


def _choose_bases(git: Quarantine, updates: list[Update], graph: Mapping[str, Node]) -> None:
    """A new or forced ref is compared with the newest commit that it builds on."""
    candidates = []
    for update in updates:
        own = {name: graph[name] for name in update.gained if name in graph}
        if update.tip and not update.base:
            old = {update.command.old} if update.forced else set()
            candidates.append((update, _boundary(own, [update.tip]) if own else old))
    names = {name for _, found in candidates for name in found}
    git.borrow(names - graph.keys())
    nodes = _nodes(git, _of_commits(git, names))
    for update, found in candidates:
        if found - nodes.keys() - {update.command.old}:
            raise GitRefused("cat-file", "a commit that it builds on is missing")
        update.base = max(found & nodes.keys(), key=lambda name: (nodes[name].time, name), default="")


def _reach(graph: Mapping[str, Node], tips: list[str], avoiding: Collection[str] = ()) -> list[str]:
    """The graph's commits that the tips lead to, each before its parents."""
    order, seen = [], set()
    waiting = [(tip, False) for tip in tips]
    while waiting:
        name, is_done = waiting.pop()
        if is_done:
            order.append(name)
        elif name in graph and name not in seen and name not in avoiding:
            seen.add(name)
            waiting += [(name, True), *((parent, False) for parent in graph[name].parents)]
    return order[::-1]


def _boundary(graph: Mapping[str, Node], tips: list[str]) -> set[str]:
    """The commits outside the graph at which the tips' history leaves it."""
    parents = (parent for name in _reach(graph, tips) for parent in graph[name].parents)
    return {name for name in (*tips, *parents) if name not in graph}


def _nodes(git: Quarantine, commits: Collection[str]) -> dict[str, Node]:
    if not commits:
        return {}
    listing = git.text("rev-list", "--no-walk=unsorted", "--format=%H %T 0%ct %P", "--stdin", given=lines(commits))
    rows = (line.split() for line in listing.splitlines() if not line.startswith("commit "))
    return {row[0]: Node(int(row[2]) if row[2].isdecimal() else 0, row[1], tuple(row[3:])) for row in rows}


def _paths(git: Quarantine, trees: Collection[str], sent: Mapping[str, Stored]) -> dict[str, str]:
    """For what is sent among all that the trees lead to."""
    if not trees:
        return {}
    listing = git.run(
        "rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin", given=lines(sorted(trees))
    )
    rows = (os.fsdecode(line).partition(" ") for line in listing.split(b"\n"))
    return {name: path for name, _, path in rows if name in sent}


def _types(git: Quarantine, names: Collection[str]) -> dict[str, str]:
    listing = git.text("cat-file", "--batch-check", given=lines(names)) if names else ""
    return {row[0]: row[1] for row in map(str.split, listing.splitlines()) if len(row) == 3}


def _of_commits(git: Quarantine, names: Collection[str]) -> list[str]:
    return [name for name, kind in _types(git, names).items() if kind == "commit"]


def _of_type(sent: Mapping[str, Stored], kind: str) -> list[str]:
    return sorted(name for name, stored in sent.items() if stored.type == kind)
