"""Questions about a repository's objects: whether all that a change names is there, and whether later work needs it.

Git answers them in the sandbox, from a blank repository that borrows the objects read-only. So it never sees the
real repository's settings, hooks, grafts or replacements.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from agents.confine.git_layout import is_object_id, is_ref
from agents.confine.git_updates import Update
from agents.confine.gitdb.repository import Repository
from agents.confine.projection import Blocked, Projection
from agents.confine.sandbox.process import NotStarted, run
from agents.confine.sandbox.view import SYSTEM_PATH, Overlay, View
from agents.confine.sandbox.watchdog import Limits
from agents.confine.sandbox.worktrees import borrowed_objects
from agents.confine.stopping import NEVER_STOPPED

MAX_SECONDS = 300
MAX_REFS_NAMED = 3
PRUNED = "`git gc` or `git prune` has probably removed them. Fetch them from another clone, or redo the work."
BLANK = "/tmp/blank"
# A partial clone may lack what its remote has promised. The commit graph may list commits that have been pruned.
LIST = "git -c core.commitGraph=false -c remote.any.promisor=true rev-list --missing=allow-promisor --ignore-missing"
CONNECTED = f"""
found=$(git cat-file --batch-check='%(objectname)' <wanted) || exit
[[ $found != *missing* ]] && cat wanted known | {LIST} --objects --quiet --stdin && echo whole
exit 0
"""
TAKEN_UP = f"""
all=$({LIST} --count --stdin <leaving) && free=$(cat leaving later | {LIST} --count --stdin) || exit
[ "$all" = "$free" ] || echo taken
"""


@dataclass(frozen=True)
class Demand:
    repository: Repository
    objects: set[str]
    shallow: str


def require_connected(demand: Demand) -> None:
    """Raise `Blocked` unless the objects, and all that they lead to, are in the repository."""
    repository = demand.repository
    known = {value for name, value in repository.refs.items() if is_ref(name)}
    if (wanted := demand.objects - known) and _is_on_disk(repository):
        lists = {"wanted": _revisions(wanted), "known": _revisions(known, "^"), "shallow": demand.shallow}
        if _ask(repository, CONNECTED, lists) != "whole":
            raise Blocked(_name(repository), "no longer has all the objects that this needs", PRUNED)


def require_no_later_work(undoing: Update, repository: Repository, undone: Projection) -> None:
    """Raise `Blocked` if a ref has since been put on, or above, a commit that the undo would take off another.

    `undone` is the files as the undo would leave them.
    """
    if not (_is_on_disk(repository) and (undoing.moves or undoing.whole)):
        return
    refs = {name: value for name, value in repository.refs.items() if is_ref(name) and name not in undoing.moves}
    gitlinks = replace(repository, files=undone).gitlinks()
    later = {
        name: value
        for name, value in (gitlinks if "" in undoing.whole else refs | gitlinks).items()
        if value != undoing.earlier.get(name) and is_object_id(value)
    }
    if "" in undoing.whole and {*later.values()} & {*refs.values()}:
        raise _built_on(later)
    taken_back = [move for name, move in undoing.moves.items() if is_ref(name) and is_object_id(move.old)]
    moved = [move for move in taken_back if is_object_id(move.new)]
    made = [move for move in taken_back if not is_object_id(move.new)]
    # What a later ref already had before the action, it did not get from the action.
    staying = [*(move.new for move in moved), *map(undoing.earlier.get, later)]
    for moves, kept in ((moved, staying), (made, [*staying, *undoing.earlier.values()])):
        if later and moves:
            leaving = _revisions(move.old for move in moves) + _revisions(kept, "^")
            lists = {
                "leaving": leaving,
                "later": _revisions(later.values(), "^"),
                "shallow": repository.text("shallow"),
            }
            if _ask(repository, TAKEN_UP, lists):
                raise _built_on(later)


def _built_on(later: Collection[str]) -> Blocked:
    names = ", ".join(sorted(later)[:MAX_REFS_NAMED]) + (", …" if len(later) > MAX_REFS_NAMED else "")
    return Blocked(f"Later work ({names})", "builds on this action's commits", "Use `git revert` instead.")


def _revisions(values: Iterable[str | None], mark: str = "") -> str:
    return "".join(f"{mark}{value}\n" for value in set(values) if is_object_id(value))


def _is_on_disk(repository: Repository) -> bool:
    """False for one that an earlier step of the same undo is yet to bring back, with all that it had."""
    return Repository(Projection(), repository.root, repository.prefix).exists()


def _ask(repository: Repository, script: str, lists: dict[str, str]) -> str:
    objects = repository.root / repository.prefix / "objects"
    settings = "[core]\nrepositoryformatversion = 1\nbare = true\n"
    if repository.id_bytes == 32:
        settings += "[extensions]\nobjectformat = sha256\n"
    files = {"HEAD": "ref: refs/heads/none\n", "config": settings, "refs/.keep": "", **lists}
    view = View(
        objects,
        tuple(map(Overlay, (objects, *borrowed_objects(objects)))),
        {"PATH": SYSTEM_PATH, "GIT_DIR": BLANK, "GIT_OBJECT_DIRECTORY": str(objects), "GIT_NO_LAZY_FETCH": "1"},
        {f"{BLANK}/{name}": text for name, text in files.items() if text or name != "shallow"},
    )
    printed = bytearray()
    command = f"exec 2>/dev/null; cd {BLANK} || exit; {script}"
    try:
        ending = run(
            view, command, seconds=MAX_SECONDS, limits=Limits(), cancelled=NEVER_STOPPED, output=printed.extend
        )
    except NotStarted as problem:
        fault = f"cannot be checked without the sandbox ({problem.complaint})"
        raise Blocked(_name(repository), fault, "`seatwarden doctor` says how to get that working.") from problem
    if ending.exit_code:
        raise Blocked(_name(repository), "could not be checked by git", "Run `git fsck` there.")
    return printed.decode(errors="replace").strip()


def _name(repository: Repository) -> str:
    return f"The repository in {repository.prefix.rstrip('/') or repository.root}"
