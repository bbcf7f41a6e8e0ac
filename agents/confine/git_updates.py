"""What a change set means to a git repository: the refs that it moves, and the facts that it depends on.

An update holds no detail of how git happened to store things, so it stays valid across `git status` and `git gc`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from agents.confine import git_layout
from agents.confine.git_layout import Role


class Move(NamedTuple):
    """A ref's values, where None is absence."""

    old: str | None
    new: str | None


class LogEdit(NamedTuple):
    removed: Sequence[str]
    added: Sequence[str]


class Premise(NamedTuple):
    # The name of a `Fact`.
    fact: str
    subject: str
    before: str
    after: str


@dataclass(frozen=True)
class Update:
    root: Path
    # The git folder's path with a slash at its end, or "" if it is the root. All other names are relative to it.
    prefix: str
    # The prefixes of the worktrees that are made or removed whole. Among them, "" is the entire repository.
    whole: Sequence[str] = ()
    reftable: bool = False
    moves: dict[str, Move] = field(default_factory=dict)
    logs: dict[str, LogEdit] = field(default_factory=dict)
    premises: Sequence[Premise] = ()
    # Every ref and gitlink just before the update was applied. What differs from this and from `moves` came later.
    earlier: dict[str, str] = field(default_factory=dict)
    # What each annotated tag in `moves` leads to, which a reftable must be told.
    peeled: dict[str, str] = field(default_factory=dict)

    def role(self, path: str) -> Role:
        name = path.removeprefix(self.prefix)
        role = git_layout.role_of(name)
        if role is not Role.INDEX and self.is_whole(name):
            return Role.PLAIN
        unused = (Role.REF, Role.LOG) if self.reftable else (Role.TABLE,)
        return Role.PLAIN if role in unused else role

    def is_whole(self, name: str) -> bool:
        return f"{name}/".startswith(tuple(self.whole))

    def reversed(self) -> "Update":
        return replace(
            self,
            moves={name: Move(new, old) for name, (old, new) in self.moves.items()},
            logs={name: LogEdit(added, removed) for name, (removed, added) in self.logs.items()},
            premises=[each._replace(before=each.after, after=each.before) for each in self.premises],
        )


def owner(root: Path, path: str, updates: Iterable[Update]) -> Update | None:
    """The update of the innermost git folder that is, or holds, the path."""
    around = (update for update in updates if update.root == root and f"{path}/".startswith(update.prefix))
    return max(around, key=lambda update: len(update.prefix), default=None)


def role(root: Path, path: str, updates: Iterable[Update]) -> Role:
    update = owner(root, path, updates)
    return update.role(path) if update else Role.PLAIN


def to_json(updates: Iterable[Update]) -> list[dict[str, Any]]:
    return [asdict(update) | {"root": str(update.root)} for update in updates]


def from_json(rows: Iterable[dict[str, Any]]) -> list[Update]:
    return [
        Update(
            Path(row["root"]),
            row["prefix"],
            row["whole"],
            row["reftable"],
            {name: Move(*move) for name, move in row["moves"].items()},
            {name: LogEdit(*edit) for name, edit in row["logs"].items()},
            [Premise(*premise) for premise in row["premises"]],
            row["earlier"],
            row["peeled"],
        )
        for row in rows
    ]
