"""Summarises what a command did to a git repository: the paths staged, the refs moved and the new commits."""

import os
from collections.abc import Sequence
from pathlib import Path

from agents.confine import git_layout
from agents.confine.git_updates import Update
from agents.confine.gitdb.index import Index
from agents.confine.gitdb.repository import Fact, Repository
from agents.confine.journal import Change
from agents.confine.projection import Projection
from agents.confine.rehearsal.git import Git, GitFailed, own_folder

LINES_SHOWN = 200
REFS_COMPARED = 1000


def describe_history(workspace: Path, changes: Sequence[Change], updates: Sequence[Update], git: Git) -> str:
    """`git` sees the workspace with the changes made."""
    folder = own_folder(workspace)
    for update in updates:
        for worktree in ("", f"worktrees/{folder.name}/"):
            if update.root / update.prefix / worktree == folder:
                try:
                    return _describe(update, worktree, Projection().after(changes), git)
                except GitFailed as failure:
                    return f"What the command staged, committed or moved is unknown. {failure.message}"
    return ""


def _describe(update: Update, worktree: str, later: Projection, git: Git) -> str:
    before, after = (Repository(files, update.root, update.prefix) for files in (Projection(), later))
    old, new = _refs(before, worktree), _refs(after, worktree)
    moved = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    tips = [new[name] for name in moved if git_layout.is_object_id(new.get(name))][:REFS_COMPARED]
    known = sorted(set(filter(git_layout.is_object_id, old.values())))[:REFS_COMPARED]
    folder, index = update.root / update.prefix / worktree, f"{worktree}index"
    is_staged = any(premise[:2] == (Fact.ENTRIES.name, index) for premise in update.premises)
    sections = {
        "Staged": _staged(_index(before, index), _index(after, index)) if is_staged else [],
        "Refs": [f"{name}: {_short(old.get(name))} to {_short(new.get(name))}" for name in moved],
        "New commits": list(filter(None, git.commits(folder, tips, known).split("\n"))) if tips else [],
    }
    return "\n\n".join("\n  ".join([title, *_first(lines)]) for title, lines in sections.items() if lines)


def _refs(repository: Repository, worktree: str) -> dict[str, str]:
    """By the names that git would give them in this worktree."""
    refs = {name: value.removeprefix("ref: ") for name, value in repository.refs.items() if git_layout.is_ref(name)}
    if worktree and "HEAD" in refs:
        refs["main-worktree/HEAD"] = refs.pop("HEAD")
    return {name.removeprefix(worktree): value for name, value in refs.items()}


def _index(repository: Repository, name: str) -> Index:
    if index := repository.index(name):
        return index
    if repository.inspect(name):
        raise GitFailed(repository.root / repository.prefix)
    return Index()


def _staged(before: Index, after: Index) -> list[str]:
    old, new = before.rows_apart_from(after), after.rows_apart_from(before)
    had, has = ({row.path for row in rows} for rows in (old, new))
    return [
        f"{'added' if path not in had else 'removed' if path not in has else 'changed'} {os.fsdecode(path)}"
        for path in sorted({row.path for row in old ^ new})
    ]


def _short(target: str | None) -> str:
    return "nothing" if target is None else target[:7] if git_layout.is_object_id(target) else target


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - LINES_SHOWN
    return [*lines[:LINES_SHOWN], f"and {rest:,} more"] if rest > 0 else lines
