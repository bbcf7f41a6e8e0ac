"""Turns each change that a rehearsed command made into a touch for policy to judge.

The change is judged as if a file tool had made it, so the shell cannot be used to bypass file rules.
"""

from dataclasses import replace

from agents.confine import floor
from agents.confine.entries import Type, is_folder
from agents.confine.journal import Change
from agents.confine.paths import printable
from agents.confine.rehearsal import upstreams
from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.rehearsal.hidden import Denied, for_commands
from agents.confine.sandbox import worktrees
from agents.policy.touches import WORKSPACE, Effect, Touch

TOOLS = {"created": "files.create", "changed": "files.edit", "deleted": "files.delete"}
MAX_REBASE_STEPS_BYTES = 8 << 20


def kind_of(change: Change) -> str:
    return "created" if change.before is None else "deleted" if change.after is None else "changed"


def touch_of(change: Change, among: ChangeSet, denied: Denied | None) -> Touch:
    name = among.name(change)
    only_folders = all(is_folder(entry) for entry in (change.before, change.after) if entry)
    shown = printable(name)
    by_floor = floor.folder_touch if only_folders else floor.touch
    cleared = name in among.ordinary or name in among.committed
    touch = by_floor(TOOLS[kind_of(change)], shown, Effect.CHANGE, by_command=True, cleared=cleared)
    if touch.never and change.before is None and not only_folders:
        touch = replace(touch, never=floor.WOULD_HOLD_SECRET.format(shown))
    sets_upstreams = name == upstreams.SETTINGS and upstreams.only_sets_upstreams(change)
    if sets_upstreams or (touch.always_ask and floor.is_rebase_steps(name) and _runs_nothing(change)):
        touch = replace(touch, scope=WORKSPACE, always_ask="")
    denied = denied and for_commands(among.workspace, denied)
    # A new file may be made at a denied path, as with files.create. One that was there, the command never saw.
    if denied and change.before and not touch.never and _is_denied(name, denied):
        touch = replace(touch, scope="", never=f"A rule hides {shown} from commands, so none may change or remove it.")
    if other := worktrees.other_worktree(change.root, change.path, among.workspace, removed=change.after is None):
        cause = f"{shown} belongs to the worktree {printable(str(other))}, whose files commands cannot see or change."
        touch = replace(touch, scope="", never=f"{cause} Work in this workspace, or ask the operator.")
    touch = touch if sets_upstreams else among.autorun.marked(touch)
    return replace(touch, routine=True) if among.records_push else touch


def _runs_nothing(steps: Change) -> bool:
    if steps.after is None:
        return True
    try:
        is_readable = steps.after.type is Type.FILE and steps.after.size <= MAX_REBASE_STEPS_BYTES
        return is_readable and not floor.has_exec_step(b"".join(steps.new_blocks()))
    except OSError:
        return False


def _is_denied(path: str, denied: Denied) -> bool:
    while path and not denied(path):
        path = path.rpartition("/")[0]
    return bool(path)
