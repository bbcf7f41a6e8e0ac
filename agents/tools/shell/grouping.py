"""Splits a change set into paths that are shown one by one and folders that are shown as a summary.

This affects only the display. Policy judges every path.
"""

from collections import defaultdict
from dataclasses import dataclass

from agents.confine.entries import is_folder
from agents.confine.journal import Change
from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.rehearsal.touches import kind_of, touch_of
from agents.policy import tool_folders

# A build folder with no more changes than this is shown file by file.
FEW = 5


@dataclass(frozen=True)
class Folder:
    path: str
    kind: str
    changes: list[Change]


def group(change_set: ChangeSet) -> tuple[list[Change], list[Folder]]:
    """A tracked path, or one that the floor has a word on, never vanishes into a folder's summary."""
    named = {change_set.name(change): change for change in change_set.changes}
    parents = {name.rpartition("/")[0] for name in named}
    single: list[Change] = []
    bulk = defaultdict(list)
    for name, change in named.items():
        folder = tool_folders.skipped_folder(name)
        # That a folder comes or goes with its contents needs no saying.
        if name in parents and _is_plain_folder(change):
            continue
        if folder and name not in change_set.tracked and touch_of(change, change_set, None).scope:
            bulk[folder].append(change)
        else:
            single.append(change)
    folders = []
    for path, changes in bulk.items():
        if len(changes) <= FEW and not path.endswith(".git"):
            single += changes
        else:
            folders.append(Folder(path, kind_of(named[path]) if path in named else "changed", changes))
    return sorted(single, key=change_set.name), folders


def _is_plain_folder(change: Change) -> bool:
    return (change.before is None or change.after is None) and is_folder(change.before or change.after)
