"""Recognises the notes that git keeps about a remote: a branch's upstream, and the tracking refs that a push moves.

They run nothing, and name only remotes that the repository already has.
"""

import os
import re
from collections.abc import Collection

from agents.confine import git_layout, git_updates
from agents.confine.entries import Type
from agents.confine.git_layout import Role
from agents.confine.journal import Change
from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.sandbox import gitconfig
from agents.confine.sandbox.gitconfig import Setting

SETTINGS = ".git/config"

_BRANCHES = "refs/heads/"
_NAME = r'[^\x00-\x20\x7f"\\]+'
# As git writes them. With all other lines unchanged, git cannot read the file differently from our parser.
_UPSTREAM_LINE = re.compile(rf'(?m)^(\[branch "{_NAME}"\]|\t(remote|merge|rebase) = ("{_NAME}"|{_NAME}))\n')
_UPSTREAM_KEY = re.compile(r"branch\.(.+)\.(remote|merge|rebase)")


def only_sets_upstreams(settings: Change) -> bool:
    """Whether a change to git's settings is what `git push -u` or `git switch --track` makes, and no more."""
    before, after = settings.before, settings.after
    if not (before and after and before.type is after.type is Type.FILE and before.mode == after.mode):
        return False
    if max(before.size, after.size) > gitconfig.MAX_FILE_BYTES:
        return False
    try:
        old, new = (os.fsdecode(b"".join(blocks)) for blocks in (settings.old_blocks(), settings.new_blocks()))
        (others, earlier), (others_after, later) = _split(old), _split(new)
    except (OSError, ValueError):
        return False
    if others != others_after or _UPSTREAM_LINE.sub("", old) != _UPSTREAM_LINE.sub("", new):
        return False
    remotes = {".", *(found[1] for key, _ in others if (found := re.fullmatch(r"remote\.(.+)\.url", key)))}
    return all(_may_become(name, earlier.get(name, []), later.get(name, []), remotes) for name in earlier | later)


def only_records(pushed: Collection[tuple[str, str]], change_set: ChangeSet) -> bool:
    """Whether the changes only note that the remote took these refs, each given with its new id.

    Git's settings may be among them, since the floor judges those by their content.
    """
    updates = change_set.updates or ()
    taken = [(ref.removeprefix(_BRANCHES), new or None) for ref, new in pushed if ref.startswith(_BRANCHES)]

    def tracks(name: str, new: str | None) -> bool:
        return any(re.fullmatch(f"refs/remotes/.+/{re.escape(branch)}", name) and new == at for branch, at in taken)

    others = (change for change in change_set.changes if change_set.name(change) != SETTINGS)
    return (
        bool(taken)
        and all(git_updates.role(each.root, each.path, updates) in (Role.REF, Role.LOG, Role.TABLE) for each in others)
        and all(tracks(name, move.new) for update in updates for name, move in update.moves.items())
        and all(git_layout.ref_of_log(log) in update.moves for update in updates for log in update.logs)
    )


def _split(text: str) -> tuple[list[Setting], dict[str, list[Setting]]]:
    """The other settings in their order, and each branch's `remote`, `merge` and `rebase`."""
    others: list[Setting] = []
    branches: dict[str, list[Setting]] = {}
    for setting in gitconfig.parse(text):
        if found := _UPSTREAM_KEY.fullmatch(setting.key):
            branches.setdefault(found[1], []).append(Setting(found[2], setting.value))
        else:
            others.append(setting)
    return others, branches


def _may_become(branch: str, old: list[Setting], new: list[Setting], remotes: set[str]) -> bool:
    """A branch that has a remote keeps it, or the operator's own next push would go somewhere else."""
    before, after = dict(old), dict(new)
    if old == new or len(after) != len(new):
        return old == new
    if old:
        return len(before) == len(old) and after == before | {"merge": _BRANCHES + branch}
    is_branch = (after.get("merge") or "").startswith(_BRANCHES)
    return is_branch and after.get("remote") in remotes and after.get("rebase", "true") == "true"
