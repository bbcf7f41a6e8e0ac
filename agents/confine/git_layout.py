"""What each file in a git folder is for, going by its name. That decides how a change to it is compared and applied."""

import re
from enum import Enum, auto


class Role(Enum):
    OBJECT = auto()  # only ever added
    REF = auto()  # compared by value, whether it is loose or packed
    TABLE = auto()  # of a reftable, which holds refs and their logs
    LOG = auto()  # a reflog, changed line by line
    INDEX = auto()  # compared by its entries
    MEMO = auto()  # overwritten by the next git command, so a newer one is left alone
    CACHE = auto()  # describes the objects as they were stored at one moment, so it is never carried over
    LOCK = auto()  # may be removed, and is never made
    FOLDER = auto()  # made by whichever git command first needs it
    PLAIN = auto()


# A linked worktree keeps its own HEAD, index and a few refs under this prefix.
WORKTREE = re.compile(r"(worktrees/[^/]+/)?")
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REF = r"refs(/(?!\.)[^\x00-\x20/]+(?<!\.lock))*"
_REF_NAME = re.compile(rf"HEAD|{_REF}")

_ROLES = {
    Role.LOCK: r".*\.lock|gc\.pid",
    Role.CACHE: r"""info/refs | gc\.log | lfs/(tmp|incomplete)(/.*)?
        | objects/(info/(packs|commit-graph.*) | pack/multi-pack-index.* | (.*/)?(\.tmp-|tmp_).*)""",
    Role.OBJECT: r"(lfs/)?objects(/.*)? | lfs | sharedindex\.[0-9a-f]+",
    Role.REF: rf"HEAD | packed-refs | {_REF}",
    Role.TABLE: r"reftable/.*",
    Role.LOG: rf"logs(/HEAD|/{_REF})?",
    Role.INDEX: r"index",
    Role.MEMO: r"COMMIT_EDITMSG | ORIG_HEAD | FETCH_HEAD | AUTO_MERGE | MERGE_RR",
    Role.FOLDER: r"info | modules | rr-cache | worktrees",
}
_ROLE = re.compile("|".join(f"(?P<{role.name}>{names})" for role, names in _ROLES.items()), re.VERBOSE | re.DOTALL)


def role_of(name: str) -> Role:
    found = _ROLE.fullmatch(split(name)[1])
    return Role[found.lastgroup] if found and found.lastgroup else Role.PLAIN


def split(name: str) -> tuple[str, str]:
    """The prefix of the worktree that a name belongs to, which is "" for the main one, and the rest of the name."""
    found = WORKTREE.match(name)
    worktree = found[0] if found else ""
    return worktree, name.removeprefix(worktree)


def ref_of_log(log: str) -> str:
    worktree, name = split(log)
    return worktree + name.removeprefix("logs/")


def log_of(ref: str) -> str:
    worktree, name = split(ref)
    return f"{worktree}logs/{name}"


def is_ref(name: str) -> bool:
    """Whether it is a HEAD or lies under `refs`, unlike such passing notes as ORIG_HEAD. It is then safe as a path."""
    return bool(_REF_NAME.fullmatch(split(name)[1]))


def is_object_id(value: str | None) -> bool:
    return bool(value and OBJECT_ID.fullmatch(value) and value.strip("0"))
